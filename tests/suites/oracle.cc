#include "tests/suites/oracle.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

namespace hashagg::test {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

Statement Prepare(sqlite3* db, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(db, sql.c_str(), -1, &statement, nullptr);
  return {statement, sqlite3_finalize};
}

// The storage class, then the value. Text is read as stored, since converting it can lose bytes.
std::string FormatValue(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return "null";
  if (type == SQLITE_INTEGER) return absl::StrCat("int:", sqlite3_column_int64(statement, column));
  if (type == SQLITE_FLOAT) {
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end(), sqlite3_column_double(statement, column));
    return absl::StrCat("real:", digits.data());
  }
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement, column));
  const absl::string_view bytes(data, sqlite3_column_bytes(statement, column));
  return absl::StrCat(type == SQLITE_TEXT ? "text:'" : "blob:'", absl::CEscape(bytes), "'");
}

std::string StripDuplicateSuffix(const std::string& name) {
  const size_t colon = name.find_last_not_of("0123456789");
  const bool numbered = colon != std::string::npos && name[colon] == ':' && colon + 1 < name.size();
  return numbered ? StripDuplicateSuffix(name.substr(0, colon)) : name;
}

std::string FormatRow(const StatementResult& result, size_t index) {
  constexpr size_t kMaxRowLength = 300;
  return index < result.rows.size() ? result.rows[index].substr(0, kMaxRowLength) : "no row";
}

}  // namespace

ResultCursor::ResultCursor(sqlite3* db, const std::string& sql,
                           const std::vector<std::string>& arguments)
    : db_(db), statement_(Prepare(db, sql)) {
  if (!statement_) {
    result_.error = sqlite3_errmsg(db);
    is_finished_ = true;
    return;
  }
  int index = 0;
  for (const std::string& argument : arguments) {
    const Statement value = Prepare(db, "SELECT " + argument);
    sqlite3_step(value.get());
    sqlite3_bind_value(statement_.get(), ++index, sqlite3_column_value(value.get(), 0));
  }
  for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
    result_.names.push_back(StripDuplicateSuffix(sqlite3_column_name(statement_.get(), i)));
  }
}

bool ResultCursor::Fetch(size_t row_count) {
  for (; row_count > 0 && !is_finished_; --row_count) {
    const int code = sqlite3_step(statement_.get());
    if (code != SQLITE_ROW) {
      if (code != SQLITE_DONE) result_.error = sqlite3_errmsg(db_);
      // After SQLITE_BUSY, the statement stays active until it is reset.
      sqlite3_reset(statement_.get());
      is_finished_ = true;
      break;
    }
    std::string& row = result_.rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
      absl::StrAppend(&row, i ? " " : "", FormatValue(statement_.get(), i));
    }
  }
  return !is_finished_;
}

bool ResultCursor::Reset() {
  if (!statement_) return false;
  sqlite3_reset(statement_.get());
  result_ = {.names = result_.names};
  is_finished_ = false;
  return true;
}

StatementResult RunStatement(sqlite3* db, const std::string& sql,
                             const std::vector<std::string>& arguments) {
  ResultCursor cursor(db, sql, arguments);
  cursor.Fetch();
  return cursor.result();
}

std::string FindDifference(const StatementResult& native, const StatementResult& hashed) {
  const auto sides = [](const std::string& what, const std::string& left,
                        const std::string& right) {
    return absl::StrCat(what, ": native [", left, "], hashagg [", right, "]");
  };
  if (!native.error.empty() && absl::StrContains(hashed.error, native.error)) return "";
  if (native.error != hashed.error) return sides("error", native.error, hashed.error);
  if (native.rows != hashed.rows) {
    const size_t row = std::ranges::mismatch(native.rows, hashed.rows).in1 - native.rows.begin();
    return sides(absl::StrCat("row ", row + 1), FormatRow(native, row), FormatRow(hashed, row));
  }
  if (native.names == hashed.names) return "";
  return sides("names", absl::StrJoin(native.names, ", "), absl::StrJoin(hashed.names, ", "));
}

bool NativeSorts(sqlite3* db, const std::string& sql) {
  return std::ranges::any_of(
      RunStatement(db, "EXPLAIN QUERY PLAN " + sql).rows, [](const auto& step) {
        // Plans are text in the database's encoding, which for UTF-16 pads each letter.
        const std::string text = absl::StrReplaceAll(step, {{"\\000", ""}});
        return absl::StrContains(text, "B-TREE FOR") &&
               (absl::StrContains(text, "GROUP BY") || absl::StrContains(text, "DISTINCT"));
      });
}

bool SortsOutermostGroupBy(sqlite3* db, const std::string& sql) {
  const Statement plan = Prepare(db, "EXPLAIN QUERY PLAN " + sql);
  while (sqlite3_step(plan.get()) == SQLITE_ROW) {
    const bool is_outermost = sqlite3_column_int(plan.get(), 1) == 0;
    const std::string_view detail =
        reinterpret_cast<const char*>(sqlite3_column_text(plan.get(), 3));
    if (is_outermost && detail == "USE TEMP B-TREE FOR GROUP BY") return true;
  }
  return false;
}

LastRun ReadLastRun(sqlite3* db) {
  const Statement groupings = Prepare(
      db, "SELECT path = 'native', path = 'direct', spilled_bytes, reason FROM hashagg_last_run");
  if (sqlite3_step(groupings.get()) != SQLITE_ROW) return {.native_reason = "No grouping ran."};
  LastRun run{.hashed = true, .direct = true};
  do {
    if (sqlite3_column_int(groupings.get(), 0) != 0) {
      const auto* reason = reinterpret_cast<const char*>(sqlite3_column_text(groupings.get(), 3));
      run.native_reason = reason != nullptr ? reason : "";
      run.hashed = false;
    }
    run.direct &= sqlite3_column_int(groupings.get(), 1) != 0;
    run.spilled |= sqlite3_column_int64(groupings.get(), 2) > 0;
  } while (sqlite3_step(groupings.get()) == SQLITE_ROW);
  return run;
}

std::string Quote(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

}  // namespace hashagg::test
