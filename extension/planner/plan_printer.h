#pragma once

#include <span>
#include <string>

#include "extension/planner/planner.h"

namespace hashagg {

// Returns the operator tree of `grouping`, for hashagg_explain, with the `alternatives` of its
// scan:
//
//   HashAggregate keys=[k] aggregates=[sum(v)]
//     Project [k, v]
//       PageScan t [k, v]
//     else StatementScan SELECT hashagg_feed(k, v) FROM t
std::string PrintPlan(const StatementPlan& plan, const GroupingPlan& grouping,
                      std::span<const OperatorPtr> alternatives);

}  // namespace hashagg
