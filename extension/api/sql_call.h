// The arguments of a table-valued function that takes a query and values for its parameters.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "extension/runtime/connection_state.h"
#include "extension/runtime/query_run.h"
#include "extension/sqlite/arguments.h"

namespace hashagg {

inline constexpr int kMaxArguments = 32;

// The hidden columns for the arguments. One more than is allowed catches a call with too many.
inline constexpr int kCallColumns = 1 + kMaxArguments + 1;
std::string PrintCallColumnDefinitions();

// xBestIndex, for a table whose call columns start at `first_column`.
int PlanCall(ConnectionState& state, sqlite3_index_info& info, int first_column);

struct SqlCall {
  // From xFilter's arguments. Throws SqlError.
  SqlCall(const char* function, int plan, std::span<sqlite3_value*> values);

  // Throws SqlError if the query is invalid, or the arguments do not fit it.
  std::unique_ptr<QueryRun> Start(ConnectionState& state) const;
  // Gives the value of one of the call columns.
  void SetColumnResult(sqlite3_context* result, int column) const;

  bool operator==(const SqlCall& other) const {
    return sql == other.sql && AreSameValues(arguments, ViewValues(other.arguments));
  }

  std::string sql;
  Arguments arguments;
};

}  // namespace hashagg
