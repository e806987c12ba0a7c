// The application's statement that reads a hashagg table. SQLite does not say which one that is, so
// each function considers all that are running on the connection.
#pragma once

#include <string>
#include <vector>

#include "extension/sqlite/api.h"
#include "extension/sqlite/values.h"

namespace hashagg {

// Returns the statements that have been stepped and not finished, except PRAGMA and EXPLAIN.
std::vector<sqlite3_stmt*> FindRunningStatements(sqlite3* db);

// Whether SQLite could prepare the calling statement again and run it from the start, without
// repeating a row. With `counts_each_filter`, the call of xFilter need not be its cursor's first.
// Throws only fatal errors.
bool CanRestartCallingStatement(sqlite3* db, bool counts_each_filter);

// Whether a running statement writes to a table that `sql` reads. Throws only fatal errors.
bool IsSourceBeingWritten(sqlite3* db, const std::string& sql);

}  // namespace hashagg
