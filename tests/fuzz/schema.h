// Generates random databases.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/expressions.h"
#include "tests/fuzz/indexes.h"

namespace hashagg::fuzz {

// A table or a view.
struct Relation {
  std::string name;
  Scope columns;
  bool has_rowid = false;
  std::vector<Index> indexes;
  Scope stored_columns;   // The columns that an INSERT names.
  std::string qualifier;  // Such as `aux.`.
  size_t row_count = 0;   // An upper bound.
};

// Statements that build a database, one a line.
using Setup = std::vector<std::string>;

struct Schema {
  Setup setup;
  bool in_memory = false;
  // Two ways of writing a UNION ALL may then give its whole values different types.
  bool has_generated_real = false;
  Relation facts;  // The only table that may be large.
  Relation other;
  Relation lookup;    // lookup(code, label, weight), where `code` is usually unique.
  Relation extremes;  // extremes(id, label), whose rowids are at the limits of int64.
  std::vector<Relation> views;
};

// A large schema has thousands of rows on small pages, so that several threads share a scan.
Schema GenerateSchema(RandomSource& random, const Grammar& grammar, bool large);

}  // namespace hashagg::fuzz
