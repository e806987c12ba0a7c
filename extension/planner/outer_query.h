// The SQL that stands in for a grouping, over the inner table that serves its groups.
#pragma once

#include <string>

#include "extension/planner/grouping_analysis.h"
#include "extension/planner/grouping_plan.h"
#include "extension/sql/printer.h"

namespace hashagg {

struct OuterOptions {
  std::string table;  // With its arguments.
  bool keeps_order_by = true;
  // SQLite sizes a DISTINCT and a GROUP BY differently when it orders the joins around them.
  bool keeps_distinct = false;
};

// Replaces the core, and its ORDER BY and LIMIT if it owns them. `inner` are the hooks that replace
// the groupings within it.
std::string PrintOuterQuery(const Query& query, const GroupingAnalysis& grouping,
                            const GroupingPlan& plan, const OuterOptions& options,
                            const Hooks& inner, Context& context);

// The names of the inner table's columns. Each key's holds the number of the group.
std::string PrintGroupColumnName(size_t column);
std::string PrintKeyColumnName(size_t key);

// " ORDER BY ...", or "".
std::string PrintOrderBy(const Select& select, const Printer& printer);

}  // namespace hashagg
