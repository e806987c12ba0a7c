// Turns a bound query into a plan. docs/architecture.md lists the passes.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string>
#include <vector>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/planner/context.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_sharing.h"

namespace hashagg {

// Holds no snapshot and no bound value, so it serves many runs. It points into the Metadata of the
// Context that planned it.
struct StatementPlan {
  std::shared_ptr<const Query> query;
  // Inner ones first. There is at least one. SQLite itself computes those that have a reason.
  std::vector<Expected<GroupingPlan>> groupings;
  std::vector<ScanPlan> scans;
  // The query with each planned grouping replaced by a read of its inner table, or "" if there is
  // none. Those tables take two arguments: a pointer to the run, in the parameter `run_parameter`,
  // and the grouping's index.
  std::string outer_sql;
  int run_parameter = 0;
};

using FallbackByCore = HashMap<const SelectCore*, FallbackReason>;

struct PlannerOptions {
  // Returns the name of an inner table with the grouping's keys and columns.
  absl::FunctionRef<std::string(const GroupingPlan&)> get_inner_table;
  CompileTest can_compile;
  FallbackByCore excluded_groupings;  // To be left to SQLite.
  bool needs_few_rows = false;        // The reader of the result has a small LIMIT.
};

// Fails if the whole query must run natively. Throws SqlError.
Expected<StatementPlan> PlanQuery(std::shared_ptr<const Query> query, Context& context,
                                  const PlannerOptions& options);

}  // namespace hashagg
