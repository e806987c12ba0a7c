// Finds the SQLite library that a call would have reached without the preload library.
#pragma once

#include "extension/sqlite/api.h"

namespace hashagg {

struct CallTarget {
  const sqlite3_api_routines* api = nullptr;  // Null if the process has no SQLite.
  bool is_internal = false;                   // The library is calling itself.
};

// `return_address` is that of the interposed function. The routines in the result are the library's
// own, not the interposed ones, and stay valid until the process exits. Thread-safe.
CallTarget FindCallTarget(void* return_address) noexcept;

// Adds hashagg.so, from the directory of the preload library, to `db`. The first failure in the
// process writes a message to standard error. Requires an ApiScope.
void LoadExtension(sqlite3* db) noexcept;

}  // namespace hashagg
