// What EXPLAIN tells about a query. Nothing here runs the query or takes a lock. Each function
// throws FallbackError if SQLite refuses, and SqlError only if that is fatal.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "extension/sqlite/affinity.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/values.h"

namespace hashagg {

struct Instruction {
  std::string opcode;
  int p1, p2, p3;
  std::string p4;  // As EXPLAIN shows it, which may be cut short.
  int p5;
};

// The program that a run with these arguments would use.
std::vector<Instruction> ExplainBytecode(sqlite3* db, const std::string& sql,
                                         const Arguments& arguments = {});

bool HasOpcode(std::span<const Instruction> program, std::string_view opcode);

// The type that each expression has as an aggregate's argument in a query on `from`. That is the
// text after FROM, and `with_prefix` is a whole WITH clause. Either may be empty.
std::vector<ExprType> ProbeTypes(sqlite3* db, const std::string& with_prefix,
                                 std::span<const std::string> expressions, const std::string& from);

// The types that the columns of the query `sql` have as a subquery in FROM.
std::vector<ExprType> ProbeColumnTypes(sqlite3* db, const std::string& sql, size_t column_count);

}  // namespace hashagg
