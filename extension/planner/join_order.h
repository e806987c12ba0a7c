// Builds the tree of scans, filters and hash joins that starts from one table of a JoinGraph.
//
// That table, the driver, is scanned, and each other table is stored in a hash table. A table that
// another one looks up by a unique key is joined into that one's build side, so its filters apply
// before the driver is read. The driver probes the most selective sides first, and last those that
// may have several matches.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "extension/planner/cost_model.h"
#include "extension/planner/loop_order.h"

namespace hashagg {

struct JoinTreeOptions {
  size_t driver = 0;
  size_t driver_scan_index = 0;  // In the result of ListPageScans().
  OrderKeys sort_keys;           // Their columns are read too.
  bool requires_unique_matches = false;
};

struct JoinTree {
  OperatorPtr root;
  double cost = 0;
  std::vector<LoopOrder> order;  // Of its rows.
  // Each table whose match is not known to be unique, with the tables that probe it.
  std::vector<std::pair<size_t, TableMask>> unverified_matches;
  bool has_right_join = false;
  bool reads_native_btree = false;  // The driver is read from the b-tree that SQLite reads.
};

// Returns nothing if the driver has no such scan, or if a left join rules it out.
std::optional<JoinTree> PlanJoinTree(const JoinGraph& graph, const JoinTreeOptions& options,
                                     CostModel& costs, Context& context);

// Returns the SubqueryBuild operator of `subquery`, and its cost.
std::pair<OperatorPtr, double> PlanSubqueryBuild(const JoinGraph& graph,
                                                 const SubqueryPlan& subquery, CostModel& costs,
                                                 Context& context);

}  // namespace hashagg
