// Generates identifiers for tables, indexes and aliases.
#pragma once

#include <string>

#include "tests/fuzz/random_source.h"

namespace hashagg::fuzz {

// Returns `prefix`, or with probability `percent` a quoted identifier that starts with `prefix` and
// continues with text that also occurs in EXPLAIN QUERY PLAN output.
std::string GenerateName(RandomSource& random, const std::string& prefix, size_t percent);

}  // namespace hashagg::fuzz
