#include "extension/api/rewrite_tables.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "extension/runtime/module.h"
#include "extension/runtime/query_run.h"
#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sqlite/arguments.h"

namespace hashagg {
namespace {

// Also the type of the pointer that it returns.
constexpr char kArgumentsFunction[] = "hashagg_arguments";
// The subtype of every value from sqlite3_bind_pointer().
constexpr unsigned kPointerSubtype = 'p';

// Declaring a table takes time quadratic in its columns, so most queries use a narrow one.
constexpr char kNarrowTable[] = "hashagg_rows";
constexpr char kWideTable[] = "hashagg_wide_rows";
constexpr size_t kNarrowColumnCount = 32;

// A table cannot be removed, since the application may keep the SQL that names it.
constexpr size_t kMaxStarTableCount = 1000;

struct PackedArguments {
  Arguments values;
  const sqlite3_api_routines* api = sqlite3_api;  // For freeing the values.
};

// Returns null unless `value` is a result of PackArguments().
const Arguments* GetPackedArguments(sqlite3_value* value) {
  void* const packed = sqlite3_value_pointer(value, kArgumentsFunction);
  return packed != nullptr ? &static_cast<PackedArguments*>(packed)->values : nullptr;
}

void DeletePackedArguments(void* packed) {
  const ApiScope scope(static_cast<PackedArguments*>(packed)->api);
  delete static_cast<PackedArguments*>(packed);
}

// An argument that is itself a result of this function contributes all of its values.
void PackArguments(sqlite3_context* result, int count, sqlite3_value** values) {
  TranslateExceptions(result, [&] {
    auto packed = std::make_unique<PackedArguments>();
    for (sqlite3_value* value : std::span(values, count)) {
      if (const Arguments* nested = GetPackedArguments(value)) {
        for (const OwnedValue& each : *nested) packed->values.push_back(CopyHostValue(each.get()));
      } else if (sqlite3_value_subtype(value) == kPointerSubtype) {
        throw SqlError("hashagg: a rewritten query cannot take sqlite3_bind_pointer() values");
      } else {
        packed->values.push_back(CopyHostValue(value));
      }
    }
    sqlite3_result_pointer(result, packed.release(), kArgumentsFunction, DeletePackedArguments);
  });
}

// Nests the calls, so that none has more arguments than SQLite allows.
std::string PrintArguments(sqlite3* db, const std::string& sql,
                           std::span<const std::string> parameters) {
  const int max_count = std::max(2, sqlite3_limit(db, SQLITE_LIMIT_FUNCTION_ARG, -1));
  std::vector<std::string> arguments = {QuoteText(sql)};
  arguments.append_range(parameters);
  do {
    std::vector<std::string> calls;
    for (const auto chunk : arguments | std::views::chunk(max_count)) {
      calls.push_back(absl::StrCat(kArgumentsFunction, "(",
                                   absl::StrJoin(chunk.begin(), chunk.end(), ", "), ")"));
    }
    arguments = std::move(calls);
  } while (arguments.size() > 1);
  return arguments[0];
}

std::string PrintStarColumns(const NativeQuery& native) {
  std::vector<std::string> columns = DeduplicateNames(native.column_names);
  for (auto&& [column, type] : std::views::zip(columns, native.declared_types))
    column = absl::StrCat(QuoteName(column), type.empty() ? "" : " " + QuoteName(type));
  return absl::StrJoin(columns, ", ");
}

class RowsTable {
 public:
  class Cursor;

  explicit RowsTable(const TableArguments& arguments) : state_(arguments.state) {
    const std::string_view name = arguments.words[0];
    for (const auto& [sql, table] : state_.star_tables) {
      if (table.name == name) star_columns_ = table.columns;
    }
    const size_t column_count = name == kWideTable
                                    ? sqlite3_limit(state_.db, SQLITE_LIMIT_COLUMN, -1) - 1
                                    : kNarrowColumnCount;
    DeclareColumns(state_.db,
                   absl::StrCat(PrintArgumentDefinition("`#arguments`"), ", ",
                                star_columns_ ? *star_columns_ : PrintColumnList(column_count)));
  }

  int BestIndex(sqlite3_index_info& info) const {
    std::vector<int> given;
    if (!ClaimArguments(info, 0, 1, given) || given.empty()) return SQLITE_CONSTRAINT;
    // The statement will have begun to read the database by the time that xFilter is called.
    state_.wal_headers.Record(state_.db);
    return SQLITE_OK;
  }

