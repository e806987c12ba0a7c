// The implementation of hashagg_prepare(), which the preload library shares. It uses hashagg only
// through SQL, and throws nothing.
#pragma once

#include <string_view>

#include "extension/sqlite/api.h"

namespace hashagg {

// The arguments of sqlite3_prepare_v3().
struct PrepareRequest {
  sqlite3* db;
  const char* sql;
  int sql_size;
  unsigned flags;
  sqlite3_stmt** statement;
  const char** tail;
};

struct PrepareResult {
  int code;
  std::string_view original_sql;  // Empty unless the statement was rewritten.
};

// Calls `load_extension` if the connection lacks hashagg. Prepares the statement unchanged if
// hashagg is still unavailable. Requires an ApiScope.
PrepareResult PrepareWithRewrite(const PrepareRequest& request, void (*load_extension)(sqlite3*));

}  // namespace hashagg
