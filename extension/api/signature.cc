#include "extension/api/signature.h"

#include <memory>
#include <string>

#include "extension/api/state_function.h"
#include "extension/planner/query_text.h"
#include "extension/runtime/json_text.h"
#include "extension/runtime/run_context.h"
#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

// An empty name becomes `empty_name`.
void AppendNames(const std::vector<std::string>& names, const Value& empty_name,
                 std::string& json) {
  json += '[';
  for (const std::string& name : names) {
    if (&name != names.data()) json += ',';
    AppendJson(name.empty() ? empty_name : Value::Text(name), json);
  }
  json += ']';
}

std::string PrintSignature(ConnectionState& state, const std::string& sql) {
  RunContext context(state, {});
  const NativeQuery query = PrepareNative(context, sql);
  std::string json = R"({"columns":)";
  AppendNames(query.column_names, Value::Text(""), json);
  json += R"(,"parameters":)";
  AppendNames(query.parameter_names, Value::Null(), json);
  return json + '}';
}

void Signature(sqlite3_context* result, int /*count*/, sqlite3_value** values) {
  TranslateExceptions(result, [&] {
    const Value sql = ViewValue(values[0]);
    if (sql.type != kText) throw SqlError("hashagg_signature() takes the text of a query");
    const std::string json =
        PrintSignature(GetState(sqlite3_user_data(result)), std::string(sql.bytes()));
    // A blob passes unchanged through whatever a driver does to text.
    sqlite3_result_blob64(result, json.data(), json.size(), SQLITE_TRANSIENT);
  });
}

}  // namespace

void RegisterSignature(const StateHandle& state) {
  RegisterStateFunction(state, "hashagg_signature", 1, state->library->Bind<Signature>());
}

}  // namespace hashagg
