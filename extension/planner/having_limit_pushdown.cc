#include "extension/planner/having_limit_pushdown.h"

#include <absl/algorithm/container.h>

#include "extension/planner/expression_facts.h"

namespace hashagg {

std::optional<SortOrder> FindKeyOrder(const GroupingAnalysis& grouping) {
  const std::vector<OrderTerm>& terms = grouping.select.order_by;
  const bool is_distinct = grouping.kind == GroupingAnalysis::kDistinct;
  if (!grouping.is_statement || terms.empty() || grouping.has_window ||
      grouping.core.distinct != is_distinct)
    return std::nullopt;
  SortOrder order;
  std::vector<bool> is_ordered(grouping.keys.size());
  for (const OrderTerm& term : terms) {
    const std::optional<size_t> key = grouping.FindKey(*term.expr);
    if (!key || term.nulls_first.value_or(!term.descending) == term.descending) return std::nullopt;
    order.push_back({*key, term.descending});
    is_ordered[*key] = true;
  }
  // Break ties by the remaining GROUP BY keys. If ORDER BY and GROUP BY have the same number of
  // terms, SQLite gives key i the direction of ORDER BY term i.
  for (size_t key = 0; key < is_ordered.size(); ++key) {
    if (is_ordered[key]) continue;
    if (is_distinct) return std::nullopt;
    order.push_back({key, terms.size() == is_ordered.size() && terms[key].descending});
  }
  return order;
}

std::optional<GroupPostprocessing> PushDownHavingAndLimit(const GroupingAnalysis& grouping,
                                                          const GroupingPlan& plan,
                                                          bool outer_sorts, Context& context) {
  if (plan.buffered_rows || context.encoding() != SQLITE_UTF8) return std::nullopt;
  // With its one group filtered out, the outer query would aggregate no rows, and still yield one.
  if (grouping.kind == GroupingAnalysis::kUngrouped && !grouping.having.empty())
    return std::nullopt;

  GroupPostprocessing steps{grouping.having};
  const Select& select = grouping.select;
  const bool has_one_row_per_group =
      !grouping.has_window && grouping.core.distinct == plan.is_distinct;
  if (!has_one_row_per_group || !grouping.owns_tail) return steps;
  if (select.limit != nullptr) {
    steps.limit_terms = {select.limit.get()};
    if (select.offset != nullptr) steps.limit_terms.push_back(select.offset.get());
    steps.may_stop_scan = plan.is_distinct && select.order_by.empty();
    // SQLite computes the results of the groups that it drops, so they must be free of errors.
    if (outer_sorts && absl::c_none_of(grouping.GetGroupExpressions(),
                                       [&](const Expr* expr) { return MayFail(*expr, context); }))
      steps.top_n_term = &select.order_by[0];
  } else if (grouping.is_statement && !outer_sorts) {
    for (const ResultColumn& result : grouping.core.results)
      steps.projection.push_back(result.expr.get());
  }
  return steps;
}

}  // namespace hashagg
