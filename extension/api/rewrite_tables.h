// The internal names that the result of hashagg_rewrite() uses.
//
//   SELECT c1, c2 FROM hashagg_rows(hashagg_arguments('SELECT ... WHERE a > ? GROUP BY 1', ?))
//
// hashagg_arguments() packs the query's text and parameter values into one pointer. SQLite limits
// the number of a table's arguments, and drops every row if one after the 16th is NULL.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "extension/planner/query_text.h"
#include "extension/runtime/connection_state.h"

namespace hashagg {

// Throws SqlError.
void RegisterRewriteTables(const StateHandle& state);

// Returns "c1, c2, c3" for a `column_count` of 3.
std::string PrintColumnList(size_t column_count);

// Returns a query for the rows of `sql`, whose columns are named c1, c2 and so on, and have no
// declared types. `parameters` has the SQL of each parameter, in the order of their indexes. The
// connection keeps no state for it.
std::string PrintRowsQuery(sqlite3* db, const std::string& sql, size_t column_count,
                           std::span<const std::string> parameters);

// The same, with the column names and declared types of `native`, which is `sql` as SQLite prepared
// it. When a schema change alters those, the statement is prepared again with the new ones. That
// takes a table for each query, so it returns nothing once the connection has too many. Throws
// SqlError.
std::optional<std::string> PrintStarQuery(ConnectionState& state, const std::string& sql,
                                          const NativeQuery& native,
                                          std::span<const std::string> parameters);

}  // namespace hashagg
