#include "extension/sqlite/calling_statement.h"

#include <algorithm>

#include "core/common/fallback.h"
#include "extension/sql/tokenizer.h"
#include "extension/sqlite/bytecode.h"

namespace hashagg {

std::vector<sqlite3_stmt*> FindRunningStatements(sqlite3* db) {
  std::vector<sqlite3_stmt*> statements;
  for (sqlite3_stmt* statement = nullptr;
       (statement = sqlite3_next_stmt(db, statement)) != nullptr;) {
    const char* sql = sqlite3_stmt_busy(statement) != 0 ? sqlite3_sql(statement) : nullptr;
    if (sql == nullptr) continue;
    Tokenizer tokens(sql);
    Token token = tokens.Next();
    while (token.Is(";")) token = tokens.Next();
    if (!token.Is("pragma") && !token.Is("explain")) statements.push_back(statement);
  }
  return statements;
}

bool CanRestartCallingStatement(sqlite3* db, bool counts_each_filter) {
  try {
    return std::ranges::all_of(FindRunningStatements(db), [&](sqlite3_stmt* statement) {
      // SQLite adds to this counter each time that sqlite3_step() returns.
      const bool is_in_first_step =
          sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0) == 0;
      return (is_in_first_step && sqlite3_stmt_readonly(statement) != 0) ||
             FiltersBeforeFirstRow(statement, counts_each_filter);
    });
  } catch (const FallbackError&) {
    return false;
  }
}

bool IsSourceBeingWritten(sqlite3* db, const std::string& sql) {
  if (sqlite3_txn_state(db, nullptr) != SQLITE_TXN_WRITE) return false;
  return std::ranges::any_of(FindRunningStatements(db), [&](sqlite3_stmt* statement) {
    // CREATE TABLE ... AS writes only to its new table.
    if (sqlite3_stmt_readonly(statement) != 0 ||
        Tokenizer(sqlite3_sql(statement)).Next().Is("create"))
      return false;
    try {
      const std::vector<BtreeId> written = ExplainBtreeAccesses(db, sqlite3_sql(statement)).written;
      const std::vector<BtreeId> read = ExplainBtreeAccesses(db, sql).read;
      return std::ranges::find_first_of(read, written) != read.end();
    } catch (const FallbackError&) {
      return true;
    }
  });
}

}  // namespace hashagg
