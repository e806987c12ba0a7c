#pragma once

#include <memory>

#include "extension/planner/scan_plan.h"

namespace hashagg {

// Flattens the FROM clause of `scan`, matches its tables with the loops of `scan.native_access`,
// and plans its subqueries. Fails if the direct scan has no operator for some part.
Expected<std::shared_ptr<const JoinGraph>> BuildJoinGraph(const Query& query, const ScanPlan& scan,
                                                          Context& context);

}  // namespace hashagg
