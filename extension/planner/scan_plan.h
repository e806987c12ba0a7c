// The rows that one or more groupings read.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/planner/access_plan.h"
#include "extension/planner/join_graph.h"
#include "extension/planner/loop_order.h"
#include "extension/planner/operator_tree.h"
#include "extension/sql/printer.h"

namespace hashagg {

// The functions that a feed's SQL calls.
inline constexpr char kFeedFunction[] = "hashagg_feed";
inline constexpr char kSubtypeFunction[] = "hashagg_subtype";

// The feed passes each input as an argument of one call.
inline size_t GetMaxInputCount(const Context& context) {
  return sqlite3_limit(context.db(), SQLITE_LIMIT_FUNCTION_ARG, -1);
}

// What the groupings of a scan need of the order of its rows.
struct OrderRequirement {
  // Order matters only among rows that agree in these inputs.
  std::vector<KeyColumn> keys;
  // The aggregator may be able to prove from the values that order does not matter.
  bool may_ignore_order = false;
  bool is_proof_likely = false;
};

struct ScanPlan {
  // Adds `input` unless it is present, and returns its column.
  int Add(const Input& input);

  // Returns WHERE, and the terms that were moved there.
  std::vector<const Expr*> GetFilters() const;

  // Returns the statement that passes each row's inputs to the feed.
  std::string PrintFeedSql() const;

  const SelectCore* core = nullptr;
  std::vector<const Expr*> moved_terms;  // Of HAVING, which SQLite applies as part of WHERE.
  std::string with;                      // The CTEs that the clauses need.
  std::string clauses;                   // FROM and WHERE.
  std::string group_by;  // Empty unless it holds SQLite to the loops of a streaming GROUP BY.
  std::vector<Input> inputs;
  // The SQL of each subquery that can run by itself: those in expressions that are not correlated,
  // and those in FROM that are hashed groupings.
  HashMap<const Select*, std::string> subqueries;
  bool is_result = false;       // Its rows are returned, and not aggregated.
  bool reads_subtypes = false;  // Some function of the statement may.

  AccessPlan native_access;  // Of the grouping as SQLite would run it.
  Direction direction = Direction::kUnknown;
  OrderRequirement order;

  AccessPlan access;  // Of PrintFeedSql().
  // The order of the feed's rows, kNative or kArbitrary, or why there is no feed.
  Expected<Ordering::Kind> feed;
  // The logical plan of the direct scan, or why there is none.
  Expected<std::shared_ptr<const JoinGraph>> direct;
};

// Returns the reason for a native run of a scan that has no feed, given why it is not direct.
FallbackReason DescribeMissingFeed(const ScanPlan& scan, const FallbackReason& direct_reason);

// Returns " FROM `from` WHERE `terms`", without any part that is empty.
std::string PrintClauses(const std::string& from, const std::vector<const Expr*>& terms,
                         const Printer& printer);

}  // namespace hashagg
