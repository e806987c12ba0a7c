// Runs fuzz cases in a child process, so that a crash or a hang is a failure like any other.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "tests/fuzz/fuzz_case.h"

namespace hashagg::fuzz {

// Plain data, as it passes between processes.
struct Outcome {
  using Text = std::array<char, 800>;  // Ends with a NUL.

  bool failed() const { return difference[0] != '\0'; }

  bool finished = false;
  bool valid = false;      // SQLite can prepare the query.
  bool succeeded = false;  // It also runs without an error.
  bool sorts = false;      // It sorts to do so.
  bool hashed = false;
  bool direct = false;
  bool spilled = false;
  bool ran_schedule = false;
  size_t interleaved_step_count = 0;
  Text reason{};  // Why it was not hashed.
  Text difference{};
};

// Builds the database and runs `fuzz_cases`, of which there is at least one. If the process dies,
// the outcomes end with the fuzz case that killed it. `quiet` hides what a sanitizer prints.
std::vector<Outcome> RunFuzzCases(const Schema& schema, std::span<const FuzzCase> fuzz_cases,
                                  bool quiet);

}  // namespace hashagg::fuzz
