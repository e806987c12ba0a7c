// Builds the syntax tree of a query.
#pragma once

#include <string>

#include "extension/sql/depth.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Parses one SELECT, VALUES or WITH statement, optionally followed by semicolons. Accepts arbitrary
// bytes, and throws FallbackError on unsupported syntax or if kMaxDepth or kMaxTokens is exceeded.
// It accepts some text that SQLite rejects.
//
// Parentheses in FROM make a kJoin only where SQLite keeps them: around several items, and not at
// the start of the list unless they have an alias.
//
// In GROUP BY, ROLLUP and CUBE are ordinary calls, since an application may define functions of
// those names. GROUPING SETS is a call named kGroupingSets, and `()` is a kRow with no operands.
Query Parse(std::string text);

inline constexpr char kGroupingSets[] = "grouping sets";

}  // namespace hashagg
