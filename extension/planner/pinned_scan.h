// SQLite may choose other loops for a scan than for the grouping that it stands in for, since only
// the grouping has rows to sort. Hints can hold it to the grouping's.
#pragma once

#include <string>
#include <vector>

#include "extension/planner/access_plan.h"
#include "extension/planner/context.h"
#include "extension/planner/scan_plan.h"
#include "extension/sql/printer.h"

namespace hashagg {

// Copies of `scan` that give the same rows, and that SQLite may run with `loops`. The caller must
// check that it does. `hooks` are those that printed the scan.
std::vector<ScanPlan> MakePinnedScans(const Query& query, const ScanPlan& scan,
                                      const std::vector<AccessPath>& loops, Hooks hooks,
                                      Context& context);

}  // namespace hashagg
