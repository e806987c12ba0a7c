// Chooses the b-tree from which the direct scan reads a table.
#pragma once

#include <vector>

#include "extension/planner/cost_model.h"

namespace hashagg {

// Returns a scan for each b-tree of `table` that has all of `columns` and is worth considering. The
// first is SQLite's own choice, unless that is an index that lacks a column. `terms` are those that
// filter the scan.
std::vector<PageScan> ListPageScans(const JoinGraph& graph, size_t table,
                                    const std::vector<int>& columns, const std::vector<Term>& terms,
                                    CostModel& costs, Context& context);

}  // namespace hashagg
