#pragma once

#include "extension/planner/scan_plan.h"

namespace hashagg {

// Plans the subquery of `expr`. If it needs a hash table, adds its table to `graph`, whose joined
// tables and terms must be in place. May also throw FallbackError.
Expected<SubqueryPlan> PlanSubquery(const Query& query, const ScanPlan& scan, const Expr& expr,
                                    JoinGraph& graph, Context& context);

}  // namespace hashagg
