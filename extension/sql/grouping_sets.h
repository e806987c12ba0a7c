// Rewrites PostgreSQL's ROLLUP, CUBE, GROUPING SETS and grouping() to SQL that SQLite can run.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "extension/sql/tree.h"

namespace hashagg {

// Returns whether the tokens of `text` resemble that syntax. An application-defined cube() also
// matches, so call this only for text that SQLite fails to prepare.
bool HasGroupingSets(std::string_view text);

// Returns the text of `resolved` with each core that has grouping sets replaced by a UNION ALL of
// one arm (SELECT) per set. The arms of a core have the same FROM and WHERE. Result columns keep
// their names, and parameters become ?N.
//
//   SELECT a, sum(v) FROM t GROUP BY ROLLUP(a)
//   SELECT a AS `a`, sum(v) AS `sum(v)` FROM t GROUP BY a
//     UNION ALL SELECT NULL AS `a`, sum(v) AS `sum(v)` FROM t
//
// `is_aggregate` is called for calls with no OVER clause. `compound_limit` is the host's
// SQLITE_LIMIT_COMPOUND_SELECT. Throws std::invalid_argument for an invalid query, such as one with
// more than 4,096 sets, and FallbackError for a query that cannot be rewritten.
std::string ExpandGroupingSets(const Query& resolved,
                               absl::FunctionRef<bool(const Expr& call)> is_aggregate,
                               int compound_limit);

}  // namespace hashagg
