#include "tests/fuzz/flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace hashagg::fuzz {
namespace {

// Debian's absl::flags fails to recognise flag types in a program built with hidden symbols.
struct Flag {
  const char* name;
  int64_t Flags::* value;
  const char* help;
};

constexpr Flag kFlags[] = {
    {"seed", &Flags::seed, "Selects the databases and queries, for a given version of SQLite"},
    {"count", &Flags::count, "Queries to run"},
    {"first_database", &Flags::first_database, "Where to start, to return to a failure"},
    {"large", &Flags::large, "Percentage of databases with thousands of rows"},
    {"memory_limit", &Flags::memory_limit, "In bytes, or 0 for hashagg's default"},
    {"grouping_sets", &Flags::grouping_sets, "0 leaves out ROLLUP, CUBE and GROUPING SETS"},
    {"schedules", &Flags::schedules, "Percentage of queries that also run among writes and DDL"},
    {"min_spilled", &Flags::min_spilled, "Number of queries that must spill"},
    {"failures", &Flags::failures, "Failures to shrink and print; the rest are only counted"},
    {"keep_going", &Flags::keep_going, "0 stops after the last failure that is printed"},
    {"verbose", &Flags::verbose, "1 prints the unsupported expression forms, and every query"}};

bool ParseFlag(Flags& flags, absl::string_view argument) {
  return std::ranges::any_of(kFlags, [&](const Flag& flag) {
    absl::string_view value = argument;
    return absl::ConsumePrefix(&value, absl::StrCat("--", flag.name, "=")) &&
           absl::SimpleAtoi(value, &(flags.*flag.value)) && flags.*flag.value >= 0;
  });
}

}  // namespace

std::optional<Flags> ParseFlags(int argc, char** argv) {
  Flags flags;
  if (std::all_of(argv + 1, argv + argc,
                  [&](const char* text) { return ParseFlag(flags, text); })) {
    return flags;
  }
  std::cerr << "Compares hashagg with native SQLite on random queries. Flags and defaults:\n";
  for (const Flag& flag : kFlags) {
    std::cerr << std::left << std::setw(24)
              << absl::StrCat("  --", flag.name, "=", Flags().*flag.value) << flag.help << "\n";
  }
  return std::nullopt;
}

}  // namespace hashagg::fuzz
