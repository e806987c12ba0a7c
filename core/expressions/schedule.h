// The order in which an Evaluator computes a program's nodes, and on which rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/expressions/program.h"

namespace hashagg {

// Stage i ends with filter i, and the last stage with the outputs. A branch is an argument of a
// conditional, and runs on a dense copy of the rows that reach it:
//
//   CASE WHEN a > 0 THEN f(a + b) END
//
//   stage 0:  a, b, a > 0, CASE
//                           branch 1:  import a, import b, a + b, f
//
// A branch imports each node that is computed around it, and computes the others itself.
struct Schedule {
  struct Branch {
    std::vector<size_t> imports;
    std::vector<size_t> calls;
    size_t result = 0;
  };

  struct Step {
    Program::Node node = 0;
    // Steps. An import has the step that it copies, and a step with branches only its first
    // argument.
    std::vector<size_t> arguments;
    std::vector<Branch> branches;  // For the arguments after the first.
    // Outside branches, the stage in which a varying node is computed and in which it is last read.
    size_t first_stage = SIZE_MAX;
    size_t last_stage = 0;
  };

  // Step i is node i, outside any branch. Constants have no other step. The branches' steps follow.
  std::vector<Step> steps;
  std::vector<std::vector<Program::Node>> stages;  // The varying nodes of each.
  size_t branch_buffer_count = 0;  // The most steps of branches that are live at once.
  size_t column_count = 1;         // An estimate of all the columns that an evaluator allocates.
};

// A program whose branches are too many or too deeply nested evaluates all of them for every row.
Schedule BuildSchedule(const Program& program);

}  // namespace hashagg
