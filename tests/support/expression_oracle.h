// Runs a query's expressions in the engine and in SQLite, and compares the results.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/value.h"
#include "tests/support/database.h"

namespace hashagg::test {

using Row = std::vector<Value>;

struct ComparisonResult {
  std::string difference;        // Empty if the results agree.
  std::string fallback_message;  // The compiler's reason, if it gave up.
  size_t deferred = 0;       // The values that the host was asked for, in one pass over the table.
  size_t wasted_errors = 0;  // The rows where the engine met an error that SQLite never reached.
};

// Holds one table, `t`.
class ExpressionOracle {
 public:
  // `columns` are definitions, such as "a TEXT COLLATE NOCASE". One whose name starts with
  // "generated" must be generated from the first column, and has no value in `rows`.
  ExpressionOracle(const std::vector<std::string>& columns, const std::vector<Row>& rows);

  // Checks `SELECT results FROM t WHERE condition`. The rows are evaluated all together, and again
  // in batches whose columns each have one type or NULL.
  ComparisonResult Check(const std::string& results, const std::string& condition = "1");

  Database& database() { return database_; }

 private:
  Database database_;
  Arena arena_;
  std::vector<Row> rows_;  // As stored.
};

}  // namespace hashagg::test
