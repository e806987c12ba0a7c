// The host's C API. Each sqlite3_* name is a macro that calls through `sqlite3_api`.
#pragma once

#include <sqlite3ext.h>

#include <utility>

namespace hashagg {

// The routine table of the SQLite library that called hashagg on this thread. A process may hold
// several libraries, such as node:sqlite and better-sqlite3, which share one copy of hashagg.
inline constinit thread_local const sqlite3_api_routines* sqlite3_api = nullptr;

// Selects `api` until the end of the scope. Every callback from SQLite starts with one.
class ApiScope {
 public:
  explicit ApiScope(const sqlite3_api_routines* api) : previous_(std::exchange(sqlite3_api, api)) {}
  ApiScope(const ApiScope&) = delete;
  ApiScope& operator=(const ApiScope&) = delete;
  ~ApiScope() { sqlite3_api = previous_; }

 private:
  const sqlite3_api_routines* previous_;
};

// The newest SQLite version whose private structs (Wal and CollSeq) are known to have the layout
// that wal_index.cc and collations.cc read. Compare with a newer version's source before raising
// it.
inline constexpr int kNewestKnownLayout = 3'054'999;

}  // namespace hashagg
