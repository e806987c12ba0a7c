// EXPLAIN QUERY PLAN as structs. query_plan.cc is the only code that reads its text.
//
//   SEARCH o USING INDEX by_user (user=? AND day>?) LEFT-JOIN
//
// becomes an AccessPath with method kIndex, table "o", index "by_user", one equality and a range.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "extension/sqlite/api.h"
#include "extension/sqlite/values.h"

namespace hashagg {

// One loop of SQLite's plan.
struct AccessPath {
  enum Method {
    kFullScan,    // A table's own b-tree, or the rows of a subquery.
    kRowid,       // A search by rowid.
    kPrimaryKey,  // A search of a WITHOUT ROWID table.
    kIndex,
    kAutomaticIndex,
    kVirtualTable,
    kConstantRows,
    kMultiIndexOr,  // Followed by a kOrTerm and its loop for each term.
    kOrTerm,
    kRightJoin,  // The second pass, for rows with no match. Followed by its loop.
  };

  bool operator==(const AccessPath&) const = default;

  // Whether `other` gives the same rows in the same order, given the same direction.
  bool HasSameOrder(const AccessPath& other) const;

  // Whether it reads the item of a FROM clause with this `name` and `alias`, which may be empty.
  bool ReadsTable(std::string_view name, std::string_view alias) const;

  // Whether it searches by equalities alone, on at least `column_count` columns. SQLite shows IN
  // and IS as equalities.
  bool IsEqualitySearch(int column_count) const {
    return is_search && !has_range && equality_count >= column_count;
  }

  // The loop for messages and printed plans, in SQLite's notation.
  std::string ToString() const;

  Method method = kFullScan;
  std::string table;        // The alias, if it has one. A subquery's name has no number.
  std::string index;        // Empty unless the method is kIndex.
  std::string constraints;  // For comparison and display only.
  int equality_count = 0;
  int skipped_field_count = 0;  // The leading fields of a skip-scan.
  bool has_range = false;
  bool is_search = false;
  bool is_covering = false;
  bool is_partial = false;  // Of an automatic index.
  bool is_left_join = false;
  bool is_semi_join = false;  // From an EXISTS subquery.
};

// One row of the plan. Rows form a tree, in which each parent precedes its children.
struct PlanStep {
  enum Kind {
    kLoop,
    kGroupBySorter,
    kOrderBySorter,
    kDistinctSet,
    kAggregateDistinctSet,
    kCoroutine,        // A subquery in FROM.
    kMaterialization,  // The same, stored in a temporary table.
    kCompound,
    kOther,  // A recognised row that affects neither the rows nor their order by itself.
  };

  int id = 0;
  int parent = 0;
  Kind kind = kOther;
  AccessPath loop;                     // For kLoop.
  std::string name;                    // Of a subquery in FROM, without its number.
  std::optional<int> subquery_number;  // If that subquery has no name of its own.
};

// SQLite does not quote names, so a row may have several readings if a name contains a space. Each
// test returns whether such a name exists.
struct NameTests {
  absl::FunctionRef<bool(std::string_view)> is_table;
  absl::FunctionRef<bool(std::string_view)> is_index;
};

// Throws FallbackError unless `text` has exactly one reading.
PlanStep ParsePlanStep(std::string_view text, const NameTests& names);

// Returns the plan that a run of `sql` with `arguments` would use. `views` are the definitions of
// the views that it may read. Throws FallbackError, or SqlError if that is fatal.
std::vector<PlanStep> ExplainQueryPlan(sqlite3* db, const std::string& sql,
                                       const Arguments& arguments,
                                       const std::vector<std::string_view>& views = {});

}  // namespace hashagg
