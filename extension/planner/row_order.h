// Makes sure that a grouping sees its rows, and yields its groups, in SQLite's order.
#pragma once

#include <string>
#include <vector>

#include "extension/planner/access_plan.h"
#include "extension/planner/grouping_analysis.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_plan.h"

namespace hashagg {

// The grouping as SQLite would run it.
struct NativeGrouping {
  std::string sql;
  AccessPlan access;
  bool needs_few_rows = false;  // Of the whole statement.
  std::string group_by;         // Its GROUP BY clause, for a query without its result list.
  // Whether any loop of the whole statement runs backward. Asked only if it matters.
  absl::FunctionRef<bool()> statement_runs_backward;
  // See MakePinnedScans().
  absl::FunctionRef<std::vector<ScanPlan>(const std::vector<AccessPath>& loops)> pinned_scans;
};

// Settles the order of the groups, and sets the feed, the direct plan and the direction of `scan`.
// Fails if neither path could give SQLite's answer sooner. May also throw FallbackError.
Expected<> MatchRowOrder(const Query& query, const GroupingAnalysis& grouping,
                         const NativeGrouping& native, Context& context, GroupingPlan& plan,
                         ScanPlan& scan);

}  // namespace hashagg
