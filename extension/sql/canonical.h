// Structural equality of expressions, by SQLite's rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "extension/sql/tree.h"

namespace hashagg {

// Returns an encoding that is equal for two resolved expressions of one query only if SQLite treats
// them as identical. Aliases are expanded, and columns compare by binding. A subquery or a window
// function equals only itself, and the rowid differs from a column that is its alias. Throws
// FallbackError if nested aliases make the encoding too long.
std::string EncodeCanonical(const Expr& expr);

// Returns the 1-based result column number if SQLite interprets `expr` as an ordinal in GROUP BY or
// ORDER BY. The number may be out of range.
std::optional<int32_t> TryGetOrdinal(const Expr& expr);

}  // namespace hashagg