  static void Register(ConnectionState& state, const std::string& name);

 private:
  ConnectionState& state_;
  std::optional<std::string> star_columns_;  // As declared, if this is the table of one query.
};

// Returns the name of the table for `sql`. Registering a module again makes SQLite declare its
// table anew for later statements.
std::string RegisterStarTable(ConnectionState& state, const std::string& sql,
                              const std::string& columns) {
  const StarTable unregistered{absl::StrCat("hashagg_star_", state.star_tables.size() + 1)};
  StarTable& table = state.star_tables.try_emplace(sql, unregistered).first->second;
  if (table.columns != columns) {
    std::string registered_columns = columns;
    RowsTable::Register(state, table.name);
    table.columns = std::move(registered_columns);
  }
  return table.name;
}

class RowsTable::Cursor {
 public:
  explicit Cursor(RowsTable& table) : table_(table) {}

  void Filter(int /*plan*/, const char* /*plan_text*/, std::span<sqlite3_value*> values) {
    const Arguments* packed = GetPackedArguments(values[0]);
    if (packed == nullptr || packed->empty() ||
        sqlite3_value_type((*packed)[0].get()) != SQLITE_TEXT)
      throw SqlError("hashagg: this table is only for the result of hashagg_rewrite()");
    const std::vector<sqlite3_value*> arguments = ViewValues(*packed);
    const std::string sql(GetText(arguments[0]));
    ConnectionState& state = table_.state_;
    run_ = nullptr;
    run_ = std::make_unique<QueryRun>(state, sql, CopyAll(std::span(arguments).subspan(1)),
                                      Caller::kTable);
    if (table_.star_columns_ && state.star_tables.contains(sql)) {
      const std::string columns = PrintStarColumns(run_->native());
      if (columns != *table_.star_columns_) {
        run_ = nullptr;
        RegisterStarTable(state, sql, columns);
        throw SqlError("database schema has changed", SQLITE_SCHEMA);
      }
    }
    Next();
  }

  void Next() {
    at_end_ = !run_->Next();
    ++rowid_;
  }
  bool at_end() const { return at_end_; }
  int64_t rowid() const { return rowid_; }

  void Column(sqlite3_context* result, int column) const {
    if (column > 0 && column <= run_->column_count()) run_->SetColumnResult(result, column - 1);
  }

 private:
  RowsTable& table_;
  std::unique_ptr<QueryRun> run_;
  bool at_end_ = true;
  int64_t rowid_ = 0;
};

void RowsTable::Register(ConnectionState& state, const std::string& name) {
  Module<RowsTable>::Register(state, name, Module<RowsTable>::kEponymous);
}

}  // namespace

void RegisterRewriteTables(const StateHandle& state) {
  RowsTable::Register(*state, kNarrowTable);
  RowsTable::Register(*state, kWideTable);
  if (sqlite3_create_function(
          state->db, kArgumentsFunction, -1, SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_SUBTYPE,
          nullptr, state->library->Bind<PackArguments>(), nullptr, nullptr) != SQLITE_OK) {
    throw SqlError::From(state->db);
  }
}

std::string PrintColumnList(size_t column_count) {
  std::string list = "c1";
  for (size_t number = 2; number <= column_count; ++number) absl::StrAppend(&list, ", c", number);
  return list;
}

std::string PrintRowsQuery(sqlite3* db, const std::string& sql, size_t column_count,
                           std::span<const std::string> parameters) {
  return absl::StrCat("SELECT ", PrintColumnList(column_count), " FROM main.",
                      column_count <= kNarrowColumnCount ? kNarrowTable : kWideTable, "(",
                      PrintArguments(db, sql, parameters), ")");
}

std::optional<std::string> PrintStarQuery(ConnectionState& state, const std::string& sql,
                                          const NativeQuery& native,
                                          std::span<const std::string> parameters) {
  if (state.star_tables.size() >= kMaxStarTableCount && !state.star_tables.contains(sql))
    return std::nullopt;
  return absl::StrCat("SELECT * FROM main.",
                      RegisterStarTable(state, sql, PrintStarColumns(native)), "(",
                      PrintArguments(state.db, sql, parameters), ")");
}

}  // namespace hashagg
