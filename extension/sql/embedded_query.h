#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hashagg {

// Returns a query that has the sources and expressions of `statement`, if that is a valid
// query, INSERT, UPDATE, DELETE or CREATE TABLE ... AS. RETURNING and ON CONFLICT are left out.
//
//   UPDATE t SET a = u.b + 1 FROM u WHERE t.k = u.k
//   SELECT 1, u.b + 1 FROM t, u WHERE t.k = u.k
std::optional<std::string> ExtractQuery(std::string_view statement);

}  // namespace hashagg
