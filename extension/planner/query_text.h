// From the user's text to a resolved syntax tree.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "extension/planner/context.h"
#include "extension/sql/tree.h"

namespace hashagg {

// The user's query as SQLite itself runs it.
struct NativeQuery {
  std::string sql;  // Without a final semicolon, and with any grouping sets written out.
  std::vector<std::string> column_names;
  std::vector<std::string> declared_types;  // Empty for a column that has none.
  // As the user wrote them. Empty for `?`, and for a number that the query skips.
  std::vector<std::string> parameter_names;
};

// Throws SqlError, with SQLite's own message if the query is invalid, unless `sql` is one query
// that only reads.
NativeQuery PrepareNative(Context& context, const std::string& sql);

// Parses and resolves `sql`, with its views written out if SQLite compiles that alike. Throws
// FallbackError.
std::unique_ptr<Query> ResolveQuery(Context& context, const std::string& sql);

}  // namespace hashagg
