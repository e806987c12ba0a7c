// Reads the definition of a view.
#pragma once

#include <string>

#include "extension/sql/tree.h"

namespace hashagg {

// Returns the query of a CREATE VIEW statement, rewritten if necessary so that as a subquery it has
// the view's column names. Throws FallbackError if those names depend on the underlying tables.
Query ParseViewBody(const std::string& create_sql);

}  // namespace hashagg
