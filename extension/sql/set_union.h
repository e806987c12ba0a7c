// Joins the arms of a core with grouping sets into one query.
#pragma once

#include <string>

#include "extension/sql/grouped_core.h"
#include "extension/sql/set_arms.h"

namespace hashagg {

struct UnionOptions {
  int compound_limit = 0;     // Maximum arms per compound. Zero means no limit.
  std::string unused_prefix;  // Not a prefix of any name in the query.
};

// Returns the SQL that replaces the core, and the ORDER BY of its select if it is the only core. It
// is a plain UNION ALL where possible, and otherwise an outer SELECT over the UNION ALL.
std::string PrintUnion(const Query& query, const GroupedCore& grouped, const UnionOptions& options,
                       const PrinterFactory& make_printer);

}  // namespace hashagg
