#include "extension/planner/join_graph_builder.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <utility>

#include "extension/planner/expression_facts.h"
#include "extension/planner/subquery_plan.h"
#include "extension/planner/union_all.h"
#include "extension/planner/uniqueness.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/explain.h"

namespace hashagg {
namespace {

constexpr int kMaxSubqueryDepth = 8;
constexpr size_t kMaxTableCount = 64;

using Table = JoinGraph::Table;

class JoinGraphBuilder {
 public:
  JoinGraphBuilder(const Query& query, const ScanPlan& scan, Context& context)
      : query_(query), scan_(scan), context_(context) {
    graph_.text = query.text;
  }

  JoinGraph Build() && {
    if (scan_.core->from.empty())
      ThrowFallback(FallbackCode::kUnsupportedSource, "The query reads no table.");
    if (const auto input = std::ranges::find(scan_.inputs, true, &Input::is_subtype);
        input != scan_.inputs.end())
      ThrowFallback(FallbackCode::kJsonSubtype,
                    "A function may read the subtype of the computed column ", input->expr->name,
                    ".");
    AddCore(*scan_.core, 0);
    for (const Expr* term : scan_.moved_terms) AppendTerms(term, graph_.where);
    RequireSameFlattening();
    OrderByLoops();
    AddArms();

    const std::vector<const Expr*> expressions = ListExpressions();
    for (const Expr* expr : expressions) PlanSubqueries(*expr);
    for (Term& term : graph_.where) graph_.AnalyzeTerm(term, context_);
    for (size_t table = graph_.joined_count; table-- > 0;) AnalyzeLeftJoin(table);
    for (const Expr* expr : expressions) RequireColumns(*expr);
    for (const SubqueryPlan& subquery : graph_.subqueries) {
      if (subquery.kind == SubqueryPlan::kConstant || !subquery.sql.empty()) continue;
      const SelectCore& core = *subquery.expr->select->cores[0];
      if (core.where != nullptr) RequireColumns(*core.where);
      if (subquery.expr->kind != Expr::kExists) RequireColumns(*core.results[0].expr);
    }
    for (size_t table = 0; table < graph_.joined_count; ++table) RequireArmColumns(table);
    for (const Table& table : graph_.tables) RequireVisibleColumns(table);
    RequireNoPatternSearch();
    return std::move(graph_);
  }

 private:
  [[noreturn]] static void ThrowDerivedTableFallback(const TableRef& source) {
    const std::string& name = source.alias.empty() ? source.name : source.alias;
    ThrowFallback(FallbackCode::kUnsupportedSource, "SQLite runs the subquery ", name,
                  name.empty() ? "" : " ", "in FROM by itself.");
  }

  void AddCore(const SelectCore& core, int depth) {
    std::vector<Term> join_terms;
    for (const TableRef& source : core.from) {
      if (source.kind == TableRef::kJoin || source.join == TableRef::kRight ||
          source.join == TableRef::kFull) {
        ThrowFallback(FallbackCode::kUnsupportedJoin,
                      "The direct scan has no RIGHT or FULL join, and none in parentheses (",
                      query_.Text(source.span).substr(0, 60), ").");
      }
      AddSource(source, depth);
      std::vector<Term>& terms =
          source.join == TableRef::kLeft ? graph_.tables.back().on : join_terms;
      for (const auto& [left, right] : source.equated)
        terms.push_back({nullptr, left.get(), right.get()});
      AppendTerms(source.on.get(), terms);
    }
    AppendTerms(core.where.get(), graph_.where);
    graph_.where.append_range(join_terms);
  }

