#include "extension/planner/join_graph.h"

#include <algorithm>

#include "core/common/hash_map.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/expression_type.h"
#include "extension/sql/walk.h"

namespace hashagg {

std::optional<size_t> JoinGraph::FindTable(const TableRef& source) const {
  auto found = std::ranges::find(tables, &source, &Table::source);
  if (found != tables.end()) return found - tables.begin();
  // Every arm of grouping sets has the same FROM clause, and its names bind to its own copy.
  const auto get_text = [&](const TableRef& item) {
    return text.substr(item.span.begin, item.span.end - item.span.begin);
  };
  for (size_t table = 0; table < joined_count; ++table) {
    if (get_text(*tables[table].source) == get_text(source)) return table;
  }
  return std::nullopt;
}

std::string JoinGraph::GetName(size_t table) const {
  const TableRef* source = tables[table].source;
  if (source == nullptr || (source->alias.empty() && source->name.empty())) return "(subquery)";
  return source->alias.empty() ? source->name : source->alias;
}

const SubqueryPlan* JoinGraph::FindSubquery(const Expr& expr) const {
  const auto found = std::ranges::find(subqueries, &expr, &SubqueryPlan::expr);
  return found != subqueries.end() ? &*found : nullptr;
}

std::optional<ColumnId> JoinGraph::FindOwnColumn(const Expr& column, Context& context) const {
  const std::optional<size_t> table = FindTable(*column.binding.source);
  if (!table) return std::nullopt;
  const Relation* relation = tables[*table].relation;
  const int index = column.binding.index;
  if (relation == nullptr && index == Binding::kRowid)
    ThrowFallback(FallbackCode::kUnsupportedSource, "The query reads the rowid of the subquery ",
                  GetName(*table), ".");
  return ColumnId{*table,
                  relation != nullptr && context.catalog().GetLayout(*relation).IsRowid(index)
                      ? Binding::kRowid
                      : index};
}

const Expr* JoinGraph::FindFlattenedDefinition(const Expr& column) const {
  if (FindTable(*column.binding.source)) return nullptr;
  const Expr* definition =
      column.binding.index != Binding::kRowid ? FindDefinition(column) : nullptr;
  if (definition == nullptr)
    ThrowFallback(FallbackCode::kUnsupportedSource, "The column ", column.name,
                  " is not in a table that the direct scan reads.");
  return definition;
}

std::optional<ColumnId> JoinGraph::FindColumn(const Expr& expr, Context& context) const {
  const Expr* column = &SkipCollate(SkipAlias(SkipCollate(expr)));
  while (IsColumn(*column) && FindFlattenedDefinition(*column) != nullptr)
    column = &SkipCollate(*FindFlattenedDefinition(*column));
  return IsColumn(*column) ? FindOwnColumn(*column, context) : std::nullopt;
}

void JoinGraph::ForEachNode(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) const {
  HashSet<const Expr*> followed;
  for (std::vector<const Expr*> pending = {&expr}; !pending.empty();) {
    const Expr& next = *pending.back();
    pending.pop_back();
    const auto follow = [&](const Expr* target) {
      if (target != nullptr && followed.insert(target).second) pending.push_back(target);
    };
    ForEachOperand(next, [&](const Expr& operand) { pending.push_back(&operand); });
    if (IsAlias(next)) follow(&SkipAlias(next));
    if (IsColumn(next)) follow(FindFlattenedDefinition(next));
    if (const SubqueryPlan* subquery = next.select != nullptr ? FindSubquery(next) : nullptr) {
      for (const JoinKey& key : subquery->keys) {
        if (next.operands.empty() || key.probe != next.operands[0].get()) follow(key.probe);
      }
    }
    visit(next);
  }
}

void JoinGraph::ForEachColumn(const Expr& expr, Context& context,
                              absl::FunctionRef<void(ColumnId)> visit) const {
  ForEachNode(expr, [&](const Expr& node) {
    if (const std::optional<ColumnId> id =
            IsColumn(node) ? FindOwnColumn(node, context) : std::nullopt)
      visit(*id);
  });
}

TableMask JoinGraph::GetTableMask(const Expr& expr) const {
  TableMask mask = 0;
  ForEachNode(expr, [&](const Expr& node) {
    if (const std::optional<size_t> table =
            IsColumn(node) ? FindTable(*node.binding.source) : std::nullopt)
      mask |= GetTableBit(*table);
  });
  return mask;
}

ExprType JoinGraph::GetType(ColumnId id, Context& context) const {
  const Table& table = tables[id.table];
  if (table.relation == nullptr) return table.types.at(id.column);
  if (id.column == Binding::kRowid) return {Affinity::kInteger};
  const StoredColumn& column = context.catalog().GetLayout(*table.relation).columns[id.column];
  return {column.affinity, column.collation};
}

ExprType JoinGraph::GetType(const Expr& expr, Context& context) const {
  return hashagg::GetType(expr, context.traits(), [&](const Expr& leaf) {
    if (leaf.select != nullptr) return FindSubquery(leaf)->type;
    const std::optional<ColumnId> id = FindOwnColumn(leaf, context);
    return id ? GetType(*id, context)
              : GetSubqueryColumnType(GetType(*FindFlattenedDefinition(leaf), context));
  });
}

void JoinGraph::AnalyzeTerm(Term& term, Context& context) const {
  for (const Expr* expr : term.expressions()) {
    term.tables |= GetTableMask(*expr);
    ForEachNode(*expr, [&](const Expr& node) {
      term.has_table_subquery |=
          node.select != nullptr && FindSubquery(node)->kind != SubqueryPlan::kConstant;
    });
  }

  // `kind` is what `right` is to `left`.
  const auto add_comparisons = [&](const Expr& left, const Expr& right,
                                   ColumnComparison::Kind kind) {
    if (left.kind == Expr::kRow || right.kind == Expr::kRow) return;
    const ExprType type = GetComparisonType(GetType(left, context), GetType(right, context));
    const std::optional<Collation> collation = context.collations.FindBuiltin(type.collation);
    const auto add = [&](const Expr& side, const Expr& value, ColumnComparison::Kind side_kind) {
      const std::optional<ColumnId> column = FindColumn(side, context);
      const TableMask value_tables = GetTableMask(value);
      if (!collation || !column || (value_tables & GetTableBit(column->table)) != 0) return;
      const Affinity affinity = GetType(*column, context).affinity;
      if (type.affinity == Affinity::kNone ||
          (type.affinity == Affinity::kText ? affinity == Affinity::kText : IsNumeric(affinity)))
        term.comparisons.push_back(
            {side_kind, *column, &value, FindColumn(value, context), value_tables,
             column->column == Binding::kRowid ? Collation::kBinary : *collation});
    };
    using enum ColumnComparison::Kind;
    add(left, right, kind);
    add(right, left, kind == kEqual ? kEqual : kind == kLowerBound ? kUpperBound : kLowerBound);
  };
  if (term.left != nullptr) {
    term.left_tables = GetTableMask(*term.left);
    term.right_tables = GetTableMask(*term.right);
    return add_comparisons(*term.left, *term.right, ColumnComparison::kEqual);
  }
  const Expr& whole = *term.whole;
  if (whole.kind == Expr::kBetween && !whole.negated) {
    add_comparisons(*whole.operands[0], *whole.operands[1], ColumnComparison::kLowerBound);
    add_comparisons(*whole.operands[0], *whole.operands[2], ColumnComparison::kUpperBound);
  } else if (whole.kind == Expr::kBinary &&
             (whole.name == "<" || whole.name == "<=" || whole.name == ">" || whole.name == ">=")) {
    add_comparisons(
        *whole.operands[0], *whole.operands[1],
        whole.name[0] == '>' ? ColumnComparison::kLowerBound : ColumnComparison::kUpperBound);
  }
}

void AppendTerms(const Expr* condition, std::vector<Term>& terms) {
  for (const Expr* term : SplitConjuncts(condition)) {
    const bool is_equality = term->kind == Expr::kBinary && term->name == "=";
    terms.push_back(is_equality ? Term{term, term->operands[0].get(), term->operands[1].get()}
                                : Term{term});
  }
}

ExprType GetSubqueryColumnType(ExprType definition_type) {
  definition_type.explicit_collation = false;
  if (definition_type.collation.empty()) definition_type.collation = "BINARY";
  return definition_type;
}

}  // namespace hashagg
