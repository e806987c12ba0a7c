// Shared helpers for the tests of extension/sql.
#pragma once

#include <absl/strings/str_cat.h>
#include <sqlite3.h>

#include <optional>
#include <string>
#include <vector>

#include "extension/sql/parser.h"
#include "extension/sql/quote.h"
#include "extension/sql/resolve.h"
#include "tests/suites/oracle.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {

using Replacement = std::optional<std::string>;

// The rows of a query, as text.
inline std::vector<std::vector<std::string>> QueryTextRows(Database& db, const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  const auto add = [](void* target, int count, char** values, char**) {
    static_cast<decltype(rows)*>(target)->emplace_back(values, values + count);
    return 0;
  };
  sqlite3_exec(db.get(), sql.c_str(), add, &rows, nullptr);
  return rows;
}

inline Query ParseAndResolve(Database& db, const std::string& sql) {
  Query query = Parse(sql);
  Resolve(query, [&](const TableRef& table) {
    std::vector<SourceColumn> columns;
    const std::string schema = table.schema.empty() ? "" : ", " + QuoteText(table.schema);
    for (const auto& row :
         QueryTextRows(db, absl::StrCat("SELECT name, hidden FROM pragma_table_xinfo(",
                                        QuoteText(table.name), schema, ")"))) {
      columns.push_back({row[0], row[1] == "1"});
    }
    return columns;
  });
  return query;
}

// Checks that `rewritten` gives the rows of `sql`, which must be valid.
inline void CheckSameRows(Database& db, const std::string& sql, const std::string& rewritten,
                          const std::vector<std::string>& arguments = {}) {
  CAPTURE(sql, rewritten);
  const StatementResult expected = RunStatement(db.get(), sql, arguments);
  const StatementResult actual = RunStatement(db.get(), rewritten, arguments);
  CHECK(expected.error.empty());
  CHECK(actual.error == expected.error);
  CHECK(actual.rows == expected.rows);
}

inline std::string RepeatText(const std::string& text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

}  // namespace hashagg::test
