#pragma once

#include "extension/runtime/connection_state.h"
#include "extension/sqlite/error.h"

namespace hashagg {

// Registers an SQL function whose user data is a handle of `state`. A database file's views and
// triggers cannot call it. `callback` is a result of Library::Bind(). Throws SqlError.
inline void RegisterStateFunction(const StateHandle& state, const char* name, int argument_count,
                                  void (*callback)(sqlite3_context*, int, sqlite3_value**)) {
  if (sqlite3_create_function_v2(state->db, name, argument_count, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                 CreateHandle(state), callback, nullptr, nullptr,
                                 DeleteHandle) != SQLITE_OK) {
    throw SqlError::From(state->db);
  }
}

}  // namespace hashagg
