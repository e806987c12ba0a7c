// Compares hashagg's results with native SQLite's, for the suites and the fuzzer.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace hashagg::test {

// All that a caller can see of one statement.
struct StatementResult {
  std::vector<std::string> names;  // Without the `:1` that tells repeats apart.
  std::vector<std::string> rows;   // In a format that distinguishes every type and bit.
  std::string error;               // Empty on success.
};

// A prepared statement that collects its result incrementally. `db` must outlive it.
class ResultCursor {
 public:
  // `arguments` are SQL expressions for the statement's parameters, in index order.
  ResultCursor(sqlite3* db, const std::string& sql, const std::vector<std::string>& arguments = {});

  // Appends up to `row_count` rows to the result. Returns false once the statement has finished.
  bool Fetch(size_t row_count = SIZE_MAX);

  // Clears the result for another run. Returns false if the statement failed to prepare.
  bool Reset();

  const StatementResult& result() const { return result_; }

 private:
  sqlite3* db_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_;
  StatementResult result_;
  bool is_finished_ = false;
};

// Runs one statement. `arguments` are SQL expressions for its parameters, in index order.
StatementResult RunStatement(sqlite3* db, const std::string& sql,
                             const std::vector<std::string>& arguments = {});

// The first difference in words, or an empty string. The rows before an error do not count.
std::string FindDifference(const StatementResult& native, const StatementResult& hashed);

// Whether native SQLite builds a b-tree to group `sql`, as it does where no index gives the order.
bool NativeSorts(sqlite3* db, const std::string& sql);

// Whether native SQLite uses the sorter for the GROUP BY of `sql` itself, rather than a subquery's.
bool SortsOutermostGroupBy(sqlite3* db, const std::string& sql);

// A summary of hashagg_last_run.
struct LastRun {
  bool hashed = false;  // There was a grouping, and none ran natively.
  bool direct = false;  // There was a grouping, and all took the direct path.
  bool spilled = false;
  std::string native_reason;
};

LastRun ReadLastRun(sqlite3* db);

// `text` as an SQL string literal.
std::string Quote(const std::string& text);

}  // namespace hashagg::test
