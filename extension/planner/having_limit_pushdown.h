// Work on finished groups that the engine takes over from the outer query, where that is exact.
#pragma once

#include <optional>

#include "extension/planner/grouping_analysis.h"
#include "extension/planner/grouping_plan.h"

namespace hashagg {

// The order of keys that also satisfies the statement's ORDER BY, if there is one.
std::optional<SortOrder> FindKeyOrder(const GroupingAnalysis& grouping);

// Returns the parts of HAVING, LIMIT and the result list that the engine may evaluate, if any.
// `outer_sorts` is whether the outer query has an ORDER BY.
std::optional<GroupPostprocessing> PushDownHavingAndLimit(const GroupingAnalysis& grouping,
                                                          const GroupingPlan& plan,
                                                          bool outer_sorts, Context& context);

}  // namespace hashagg