  void AddSource(const TableRef& source, int depth) {
    Table table{.source = &source,
                .relation = context_.GetRelation(source),
                .is_left_joined = source.join == TableRef::kLeft};
    if (table.relation != nullptr) {
      if (table.relation->kind != Relation::kTable)
        ThrowFallback(FallbackCode::kUnsupportedSource, "The source ", source.name,
                      " is a virtual table or a view that only SQLite can read.");
      return graph_.tables.push_back(std::move(table));
    }
    if (const Select* compound = FindUnionAll(source)) {
      derived_selects_.insert(compound);
      return graph_.tables.push_back(std::move(table));
    }
    const SelectCore* inner = FindInnerCore(source);
    if (inner == nullptr) ThrowDerivedTableFallback(source);
    if (const auto hashed = scan_.subqueries.find(inner->parent);
        hashed != scan_.subqueries.end()) {
      table.sql = hashed->second;
      table.types = ProbeColumnTypes(context_.db(), table.sql, inner->results.size());
      derived_selects_.insert(inner->parent);
      return graph_.tables.push_back(std::move(table));
    }
    if (table.is_left_joined || depth == kMaxSubqueryDepth || inner->distinct ||
        !inner->group_by.empty() || inner->parent->limit != nullptr || inner->from.empty())
      ThrowDerivedTableFallback(source);
    // SQLite moves such an ORDER BY to a DISTINCT that has none, and then sorts its results.
    if (scan_.core->distinct && !inner->parent->order_by.empty()) ThrowDerivedTableFallback(source);
    flattened_source_ = &source;
    AddCore(*inner, depth + 1);
  }

  // A subquery that SQLite does not flatten could have the name of a table inside it.
  void RequireSameFlattening() const {
    if (flattened_source_ != nullptr &&
        scan_.native_access.derived_table_count != derived_selects_.size())
      ThrowDerivedTableFallback(*flattened_source_);
  }

  void OrderByLoops() {
    std::vector<Table> unordered = std::exchange(graph_.tables, {});
    const std::vector<AccessPath>& loops = scan_.native_access.top.loops;
    for (size_t i = 0; i < loops.size(); ++i) {
      const AccessPath& loop = loops[i];
      if (loop.is_semi_join || loop.method >= AccessPath::kMultiIndexOr) continue;
      const auto is_read = [&](const Table& table) { return ReadsSource(loop, *table.source); };
      const bool is_or_term = i > 0 && loops[i - 1].method == AccessPath::kOrTerm;
      if (is_or_term && !graph_.tables.empty() && is_read(graph_.tables.back()) &&
          std::ranges::none_of(unordered, is_read))
        continue;
      if (std::ranges::count_if(unordered, is_read) != 1)
        ThrowFallback(FallbackCode::kUnsupportedJoin, "The loop ", loop.ToString(),
                      " of SQLite's plan does not name exactly one table of the query.");
      const auto table = std::ranges::find_if(unordered, is_read);
      if (!is_or_term) table->loop = loop;
      graph_.tables.push_back(std::move(*table));
      unordered.erase(table);
    }
    // SQLite leaves out a LEFT JOIN that cannot affect the result.
    for (const Table& table : unordered) {
      if (!table.is_left_joined)
        ThrowFallback(FallbackCode::kUnsupportedJoin, "SQLite's plan has no loop for the table ",
                      table.source->name, ".");
    }
    graph_.joined_count = graph_.tables.size();
  }

  void RequireTableCapacity(size_t added_count) const {
    if (graph_.tables.size() + added_count > kMaxTableCount)
      ThrowFallback(FallbackCode::kProgramTooLarge, "The scan has more than ", kMaxTableCount,
                    " tables and subqueries.");
  }

  void AddArms() {
    for (size_t table = 0; table < graph_.joined_count; ++table) {
      const Select* compound = FindUnionAll(*graph_.tables[table].source);
      if (compound == nullptr) continue;
      RequireTableCapacity(compound->cores.size());
      AddUnionArms(table, scan_.native_access, graph_, context_);
    }
  }

  std::vector<const Expr*> ListExpressions() const {
    std::vector<const Expr*> expressions;
    for (const Term& term : graph_.where) expressions.append_range(term.expressions());
    for (const Table& table : graph_.tables) {
      for (const Term& term : table.on) expressions.append_range(term.expressions());
    }
    for (const Input& input : scan_.inputs)
      expressions.insert(expressions.end(), {input.expr, input.condition});
    std::erase(expressions, nullptr);
    return expressions;
  }

