// A UNION ALL in FROM as one table of a JoinGraph, whose rows are those of its arms in turn.
#pragma once

#include "extension/planner/access_plan.h"
#include "extension/planner/join_graph.h"

namespace hashagg {

// Returns the UNION ALL behind `source`, or null if it is anything else.
const Select* FindUnionAll(const TableRef& source);

// Adds a table to `graph` for each arm of the UNION ALL at index `table`, and sets that table's
// arms and types. `native` is SQLite's plan. Throws FallbackError unless each arm is a scan of one
// whole b-tree with expressions that cannot fail.
void AddUnionArms(size_t table, const AccessPlan& native, JoinGraph& graph, Context& context);

// Throws FallbackError unless `column` has one affinity and one collation in all arms. Otherwise
// its values depend on whether SQLite stores the rows, and on which terms it moves into the arms.
// An arm after the first may have a literal of that type, if no term reads the column.
void RequireUniformColumn(ColumnId column, const JoinGraph& graph, Context& context);

}  // namespace hashagg
