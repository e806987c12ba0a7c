#include "extension/planner/union_all.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "extension/planner/expression_facts.h"
#include "extension/sql/canonical.h"

namespace hashagg {
namespace {

// SQLite may compute a result that the query never reads, so none may have a side effect or fail.
bool IsPlainExpression(const Expr& expr, Context& context) {
  return !MayFail(expr, context) && !Contains(expr, [&](const Expr& node) {
    return IsColumn(node) ? FindStoredColumn(node, context) == nullptr : VariesByRow(node, context);
  });
}

bool IsPlainArm(const SelectCore& core, Context& context) {
  return !core.is_values && !core.distinct && core.group_by.empty() && core.having == nullptr &&
         core.from.size() == 1 && IsTable(core.from[0], context) &&
         (core.where == nullptr || IsPlainExpression(*core.where, context)) &&
         std::ranges::all_of(core.results, [&](const ResultColumn& result) {
           return IsPlainExpression(*result.expr, context);
         });
}

// Returns SQLite's loop over `source`, if every loop of that name scans the same whole b-tree.
std::optional<AccessPath> FindFullScan(const TableRef& source, const AccessPlan& native) {
  std::optional<AccessPath> found;
  for (const LoopNest& nest : native.nested) {
    for (const AccessPath& loop : nest.loops) {
      if (!ReadsSource(loop, source)) continue;
      if (loop.is_search || (loop.method != AccessPath::kFullScan && !loop.is_covering) ||
          loop != found.value_or(loop))
        return std::nullopt;
      found = loop;
    }
  }
  return found;
}

// Whether `expr` is a literal that `affinity` leaves as it is.
bool IsConformingLiteral(const Expr& expr, Affinity affinity) {
  if (expr.kind != Expr::kLiteral) return false;
  if (absl::EqualsIgnoreCase(expr.name, "null")) return true;
  return affinity == Affinity::kText
             ? expr.name.starts_with('\'')
             : affinity == Affinity::kInteger && TryGetOrdinal(expr).has_value();
}

// Whether a term that SQLite may move into the arms reads `column`.
bool IsFiltered(ColumnId column, const JoinGraph& graph, Context& context) {
  bool is_filtered = false;
  for (const auto* terms : {&graph.where, &graph.tables[column.table].on}) {
    for (const Term& term : *terms) {
      for (const Expr* expr : term.expressions())
        graph.ForEachColumn(*expr, context, [&](ColumnId id) { is_filtered |= id == column; });
    }
  }
  return is_filtered;
}

}  // namespace

const Select* FindUnionAll(const TableRef& source) {
  const Select* select = source.cte != nullptr ? source.cte->select.get() : source.select.get();
  return select != nullptr && select->cores.size() > 1 && select->only_union_all &&
                 select->order_by.empty() && select->limit == nullptr
             ? select
             : nullptr;
}

void AddUnionArms(size_t table, const AccessPlan& native, JoinGraph& graph, Context& context) {
  for (const auto& core : FindUnionAll(*graph.tables[table].source)->cores) {
    const size_t number = graph.tables[table].arms.size() + 1;
    const TableRef* source = IsPlainArm(*core, context) ? core->from.data() : nullptr;
    if (source == nullptr)
      ThrowFallback(FallbackCode::kUnsupportedSource, "Arm ", number, " of the UNION ALL ",
                    graph.GetName(table),
                    " does more than read one table with expressions that cannot fail.");
    if (std::ranges::contains(graph.tables, source, &JoinGraph::Table::source))
      ThrowFallback(FallbackCode::kUnsupportedSource, "The query reads the UNION ALL ",
                    graph.GetName(table), " twice.");
    JoinGraph::Table arm{.source = source,
                         .relation = context.GetRelation(*source),
                         .loop = FindFullScan(*source, native)};
    if (!arm.loop)
      ThrowFallback(FallbackCode::kUnsupportedSource, "SQLite may search ", source->name,
                    " for arm ", number, " of the UNION ALL ", graph.GetName(table), ".");
    AppendTerms(core->where.get(), arm.on);
    graph.tables[table].arms.push_back({graph.tables.size(), core.get()});
    graph.tables.push_back(std::move(arm));
    for (Term& term : graph.tables.back().on) graph.AnalyzeTerm(term, context);
  }
  for (const ResultColumn& result : graph.tables[table].arms[0].core->results)
    graph.tables[table].types.push_back(
        GetSubqueryColumnType(graph.GetType(*result.expr, context)));
}

void RequireUniformColumn(ColumnId column, const JoinGraph& graph, Context& context) {
  const ExprType expected = graph.GetType(column, context);
  for (const JoinGraph::Arm& arm : graph.tables[column.table].arms) {
    const ResultColumn& result = arm.core->results[column.column];
    if (&arm != graph.tables[column.table].arms.data() &&
        IsConformingLiteral(*result.expr, expected.affinity) && !IsFiltered(column, graph, context))
      continue;
    const ExprType type = graph.GetType(*result.expr, context);
    if (type.affinity != expected.affinity || type.explicit_collation ||
        !absl::EqualsIgnoreCase(GetSubqueryColumnType(type).collation, expected.collation) ||
        (type.affinity != Affinity::kNone && !IsColumn(*result.expr)))
      ThrowFallback(FallbackCode::kUnsupportedSource, "The column ", result.name,
                    " of the UNION ALL ", graph.GetName(column.table),
                    " has a CAST, a COLLATE, or different types in different arms.");
  }
}

}  // namespace hashagg
