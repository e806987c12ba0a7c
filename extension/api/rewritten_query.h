// The text that hashagg_rewrite() returns. For `SELECT k, count(*) FROM t WHERE v > ? GROUP BY k`:
//
//   WITH `#columns`(c1, c2) AS (SELECT k, count(*) FROM t WHERE v > NULL GROUP BY k)
//   SELECT c1 AS `k`, c2 AS `count(*)`
//   FROM (SELECT * FROM `#columns` LIMIT 0 OFFSET 0) WHERE 0
//   UNION ALL SELECT c1, c2 FROM main.hashagg_rows(hashagg_arguments('SELECT k, ...', ?))
//
// The first arm never runs. SQLite takes a compound's column metadata from it, so declared types
// and origins are the query's own, also after a schema change. Its OFFSET prevents flattening,
// after which older hosts would materialize the query's subqueries before testing the WHERE.
//
// That form has a fixed number of columns. If `*` makes the number depend on the schema, the text
// is `SELECT * FROM main.hashagg_star_1(hashagg_arguments(...))` instead.
#pragma once

#include <optional>
#include <string>

#include "extension/planner/query_text.h"
#include "extension/runtime/connection_state.h"

namespace hashagg {

// For a query that needs the second form and cannot have it, as when its column names repeat.
enum class RewritePolicy {
  kIfSchemaProof,  // It is not rewritten.
  kAlways,         // It gets the first form, which fails to prepare once the number changes.
};

// Returns SQL that runs `sql` through hashagg, having prepared it and compared its columns with
// those of `native`. Returns nothing if no form is equivalent on this connection. Throws
// FallbackError, or SqlError if that is fatal.
std::optional<std::string> PrintRewrittenQuery(ConnectionState& state, const std::string& sql,
                                               const NativeQuery& native, RewritePolicy policy);

}  // namespace hashagg
