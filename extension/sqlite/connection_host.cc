#include "extension/sqlite/connection_host.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <vector>

#include "core/expressions/scalar_function.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/values.h"

namespace hashagg {
namespace {

constexpr std::chrono::milliseconds kPollInterval(20);

// A progress handler counts the steps of each statement apart, so a poll takes a whole period.
constexpr int kStepsPerPoll = 10'000;

// About that many cheap steps, without a table, a function or recursion for an authorizer to deny.
constexpr std::string_view kBusyWork =
    "WITH n(i) AS (VALUES (0), (0), (0), (0), (0), (0), (0), (0)) "
    "SELECT 1 FROM n a, n b, n c WHERE a.i + b.i + c.i + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 "
    "+ 0 + 0 + 0";

// No SQL does these, so the statement only hands the value over.
bool IsNumericReading(std::string_view function) {
  return function == kToSummand || function == kNumericAffinity;
}

// Returns an expression with a kArgumentMarker for each argument.
std::string GetExpression(const std::string& function, size_t argument_count) {
  if (function.contains(kArgumentMarker)) return function;
  std::string argument(1, kArgumentMarker);
  if (IsNumericReading(function)) return argument;
  if (function == kToCondition) return "NOT NOT " + argument;
  if (function == kToJsonKey) return absl::StrCat("json_quote(CAST(", argument, " AS TEXT))");
  // Only numbers are deferred.
  if (function == kTextAffinity || function == kToTextOrInteger)
    return absl::StrCat("CAST(", argument, " AS TEXT)");
  if (function.starts_with("cast "))
    return absl::StrCat("CAST(", argument, " AS ", function.substr(5), ")");
  if (!absl::ascii_isalpha(function.front()))
    return absl::StrCat(argument_count == 2 ? argument : "", " ", function, " ", argument);
  return absl::StrCat(function == kCaseSensitiveLike ? "like" : function, "(",
                      absl::StrJoin(std::vector(argument_count, argument), ", "), ")");
}

// One run of a statement covers many calls. That spares a reset for each, and keeps what a function
// caches about a constant argument, such as a compiled pattern. Only a few sizes are prepared.
constexpr size_t kSmallRowCount = 16;
constexpr size_t kLargeRowCount = 256;
// A step costs as much as a simple function, so a large batch makes several calls in each row.
constexpr size_t kCallsPerWideRow = 8;
constexpr size_t kMinWideCallCount = 1024;

size_t GetCallsPerRow(size_t call_count) {
  return call_count > kLargeRowCount ? kCallsPerWideRow : 1;
}

// `result` as a `function` for which IsNumericReading() reads it.
Value ReadAsNumber(sqlite3_value* result, std::string_view function, Arena& arena) {
  // The result is converted in place. A copy has no connection, which crashes SQLite 3.53.4 here.
  sqlite3_value_numeric_type(result);
  const Value value = ViewValue(result);
  if (function == kNumericAffinity || !value.is(kStrings)) return arena.CopyValue(value);
  return Value::Real(sqlite3_value_double(result));
}

}  // namespace

ConnectionHost::ConnectionHost(sqlite3* db) : db_(db), next_poll_(Clock::now() + kPollInterval) {}

void ConnectionHost::EvaluateDeferred(std::string_view function, std::span<const Vector> arguments,
                                      std::span<Value> results, Arena& arena) {
  std::vector<size_t> rows;
  for (size_t row = 0; row < results.size(); ++row) {
    if (results[row].type == kDeferred) rows.push_back(row);
  }
  if (rows.empty()) return;
  std::vector<bool> is_varying;
  std::vector<Value> constants;
  std::vector<Vector> columns;
  for (const Vector& argument : arguments) {
    const Value& first = argument[rows[0]];
    is_varying.push_back(std::ranges::any_of(rows, [&](size_t row) {
      const Value& value = argument[row];
      return value.bits != first.bits || value.size != first.size || value.type != first.type;
    }));
    is_varying.back() ? columns.push_back(argument) : constants.push_back(first);
  }
  const auto get_call_limit = [&](int limit) {
    return static_cast<size_t>(sqlite3_limit(db_, limit, -1)) / arguments.size();
  };
  const size_t max_call_count = std::max<size_t>(get_call_limit(SQLITE_LIMIT_VARIABLE_NUMBER), 1);

  // The size of `selected_rows` is a multiple of the statement's calls per row.
  const auto evaluate = [&](std::span<const size_t> selected_rows, size_t calls_per_run) {
    Statement& statement = GetStatement(function, is_varying, calls_per_run);
    const absl::Cleanup release = [&] {
      statement.Reset();
      sqlite3_clear_bindings(statement.get());
    };
    for (size_t i = 0; i < constants.size(); ++i)
      statement.BindView(static_cast<int>(i) + 1, constants[i]);
    const size_t calls_per_row = GetCallsPerRow(calls_per_run);
    const bool is_numeric_reading = IsNumericReading(function);
    while (!selected_rows.empty()) {
      const auto run = selected_rows.first(std::min(calls_per_run, selected_rows.size()));
      selected_rows = selected_rows.subspan(run.size());
      statement.Reset();
      auto parameter = static_cast<int>(constants.size());
      for (const size_t row : run) {
        for (const Vector& column : columns) statement.BindView(++parameter, column[row]);
      }
      // SQLite evaluates one row per step, so it never reaches the rows beyond a short run.
      for (size_t first = 0; first < run.size(); first += calls_per_row) {
        if (!statement.Step()) throw SqlError("the statement was ignored", SQLITE_AUTH);
        for (size_t i = 0; i < calls_per_row; ++i) {
          sqlite3_value* result = sqlite3_column_value(statement.get(), static_cast<int>(i));
          results[run[first + i]] = is_numeric_reading ? ReadAsNumber(result, function, arena)
                                                       : arena.CopyValue(ViewValue(result));
        }
      }
    }
  };

  std::span<const size_t> remaining = rows;
  if (!columns.empty() && rows.size() >= kMinWideCallCount &&
      max_call_count >= kLargeRowCount * kCallsPerWideRow &&
      get_call_limit(SQLITE_LIMIT_COLUMN) >= kCallsPerWideRow) {
    const size_t wide_count = rows.size() - rows.size() % kCallsPerWideRow;
    evaluate(remaining.first(wide_count), kLargeRowCount * kCallsPerWideRow);
    remaining = remaining.subspan(wide_count);
  }
  if (columns.empty() || remaining.size() <= 2) return evaluate(remaining, 1);
  const bool is_large = remaining.size() > kLargeRowCount / 4;
  evaluate(remaining, std::min(is_large ? kLargeRowCount : kSmallRowCount, max_call_count));
}

void ConnectionHost::CheckInterrupt() {
  if (Clock::now() < next_poll_) return;
  if (!busy_work_) busy_work_.emplace(db_, kBusyWork);
  // The counter must keep running, because the handler's period is measured on it.
  const auto steps = [&]() -> unsigned {
    return sqlite3_stmt_status(busy_work_->get(), SQLITE_STMTSTATUS_VM_STEP, 0);
  };
  for (const unsigned start = steps(); steps() - start < kStepsPerPoll;) {
    const absl::Cleanup reset = [&] { busy_work_->Reset(); };
    busy_work_->Step();
  }
  next_poll_ = Clock::now() + kPollInterval;
}

Statement& ConnectionHost::GetStatement(std::string_view function,
                                        const std::vector<bool>& is_varying, size_t call_count) {
  const std::tuple key(std::string(function), is_varying, call_count);
  const auto found = functions_.find(key);
  if (found != functions_.end()) return found->second;

  const std::string expression = GetExpression(std::string(function), is_varying.size());
  std::vector<std::string> calls(GetCallsPerRow(call_count));
  size_t column_count = 0;
  for (std::string& call : calls) {
    size_t argument = 0;
    size_t constant_count = 0;
    for (const char c : expression) {
      if (c != kArgumentMarker) {
        call += c;
      } else if (is_varying[argument++]) {
        absl::StrAppend(&call, "column", ++column_count);
      } else {
        absl::StrAppend(&call, "?", ++constant_count);
      }
    }
  }
  std::string sql = "SELECT " + absl::StrJoin(calls, ", ");
  if (column_count > 0) {
    const std::string row =
        absl::StrCat("(", absl::StrJoin(std::vector<std::string>(column_count, "?"), ","), ")");
    absl::StrAppend(&sql, " FROM (VALUES ",
                    absl::StrJoin(std::vector(call_count / calls.size(), row), ","), ")");
  }
  return functions_.try_emplace(key, db_, sql).first->second;
}

}  // namespace hashagg
