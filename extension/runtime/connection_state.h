// All that hashagg keeps between a connection's statements. None of it is a result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/common/fallback.h"
#include "extension/runtime/plan_cache.h"
#include "extension/snapshot/snapshot.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/collations.h"
#include "extension/sqlite/library.h"

namespace hashagg {

class Feed;
struct ResultSchema;

// What hashagg_config() has set.
struct Settings {
  std::optional<int> thread_count;
  std::optional<size_t> memory_limit;
  bool direct_scan = true;
  int64_t min_rows = 10'000;
  bool log = false;
};

// The table that serves one rewritten query whose columns follow the schema.
struct StarTable {
  std::string name;
  std::string columns;  // Their definitions.
};

enum class Path { kDirect, kFeed, kNative };
const char* GetPathName(Path path);

// A row of hashagg_last_run or hashagg_explain.
struct Report {
  Path path = Path::kNative;
  std::optional<FallbackCode> code;  // Empty on the direct path.
  std::string reason;
  size_t row_count = 0;
  size_t group_count = 0;
  int thread_count = 1;
  size_t peak_bytes = 0;
  size_t spilled_bytes = 0;
  double ms = 0;
};

inline Report MakeReport(Path path, const FallbackReason& reason) {
  return {path, reason.code, reason.message};
}

// Guarded by the connection's own mutex.
struct ConnectionState : std::enable_shared_from_this<ConnectionState> {
  explicit ConnectionState(sqlite3* connection) : db(connection) {}

  // The settings, or their defaults.
  int thread_count() const;
  size_t memory_limit() const;

  sqlite3* const db;
  const sqlite3_api_routines* const api = sqlite3_api;
  const std::shared_ptr<Library> library = Library::GetCurrent();
  Collations collations{db};
  Settings settings;
  PlanCache plan_cache{db};
  WalHeaders wal_headers;
  std::vector<Report> last_run;
  // The name of the inner table for each list of columns. None is ever dropped, since on some
  // hosts that aborts the connection's running statements.
  std::map<std::string, std::string> group_tables;
  // The columns that each hashagg table's query last had, for when its source is gone.
  std::map<std::string, std::shared_ptr<const ResultSchema>> result_schemas;
  std::map<std::string, StarTable> star_tables;  // By the query's SQL.
  // Where the rows of the innermost running feed go.
  Feed* feed = nullptr;
  // How many queries are running inside one another.
  int depth = 0;
  // Set from when they nest too deeply until all have ended, so that none tries a slower path.
  bool is_nested_too_deeply = false;
  // The aggregates that hashagg registered, and that the application has not replaced.
  std::shared_ptr<std::set<std::string>> own_aggregates = std::make_shared<std::set<std::string>>();
};

// Each module and function that is registered holds a reference to the state, as its user data.
using StateHandle = std::shared_ptr<ConnectionState>;
inline void* CreateHandle(const StateHandle& state) { return new StateHandle(state); }
inline void DeleteHandle(void* handle) { delete static_cast<StateHandle*>(handle); }
inline ConnectionState& GetState(void* handle) { return **static_cast<StateHandle*>(handle); }

}  // namespace hashagg
