#include "extension/api/sql_call.h"

#include <absl/strings/str_cat.h>

#include "extension/api/result_schema.h"
#include "extension/runtime/module.h"

namespace hashagg {
namespace {

// Any other plan is the count of arguments that may be NULL.
constexpr int kHasGap = -1;

}  // namespace

std::string PrintCallColumnDefinitions() {
  std::string columns = PrintArgumentDefinition("sql");
  for (int i = 1; i < kCallColumns; ++i)
    absl::StrAppend(&columns, ", ", PrintArgumentDefinition(absl::StrCat("arg", i)));
  return columns;
}

int PlanCall(ConnectionState& state, sqlite3_index_info& info, int first_column) {
  std::vector<int> given;
  if (!ClaimArguments(info, first_column, kCallColumns, given)) return SQLITE_CONSTRAINT;
  const bool complete = !given.empty() && given.back() + 1 == static_cast<int>(given.size());
  info.idxNum = complete ? CountNullable(info, static_cast<int>(given.size())) : kHasGap;
  info.estimatedCost = complete ? 1e6 : 1e18;
  // The statement will have begun to read the main database by the time that xFilter is called.
  state.wal_headers.Record(state.db);
  return SQLITE_OK;
}

SqlCall::SqlCall(const char* function, int plan, std::span<sqlite3_value*> values) {
  if (plan == kHasGap || sqlite3_value_type(values[0]) != SQLITE_TEXT) {
    throw SqlError(absl::StrCat(
        function, "() takes the text of a query, then a value for each of its parameters"));
  }
  if (values.size() > 1 + kMaxArguments) {
    throw SqlError(
        absl::StrCat(function, "() takes at most ", kMaxArguments, " arguments after the query"));
  }
  RequireNotNull(values, plan);
  sql = ViewValue(values[0]).bytes();
  arguments = CopyAll(values.subspan(1));
}

std::unique_ptr<QueryRun> SqlCall::Start(ConnectionState& state) const {
  auto run =
      std::make_unique<QueryRun>(state, sql, CopyAll(ViewValues(arguments)), Caller::kFunction);
  const std::vector<ResultSchema::Parameter> parameters = ListParameters(run->native());
  RequireArguments(parameters, arguments);
  if (arguments.size() > parameters.size()) {
    throw SqlError(absl::StrCat("hashagg: too many arguments: the query has ", parameters.size(),
                                " parameters, and got ", arguments.size(), " values"));
  }
  return run;
}

void SqlCall::SetColumnResult(sqlite3_context* result, int column) const {
  if (column == 0) {
    SetResult(result, Value::Text(sql));
  } else if (static_cast<size_t>(column) <= arguments.size()) {
    sqlite3_result_value(result, arguments[column - 1].get());
  }
}

}  // namespace hashagg
