// The forms of expression that the fuzzer writes.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tests/fuzz/values.h"

namespace hashagg::fuzz {

// A form is SQL with placeholders:
//
//   #i #r #t #d #j #a   an expression: integer, real, text, date, JSON or any
//   #n                  an integer or a real expression
//   #b                  a condition
//   #c                  a column
//   #v                  a literal
//   #e                  a literal of the same kind as the first column in scope
//   #s                  a small integer
//   #p #g               a LIKE or a GLOB pattern
//   #f #m #k            a strftime format, a date modifier or a JSON path
//   #o #y #l            a comparison operator, a type or a collation
using Forms = std::vector<std::string>;

struct Grammar {
  // Keeps the forms that the host's SQLite can prepare.
  static Grammar CreateForHost();

  std::array<Forms, kKindCount> scalars;  // By the kind of their result.
  Forms conditions;
  Forms subqueries;
  Forms common_aggregates;
  Forms other_aggregates;
  Forms windows;
  Forms missing;  // What the host refused.
  bool has_right_join = false;
};

}  // namespace hashagg::fuzz
