#pragma once

#include <vector>

#include "extension/planner/cost_model.h"
#include "extension/planner/scan_plan.h"

namespace hashagg {

struct PhysicalPlanOptions {
  bool may_stop_early = false;  // The grouping needs only a few rows.
  bool ignores_native_cost = false;
};

// Returns the direct plans of `scan` that are estimated to beat SQLite's loops, cheapest first.
// Each but the last rests on something that only running it can show, which its Ordering names.
// Requires `scan.direct`. Fails if there is none, and may throw FallbackError.
Expected<std::vector<OperatorPtr>> PlanDirectAlternatives(const ScanPlan& scan,
                                                          const PhysicalPlanOptions& options,
                                                          Statistics& statistics, Context& context);

}  // namespace hashagg
