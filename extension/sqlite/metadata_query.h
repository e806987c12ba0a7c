// Statements that we run for our own information. An authorizer may deny or ignore any of them.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>

#include "core/common/fallback.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/statement.h"

namespace hashagg {

// Returns what `body` returns. A SqlError that is not fatal becomes a FallbackError, which says
// that SQLite would not report `subject`.
template <typename Body>
auto RunMetadataQuery(const char* subject, Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const SqlError& error) {
    if (error.fatal()) throw;
    ThrowFallback(FallbackCode::kMetadataUnavailable, "SQLite would not report ", subject, " (",
                  error.what(), ").");
  }
}

// Prepares a query or a pragma. Throws SqlError if it is ignored, which would otherwise look like
// an empty answer.
inline Statement PrepareQuery(sqlite3* db, const std::string& sql) {
  Statement statement(db, sql);
  if (statement.column_count() == 0) throw SqlError("the statement was ignored", SQLITE_AUTH);
  return statement;
}

// The same, left on its first row.
inline Statement QueryFirstRow(sqlite3* db, const std::string& sql) {
  Statement statement = PrepareQuery(db, sql);
  if (!statement.Step()) throw SqlError("the statement gave no row");
  return statement;
}

}  // namespace hashagg
