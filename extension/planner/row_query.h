// A statement with no grouping of its own, whose correlated subqueries aggregate:
//
//   SELECT id, (SELECT sum(amount) FROM orders WHERE customer = c.id) FROM customers c
//
// The direct scan hashes each subquery once and computes whole results, which are stored in
// SQLite's order. The outer query only sorts and limits them.
#pragma once

#include "extension/planner/access_plan.h"
#include "extension/planner/grouping_analysis.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_plan.h"

namespace hashagg {

// Fails unless SQLite's plan `native` scans the rows of every subquery for every row.
Expected<> CheckRowQuery(const GroupingAnalysis& query, const AccessPlan& native, Context& context);

// Makes each result and each term of ORDER BY an input of `scan`, and a key and a column of `plan`.
void AddRowOutputs(const GroupingAnalysis& query, const Printer& source, GroupingPlan& plan,
                   ScanPlan& scan);

}  // namespace hashagg
