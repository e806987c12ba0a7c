#include "extension/sqlite/explain.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// A comparison's P5 holds its affinity, counted from kFirstAffinityCode. The last is a variant of
// NUMERIC that the columns of a compound may have.
constexpr int kAffinityMask = 0x47;
constexpr int kFirstAffinityCode = 0x40;
constexpr std::array kAffinityCodes = {Affinity::kNone,    Affinity::kBlob,    Affinity::kText,
                                       Affinity::kNumeric, Affinity::kInteger, Affinity::kReal,
                                       Affinity::kNumeric};

// EXPLAIN cuts the names of collations to this length.
constexpr size_t kMaxCollationNameBytes = 18;

constexpr const char* kUnknownType = "SQLite would not report the type of an expression.";

int Operand(const Statement& row, int column) { return static_cast<int>(row.Integer(column)); }

// A string has no affinity or collation, so a comparison with one shows the other side's.
std::string Marker(size_t number) { return absl::StrCat("hashagg:", number); }

// The comparison whose right side is the marker that `load` loads. A marker that is loaded just
// before its comparison may have a reused register. One that is loaded in advance has its own.
const Instruction& ComparisonAfter(std::span<const Instruction> program, size_t load) {
  const auto compares = [&](const Instruction& instruction) {
    return instruction.opcode == "Eq" && instruction.p1 == program[load].p2;
  };
  for (size_t next = load + 1; next <= load + 2 && next < program.size(); ++next) {
    if (compares(program[next])) return program[next];
  }
  if (std::count_if(program.begin(), program.end(), compares) != 1)
    ThrowFallback(FallbackCode::kMetadataUnavailable, kUnknownType);
  return *std::find_if(program.begin(), program.end(), compares);
}

ExprType GetType(const Instruction& comparison) {
  const auto code = static_cast<size_t>((comparison.p5 & kAffinityMask) - kFirstAffinityCode);
  if (code >= kAffinityCodes.size())
    ThrowFallback(FallbackCode::kMetadataUnavailable, kUnknownType);
  // The name is followed by an encoding, as in NOCASE-8.
  const std::string collation = comparison.p4.substr(0, comparison.p4.rfind('-'));
  if (collation.size() >= kMaxCollationNameBytes || collation.empty() != comparison.p4.empty()) {
    ThrowFallback(FallbackCode::kApplicationCollation,
                  "The query uses a collation that the application defines.");
  }
  return {kAffinityCodes[code], collation};
}

// The type in the comparison with each marker.
std::vector<ExprType> ReadTypes(std::span<const Instruction> program, size_t markers) {
  std::vector<size_t> loads;
  for (size_t i = 0; i < program.size(); ++i) {
    if (program[i].opcode == "String8") loads.push_back(i);
  }
  std::vector<ExprType> types;
  for (size_t number = 0; number < markers; ++number) {
    const std::string marker = Marker(number);
    const auto matches = [&](size_t load) { return program[load].p4 == marker; };
    if (std::count_if(loads.begin(), loads.end(), matches) != 1)
      ThrowFallback(FallbackCode::kMetadataUnavailable, kUnknownType);
    const size_t load = *std::find_if(loads.begin(), loads.end(), matches);
    types.push_back(GetType(ComparisonAfter(program, load)));
  }
  return types;
}

// A COLLATE inside a view acts like a column's collation, so only the text itself can hold one.
bool MayCollate(const std::string& expression) {
  return absl::StrContains(absl::AsciiStrToLower(expression), "collate");
}

}  // namespace

std::vector<Instruction> ExplainBytecode(sqlite3* db, const std::string& sql,
                                         const Arguments& arguments) {
  return RunMetadataQuery("its plan", [&] {
    // If a bound value could change the plan, the first step prepares the statement again.
    Statement row(db, "EXPLAIN " + sql);
    row.Bind(arguments);
    std::vector<Instruction> program;
    while (row.Step()) {
      program.push_back({std::string(row.Text(1)), Operand(row, 2), Operand(row, 3),
                         Operand(row, 4), std::string(row.Text(5)), Operand(row, 6)});
    }
    return program;
  });
}

bool HasOpcode(std::span<const Instruction> program, std::string_view opcode) {
  return std::any_of(program.begin(), program.end(),
                     [&](const Instruction& instruction) { return instruction.opcode == opcode; });
}

std::vector<ExprType> ProbeTypes(sqlite3* db, const std::string& with_prefix,
                                 std::span<const std::string> expressions,
                                 const std::string& from) {
  if (expressions.empty()) return {};
  // Under count(), subqueries are flattened as they are for any aggregate query.
  std::vector<std::string> probes;
  const auto add_probe = [&](const std::string& expression, const char* suffix) {
    probes.push_back(
        absl::StrCat("count((", expression, "\n)='", Marker(probes.size()), "'", suffix, ")"));
  };
  for (const std::string& expression : expressions) {
    add_probe(expression, "");
    if (!MayCollate(expression)) continue;
    // Only an explicit collation on the left outranks both of these.
    add_probe(expression, " COLLATE BINARY");
    add_probe(expression, " COLLATE NOCASE");
  }
  const std::string sql = absl::StrCat(with_prefix, "\nSELECT ", absl::StrJoin(probes, ","),
                                       from.empty() ? "" : " FROM ", from);
  const std::vector<ExprType> probed = ReadTypes(ExplainBytecode(db, sql), probes.size());

  std::vector<ExprType> types;
  auto next = probed.begin();
  for (const std::string& expression : expressions) {
    types.push_back(*next++);
    if (!MayCollate(expression)) continue;
    types.back().explicit_collation = next[0].collation == next[1].collation;
    next += 2;
  }
  return types;
}

std::vector<ExprType> ProbeColumnTypes(sqlite3* db, const std::string& sql, size_t column_count) {
  std::vector<std::string> columns(column_count);
  for (size_t i = 0; i < column_count; ++i) columns[i] = absl::StrCat("c", i);
  return ProbeTypes(db,
                    absl::StrCat("WITH `#query`(", absl::StrJoin(columns, ", "),
                                 ") AS MATERIALIZED (", sql, ") "),
                    columns, "`#query`");
}

}  // namespace hashagg
