#include "extension/planner/row_query.h"

#include <algorithm>

#include "extension/planner/expression_facts.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

bool IsSubquery(const Expr& expr) { return expr.select != nullptr; }

// With a LIMIT, SQLite stops early unless it must sort by a subquery. Even then it computes the
// other results only for rows that enter the top N.
bool SortsByAllSubqueries(const GroupingAnalysis& query) {
  const std::vector<OrderTerm>& terms = query.select.order_by;
  const auto is_unsorted_subquery = [&](const Expr& node) {
    return IsSubquery(node) && std::ranges::none_of(terms, [&](const OrderTerm& term) {
             return Contains(*term.expr, [&](const Expr& part) { return &part == &node; });
           });
  };
  return !terms.empty() && Contains(*terms[0].expr, IsSubquery) &&
         std::ranges::none_of(query.core.results, [&](const ResultColumn& result) {
           return Contains(*result.expr, is_unsorted_subquery);
         });
}

// Whether every aggregate is a min or a max, for which SQLite seeks one end of an index range.
bool SeeksAllAggregates(const GroupingAnalysis& query, const AccessPlan& native, Context& context) {
  bool has_other_aggregate = false;
  Walk(query.select, [&](const Expr& expr) {
    has_other_aggregate |= context.IsAggregate(expr) && expr.name != "min" && expr.name != "max";
    return true;
  });
  return !has_other_aggregate && std::ranges::all_of(native.nested, [](const LoopNest& nest) {
    return nest.loops[0].is_covering && nest.loops[0].equality_count > 0;
  });
}

}  // namespace

Expected<> CheckRowQuery(const GroupingAnalysis& query, const AccessPlan& native,
                         Context& context) {
  const auto is_volatile = [&](const Expr* expr) {
    return Contains(*expr, [&](const Expr& node) { return IsVolatileCall(node, context); });
  };
  if (query.has_window || query.has_inner_aggregate ||
      std::ranges::any_of(query.GetGroupExpressions(), is_volatile))
    return MakeFallback(FallbackCode::kNoGrouping,
                        "The query has no grouping, and has a window, a volatile function or an "
                        "aggregate of its own columns.");
  if (query.select.limit != nullptr && !(native.top.sorts_result && SortsByAllSubqueries(query)))
    return MakeFallback(FallbackCode::kNoGrouping,
                        "The query has no grouping, and its LIMIT lets SQLite skip subqueries.");
  if (SeeksAllAggregates(query, native, context))
    return MakeFallback(FallbackCode::kNoGrouping,
                        "The query has no grouping, and SQLite finds each min or max in an index.");
  return {};
}

void AddRowOutputs(const GroupingAnalysis& query, const Printer& source, GroupingPlan& plan,
                   ScanPlan& scan) {
  const auto add_output = [&](const Expr& expr) {
    if (IsAlias(SkipCollate(expr)) || !Contains(expr, IsColumn)) return;
    const int input = scan.Add({.sql = source.Print(expr), .expr = &expr});
    if (plan.spec.keys.size() < scan.inputs.size())
      plan.spec.keys.push_back({input, Collation::kBinary});
    plan.column_by_expr[&expr] = plan.columns.size();
    plan.columns.push_back({query.GetType(expr), static_cast<size_t>(input)});
  };
  for (const ResultColumn& result : query.core.results) add_output(*result.expr);
  for (const OrderTerm& term : query.select.order_by) add_output(*term.expr);
  plan.spec.preserves_insertion_order = true;
  scan.is_result = true;
}

}  // namespace hashagg
