#include "extension/sqlite/bytecode.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>
#include <ranges>
#include <span>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/quote.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/explain.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

using Instructions = std::span<const Instruction>;

bool IsOneOf(const Instruction& instruction, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::contains(opcodes, instruction.opcode);
}

bool IsFunctionCall(std::string_view opcode) {
  return opcode == "Function" || opcode == "PureFunc" || opcode == "AggStep";
}

// An application's function for UTF-16 takes precedence over a built-in, but SQLite expires no
// statement when it is registered, and EXPLAIN shows both as `signature`, such as "abs(1)". While a
// statement is running, deleting a function fails if it exists and does nothing otherwise.
bool HasUtf16Overload(sqlite3* db, std::string_view signature) {
  const size_t name_size = signature.rfind('(');
  const std::string name(signature.substr(0, name_size));
  int argument_count = -1;
  std::from_chars(&signature[name_size + 1], &signature.back(), argument_count);
  return std::ranges::any_of(std::array{SQLITE_UTF16LE, SQLITE_UTF16BE}, [&](int encoding) {
    return sqlite3_create_function(db, name.c_str(), std::max(argument_count, -1), encoding,
                                   nullptr, nullptr, nullptr, nullptr) == SQLITE_BUSY;
  });
}

// Whether an instruction after `address` may jump to it or to an earlier one.
bool IsReachedFromLaterCode(Instructions program, size_t address) {
  constexpr int kFirstAddress = 1;  // The prologue, which is stored last, jumps here.
  return std::ranges::any_of(program.subspan(address + 1), [&](const Instruction& jump) {
    return IsOneOf(jump, {"Next", "Prev", "VNext", "SorterNext", "Goto", "Gosub"}) &&
           jump.p2 > kFirstAddress && std::cmp_less_equal(jump.p2, address);
  });
}

}  // namespace

BtreeAccesses ExplainBtreeAccesses(sqlite3* db, const std::string& sql,
                                   const Arguments& arguments) {
  const std::vector<Instruction> program = ExplainBytecode(db, sql, arguments);
  BtreeAccesses accesses;
  HashMap<int, BackwardLoop> loop_by_cursor;
  for (const Instruction& instruction : program) {
    const BtreeId btree{instruction.p3, instruction.p2};
    if (instruction.opcode == "OpenWrite") accesses.written.push_back(btree);
    if (IsOneOf(instruction, {"OpenRead", "ReopenIdx"})) {
      const auto cursor_index = static_cast<int>(std::ranges::count(accesses.read, btree));
      loop_by_cursor[instruction.p1] = {.btree = btree, .cursor_index = cursor_index};
      accesses.read.push_back(btree);
    }

    const bool is_temporary = !loop_by_cursor.contains(instruction.p1);
    if (!is_temporary && IsOneOf(instruction, {"Last", "Prev", "SeekLE", "SeekLT"})) {
      accesses.backward_loops.push_back(loop_by_cursor[instruction.p1]);
    } else if (instruction.opcode == "Prev") {
      // The first search in the loop's body takes the list's value.
      const Instructions body(program.begin() + instruction.p2, program.end());
      const auto search = std::ranges::find_if(body, [&](const Instruction& other) {
        return IsOneOf(other, {"SeekGE", "SeekGT", "SeekLE", "SeekLT", "SeekRowid"}) &&
               loop_by_cursor.contains(other.p1);
      });
      BackwardLoop loop = search != body.end() ? loop_by_cursor[search->p1] : BackwardLoop();
      loop.is_in_list = true;
      accesses.backward_loops.push_back(loop);
    }
  }
  std::ranges::sort(accesses.backward_loops);
  accesses.backward_loops.erase(std::ranges::unique(accesses.backward_loops).begin(),
                                accesses.backward_loops.end());
  return accesses;
}

// This runs for every cached plan, so it keeps no Instruction.
ProgramSummary SummarizeProgram(sqlite3* db, const std::string& sql, const Arguments& arguments) {
  enum { kOpcode = 1, kP1, kP2, kP3, kP4, kP5 };
  ProgramSummary summary;
  std::vector<int> transaction_databases;
  std::vector<int> read_databases;
  bool locks_tables = false;
  RunMetadataQuery("its plan", [&] {
    Statement row(db, "EXPLAIN " + sql);
    row.Bind(arguments);
    while (row.Step()) {
      const auto get_operand = [&](int column) { return static_cast<int>(row.Integer(column)); };
      const std::array operands = {get_operand(kP1), get_operand(kP2), get_operand(kP3),
                                   get_operand(kP5)};
      const std::string_view opcode = row.Text(kOpcode);
      summary.fingerprint.append(opcode).append(row.Text(kP4)).push_back('\0');
      summary.fingerprint.append(reinterpret_cast<const char*>(operands.data()), sizeof operands);
      // The EXPLAIN statement itself is running here.
      if (IsFunctionCall(opcode) && row.Text(kP4).ends_with(')') && row.Text(kP4).contains('(') &&
          HasUtf16Overload(db, row.Text(kP4)))
        summary.fingerprint += "UTF-16";
      if (opcode == "Transaction") transaction_databases.push_back(operands[0]);
      if (opcode == "OpenRead") read_databases.push_back(operands[2]);
      locks_tables |= opcode == "TableLock";
    }
  });
  std::vector<std::string> schemas = ListSchemaNames(db);
  if (schemas.size() == 1 || schemas[1] != "temp") schemas.insert(schemas.begin() + 1, "temp");
  for (const int database : transaction_databases)
    summary.databases.push_back(
        {schemas.at(database), !locks_tables && std::ranges::contains(read_databases, database)});
  return summary;
}

