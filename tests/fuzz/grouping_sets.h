// Generates random queries with ROLLUP, CUBE and GROUPING SETS.
#pragma once

#include <string>

#include "tests/fuzz/queries.h"

namespace hashagg::fuzz {

struct SetsQuery {
  std::string sql;
  std::string union_all;  // The same, as one native query for each set.
};

// `expressions` must write no parameters, as the two forms would number them differently.
SetsQuery GenerateSetsQuery(RandomSource& random, ExpressionGenerator& expressions,
                            QueryGenerator& generator);

}  // namespace hashagg::fuzz
