// Edge-case values, as SQL text.
#pragma once

#include <string>

#include "tests/fuzz/random_source.h"

namespace hashagg::fuzz {

// What a column or an expression mostly holds. Functions get arguments that suit them most of the
// time, or nearly every date would be NULL and nearly every JSON call an error.
enum class Kind { kInteger, kReal, kText, kDate, kJson, kAny };
inline constexpr size_t kKindCount = 6;

// One of a few dozen values, many of them equal or nearly so.
std::string GenerateLiteral(RandomSource& random, Kind kind);

// A value for a table: a literal, a NULL, a value of another kind, or one of about `cardinality`
// more.
std::string GenerateCell(RandomSource& random, Kind kind, size_t cardinality);

}  // namespace hashagg::fuzz