bool CompileEquivalently(sqlite3* db, const std::string& left_sql, const std::string& right_sql,
                         const Arguments& arguments) {
  const auto are_equivalent = [](const Instruction& left, const Instruction& right) {
    return left.opcode == right.opcode && left.p4 == right.p4 && left.p5 == right.p5 &&
           (!IsOneOf(left, {"Column", "OpenRead"}) || left.p2 == right.p2) &&
           (left.opcode != "OpenRead" || left.p3 == right.p3);
  };
  return std::ranges::equal(ExplainBytecode(db, left_sql, arguments),
                            ExplainBytecode(db, right_sql, arguments), are_equivalent);
}

// Only connections that share a cache lock tables.
bool MayShareCache(sqlite3* db, const std::string& schema) {
  const std::vector<Instruction> program =
      ExplainBytecode(db, absl::StrCat("SELECT 1 FROM ", QuoteName(schema), ".sqlite_master"));
  return HasOpcode(program, "TableLock") || !HasOpcode(program, "OpenRead");
}

// A hidden column is a NULL in SQLite's program.
std::optional<std::string> FindHiddenColumn(sqlite3* db, const Relation& table,
                                            std::span<const int> columns) {
  for (const int column : columns) {
    std::string name = column < 0 ? GetRowidName(table) : table.columns[column].name;
    const std::vector<Instruction> program =
        ExplainBytecode(db, absl::StrCat("SELECT ", QuoteName(name), " FROM ",
                                         GetQualifiedName(table), " NOT INDEXED"));
    // A generated column may have a NULL of its own, but then it also reads something.
    if (HasOpcode(program, "Null") && !HasOpcode(program, "Column") && !HasOpcode(program, "Rowid"))
      return name;
  }
  return std::nullopt;
}

bool FiltersBeforeFirstRow(sqlite3_stmt* statement, bool counts_each_filter) {
  const std::vector<Instruction> program =
      ExplainBytecode(sqlite3_db_handle(statement), sqlite3_sql(statement));
  // A trigger's instructions follow with addresses of their own.
  if (HasOpcode(program, "Program")) return false;
  const bool writes = sqlite3_stmt_readonly(statement) == 0;
  const auto may_emit_row = [&](const Instruction& instruction) {
    return IsOneOf(instruction, {"ResultRow", "Yield", "Gosub"}) ||
           (writes && IsOneOf(instruction,
                              {"Insert", "IdxInsert", "Delete", "IdxDelete", "Clear", "VUpdate"}));
  };
  // An inner join gives no row before it has filtered each table that it has opened.
  const char* opcode = counts_each_filter || HasOpcode(program, "NullRow") ? "VFilter" : "VOpen";
  return std::ranges::all_of(std::views::iota(size_t{0}, program.size()), [&](size_t address) {
    return program[address].opcode != opcode ||
           (std::ranges::none_of(Instructions(program).first(address), may_emit_row) &&
            !IsReachedFromLaterCode(program, address));
  });
}

void RequireKnownOpcodes(sqlite3* db) {
  const std::vector<Instruction> program = ExplainBytecode(
      db,
      "SELECT NULL, (SELECT 1 FROM sqlite_master WHERE rowid <= ?1 ORDER BY rowid DESC), "
      "(SELECT 1 FROM sqlite_master WHERE rowid < ?1 ORDER BY rowid DESC) "
      "FROM sqlite_master ORDER BY rowid DESC");
  for (const char* opcode : {"Transaction", "OpenRead", "Null", "Last", "Prev", "SeekLE", "SeekLT",
                             "ResultRow", "Goto"}) {
    if (!HasOpcode(program, opcode))
      ThrowFallback(FallbackCode::kUnrecognisedPlan, "This SQLite has no opcode ", opcode, ".");
  }
}

}  // namespace hashagg
