// Moves a reader's constraints on the keys into the query's own WHERE.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "extension/planner/context.h"
#include "extension/sql/tree.h"

namespace hashagg {

// `column op value`, under the column's own collation.
struct Constraint {
  static constexpr int kLimit = -1;  // As `column`: the reader takes only the first few rows.

  int column;
  const char* op;
  sqlite3_value* value;
  bool continues_list = false;  // It is an alternative to the previous constraint, as in IN.
  // The reader may come back with other values, so it is worth moving only into an index search.
  bool may_vary = false;
};

// A query with a new parameter for each constraint that was moved into it.
struct NarrowedQuery {
  // Appends the values of the new parameters to `arguments`.
  void AddArguments(std::span<const Constraint> constraints, Arguments& arguments) const;

  std::string sql;
  int original_parameter_count = 0;
  std::vector<size_t> constraint_indexes;
};

// Returns a query that yields at least the rows of `query` that meet `constraints`, with the same
// values and in the same order, or nothing if no constraint can be moved. Of a constraint's value,
// only whether it is a number affects the SQL. Adds to the context's arguments.
std::optional<NarrowedQuery> PushDown(const Query& query, std::span<const Constraint> constraints,
                                      Context& context);

}  // namespace hashagg
