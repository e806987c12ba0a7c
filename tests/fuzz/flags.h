// The fuzzer's command line.
#pragma once

#include <cstdint>
#include <optional>

namespace hashagg::fuzz {

// flags.cc describes each.
struct Flags {
  int64_t seed = 1;
  int64_t count = 10000;
  int64_t first_database = 0;
  int64_t large = 4;
  int64_t memory_limit = 0;
  int64_t grouping_sets = 1;
  int64_t schedules = 5;
  int64_t min_spilled = 0;
  int64_t failures = 3;
  int64_t keep_going = 1;
  int64_t verbose = 0;
};

// Prints the usage and returns nothing, unless every argument is a known `--name=NUMBER`.
std::optional<Flags> ParseFlags(int argc, char** argv);

}  // namespace hashagg::fuzz
