// How SQLite would reach a query's rows, read from EXPLAIN QUERY PLAN. The order of rows is part of
// the answer, so a query that stands in for another must have the same loops.
#pragma once

#include <string>
#include <vector>

#include "extension/planner/context.h"
#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/query_plan.h"

namespace hashagg {

// The prefix of the names of the inner tables that serve finished groups.
inline constexpr char kGroupTablePrefix[] = "hashagg_groups_";

// The loops of one SELECT, outermost first, and the temporary b-trees that follow them.
struct LoopNest {
  bool operator==(const LoopNest&) const = default;

  // Whether it reads nothing but finished groups.
  bool reads_groups() const;
  // Such an index holds the columns that the query uses, and orders its rows by them all.
  bool has_automatic_index() const;

  // Whether it is one loop over a whole table, which only an ORDER BY can reverse.
  bool is_full_scan() const {
    return loops.size() == 1 && loops[0].method == AccessPath::kFullScan;
  }

  std::vector<AccessPath> loops;
  bool sorts_groups = false;
  bool sorts_result = false;
  bool removes_duplicates = false;  // For SELECT DISTINCT.
  bool has_distinct_aggregate = false;
};

struct AccessPlan {
  // Whether it reads the same rows in the same order as `other`, which may have more subqueries.
  bool Follows(const AccessPlan& other) const;

  LoopNest top;
  std::vector<LoopNest> nested;
  size_t derived_table_count = 0;  // The subqueries in FROM that are not flattened.
  // Whether each compound in FROM is stored, which gives all arms the affinities of the first.
  std::vector<std::pair<PlanStep::Kind, std::string>> compounds;
};

AccessPlan ExplainAccess(Context& context, const std::string& sql);
// For a SELECT with window functions. The top is the nest whose rows they read.
AccessPlan ExplainBeneathWindows(Context& context, const std::string& sql);

BtreeAccesses ExplainBtreeAccesses(Context& context, const std::string& sql);

// Whether `loop` has the name of this item of a FROM clause.
inline bool ReadsSource(const AccessPath& loop, const TableRef& source) {
  return loop.ReadsTable(source.name, source.alias);
}

}  // namespace hashagg
