// Generates indexes, and the conditions that SQLite can answer with them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/fuzz/expressions.h"

namespace hashagg::fuzz {

// An expression over one column. `form` has the placeholder #c (see grammar.h).
struct IndexExpression {
  Term column;
  std::string form = "#c";
  bool is_descending = false;
};

struct Index {
  std::string name;                          // Empty for a primary key.
  std::vector<IndexExpression> keys;         // Never empty.
  std::optional<IndexExpression> predicate;  // Set for a partial index.
};

// Returns an index with one to five keys over `columns`.
Index GenerateIndex(RandomSource& random, const std::string& name, const Scope& columns);

// Returns the part of CREATE INDEX that follows the table name.
std::string FormatIndexDefinition(const Index& index);

// Returns the columns that a query can use with `index` as a covering index.
Scope GetCoveredColumns(const Index& index);

// Returns a condition on a prefix of the keys of `index`. It implies the index's predicate.
std::string GenerateIndexCondition(RandomSource& random, ExpressionGenerator& expressions,
                                   const Index& index);

}  // namespace hashagg::fuzz
