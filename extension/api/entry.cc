// The extension's entry point.
#include <absl/strings/str_cat.h>

#include <optional>

#include "core/common/platform/system.h"
#include "extension/api/config.h"
#include "extension/api/rewrite.h"
#include "extension/api/rewrite_tables.h"
#include "extension/api/signature.h"
#include "extension/api/statistics.h"
#include "extension/api/tables.h"
#include "extension/runtime/connection_state.h"
#include "extension/runtime/feed.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/functions.h"

#ifdef HASHAGG_STATIC
#include "extension/bindings/c/linked_routines.h"
#endif

namespace hashagg {
namespace {

constexpr int kOldestHost = 3037000;
constexpr char kVersionFunction[] = "hashagg_version";

void Version(sqlite3_context* context, int /*count*/, sqlite3_value** /*values*/) {
  sqlite3_result_text(context, HASHAGG_VERSION, -1, SQLITE_STATIC);
}

// Nothing, if an authorizer hides them.
std::optional<Functions> ListExistingFunctions(sqlite3* db) {
  try {
    return Functions(db);
  } catch (const FallbackError&) {
    return std::nullopt;
  }
}

void Register(sqlite3* db) {
  if (sqlite3_libversion_number() < kOldestHost) {
    throw SqlError(
        absl::StrCat("hashagg needs SQLite 3.37 or later, and this is ", sqlite3_libversion()));
  }
  // The version is registered last, so it shows that an earlier load was complete.
  const std::optional<Functions> existing = ListExistingFunctions(db);
  if (existing && existing->Find(kVersionFunction, 0).exists) return;

  // A load that fails half way must leave no callback that points into unmapped code.
  KeepLibraryLoaded();
  const auto state = std::make_shared<ConnectionState>(db);
  state->settings = ReadEnvironmentSettings();
  RegisterFeed(state);
  RegisterConfig(state);
  RegisterSignature(state);
  RegisterRewrite(state);
  RegisterRewriteTables(state);
  RegisterHashaggTable(*state);
  RegisterQueryTable(*state);
  RegisterReportTables(*state);
  if (existing) RegisterStatistics(db, *existing, state->own_aggregates);
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
  if (sqlite3_create_function(db, kVersionFunction, 0, kFlags, nullptr,
                              state->library->Bind<Version>(), nullptr, nullptr) != SQLITE_OK) {
    throw SqlError::From(db);
  }
}

}  // namespace
}  // namespace hashagg

extern "C" [[gnu::visibility("default")]] int sqlite3_hashagg_init(
    sqlite3* db, char** message, const sqlite3_api_routines* api) {
#ifdef HASHAGG_STATIC
  if (api == nullptr) api = &hashagg::LinkedRoutines();
#endif
  const hashagg::ApiScope scope(api);
  using hashagg::sqlite3_api;
  char* failure = nullptr;
  const int code = hashagg::TranslateExceptions(&failure, [&] { hashagg::Register(db); });
  if (message != nullptr) {
    *message = failure;
  } else {
    sqlite3_free(failure);
  }
  return code;
}