  void PlanSubqueries(const Expr& root) {
    std::vector<const Expr*> subqueries;
    graph_.ForEachNode(root, [&](const Expr& node) {
      if (node.select != nullptr) subqueries.push_back(&node);
    });
    for (const Expr* expr : subqueries) {
      if (graph_.FindSubquery(*expr) != nullptr) continue;
      RequireTableCapacity(1);
      graph_.subqueries.push_back(
          ValueOrThrow(PlanSubquery(query_, scan_, *expr, graph_, context_)));
    }
  }

  // A comparison in WHERE drops the rows with no match, which makes the join an inner one.
  void AnalyzeLeftJoin(size_t index) {
    Table& table = graph_.tables[index];
    for (Term& term : table.on) {
      graph_.AnalyzeTerm(term, context_);
      if (term.whole != nullptr && Contains(*term.whole, IsAlias))
        ThrowFallback(FallbackCode::kUnsupportedJoin, "The ON clause of the LEFT JOIN to ",
                      graph_.GetName(index), " uses an alias.");
    }
    const auto rejects_null = [&](const Term& term) {
      return std::ranges::any_of(term.comparisons, [&](const ColumnComparison& comparison) {
        return comparison.column.table == index;
      });
    };
    if (!table.is_left_joined || std::ranges::none_of(graph_.where, rejects_null)) return;
    table.is_left_joined = false;
    graph_.where.append_range(std::exchange(table.on, {}));
  }

  void RequireColumns(const Expr& expr) {
    graph_.ForEachColumn(expr, context_, [&](ColumnId id) {
      std::vector<int>& columns = graph_.tables[id.table].columns;
      if (!std::ranges::contains(columns, id.column))
        columns.insert(std::ranges::lower_bound(columns, id.column), id.column);
    });
  }

  void RequireArmColumns(size_t index) {
    const Table& table = graph_.tables[index];
    if (table.arms.empty()) return;
    for (const int column : table.columns) RequireUniformColumn({index, column}, graph_, context_);
    for (const JoinGraph::Arm& arm : table.arms) {
      if (arm.core->where != nullptr) RequireColumns(*arm.core->where);
      for (const int column : table.columns) RequireColumns(*arm.core->results[column].expr);
    }
  }

  void RequireVisibleColumns(const Table& table) const {
    if (table.relation == nullptr) return;
    if (const std::optional<std::string> name =
            FindHiddenColumn(context_.db(), *table.relation, table.columns))
      ThrowFallback(FallbackCode::kAuthorizer, "The authorizer hides the column ",
                    table.relation->name, ".", *name, ".");
  }

  // SQLite turns LIKE and GLOB into a range of an index, which can skip blobs that match.
  void RequireNoPatternSearch() const {
    const auto check = [&](const Expr& node) {
      const std::optional<ColumnId> id =
          node.kind == Expr::kMatch ? graph_.FindColumn(*node.operands[0], context_) : std::nullopt;
      const Table* table = id ? &graph_.tables[id->table] : nullptr;
      if (table == nullptr || table->relation == nullptr ||
          (table->loop && !table->loop->has_range))
        return;
      const IndexLayout* index =
          table->loop ? FindLoopIndex(*table->loop, *table->relation, context_) : nullptr;
      if (!table->loop || (index != nullptr &&
                           std::ranges::contains(index->fields, id->column, &IndexField::column)))
        ThrowFallback(FallbackCode::kUnsupportedIndex, "SQLite may search an index of ",
                      table->relation->name, " for a pattern, which can skip rows that match it.");
    };
    const auto check_terms = [&](const std::vector<Term>& terms) {
      for (const Term& term : terms) {
        if (term.whole != nullptr) graph_.ForEachNode(*term.whole, check);
      }
    };
    check_terms(graph_.where);
    for (const Table& table : graph_.tables) check_terms(table.on);
  }

  const Query& query_;
  const ScanPlan& scan_;
  Context& context_;
  JoinGraph graph_;
  const TableRef* flattened_source_ = nullptr;
  HashSet<const Select*> derived_selects_;
};

}  // namespace

Expected<std::shared_ptr<const JoinGraph>> BuildJoinGraph(const Query& query, const ScanPlan& scan,
                                                          Context& context) {
  return CatchFallback([&] {
    return std::make_shared<const JoinGraph>(JoinGraphBuilder(query, scan, context).Build());
  });
}

}  // namespace hashagg
