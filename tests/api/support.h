// A connection's side of the tests that use hashagg as an application does.
#pragma once

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "tests/suites/oracle.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {

// Fills t(id, k, name, x, v). `k` has `key_count` values, and sums of `v` depend on the order of
// rows.
inline void CreateRows(Database& db, int row_count, int key_count = 7) {
  db.Execute(absl::StrCat(
      "CREATE TABLE t(id INTEGER PRIMARY KEY, k INTEGER, name TEXT COLLATE NOCASE, x, v REAL);"
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ",
      row_count, ") INSERT INTO t SELECT i, i * 7919 % ", key_count,
      ", iif(i % 2, 'Name', 'name') || (i % 5), nullif(i * 31 % 11, 3), 1e9 / (i * 37 % 1009 + 1) "
      "FROM n"));
}

inline void Configure(Database& db, const char* name, int64_t value) {
  db.Execute(absl::StrCat("SELECT hashagg_config('", name, "', ", value, ")"));
}

inline std::string CreateSql(const std::string& table, const std::string& query) {
  return absl::StrCat("CREATE VIRTUAL TABLE ", table, " USING hashagg(", query, ")");
}

// The one value of a query that gives an integer.
inline int64_t Number(Database& db, const std::string& sql) {
  const std::string text = absl::StrJoin(db.Query(sql), "\n");
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) FAIL(sql << " gave " << text);
  return number;
}

// Empty if the statement succeeded.
inline std::string GetError(const Rows& rows) {
  return !rows.empty() && rows.back().starts_with("error: ") ? rows.back() : "";
}

inline void CheckError(const Rows& rows, const std::string& words) {
  INFO("expected an error with \"" << words << "\", and got " << (rows.empty() ? "" : rows.back()));
  CHECK(absl::StrContains(GetError(rows), words));
}

// A count that the environment may raise, for a long run by hand.
inline int CountFrom(const char* variable, int usual) {
  const char* text = std::getenv(variable);
  int count = 0;
  return text != nullptr && absl::SimpleAtoi(text, &count) ? count : usual;
}

// A statement that stays open between its rows.
class Cursor {
 public:
  Cursor(Database& db, const std::string& sql) {
    REQUIRE(sqlite3_prepare_v2(db.get(), sql.c_str(), -1, &statement_, nullptr) == SQLITE_OK);
  }
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { sqlite3_finalize(statement_); }

  bool Step() { return sqlite3_step(statement_) == SQLITE_ROW; }
  int64_t operator[](int column) const { return sqlite3_column_int64(statement_, column); }
  sqlite3_stmt* get() const { return statement_; }

 private:
  sqlite3_stmt* statement_ = nullptr;
};

// Defines `name`(x), which returns x and counts its calls.
inline void DefineCounter(Database& db, const char* name, int flags, int* calls) {
  const auto call = [](sqlite3_context* context, int, sqlite3_value** values) {
    ++*static_cast<int*>(sqlite3_user_data(context));
    sqlite3_result_value(context, values[0]);
  };
  sqlite3_create_function(db.get(), name, 1, SQLITE_UTF8 | flags, calls, call, nullptr, nullptr);
}

}  // namespace hashagg::test
