// The differential fuzzer: random queries on random databases, through hashagg and natively.
#include <sqlite3.h>

#include <iostream>

#include "tests/fuzz/flags.h"
#include "tests/fuzz/fuzz_stats.h"
#include "tests/fuzz/shrinker.h"

namespace hashagg::fuzz {
namespace {

// Amortizes the cost of building the database.
constexpr int64_t kQueriesPerDatabase = 100;

bool IsDone(const Flags& flags, const FuzzStats& stats) {
  const bool is_failure_limit_reached =
      stats.failure_count() >= std::max<int64_t>(flags.failures, 1);
  return stats.query_count() >= flags.count || (is_failure_limit_reached && !flags.keep_going);
}

void FuzzDatabase(const Flags& flags, const Grammar& grammar, uint64_t number, FuzzStats& stats) {
  const FuzzCaseOptions options{.memory_limit = flags.memory_limit,
                                .grouping_sets = flags.grouping_sets != 0,
                                .schedule_percent = static_cast<size_t>(flags.schedules)};
  std::mt19937_64 seeds(flags.seed << 32 ^ number);
  ChoiceTree schema_choices;
  RandomSource schema_random(schema_choices, seeds());
  const bool large = schema_random.DrawBool(flags.large);
  const Schema schema = GenerateSchema(schema_random, grammar, large);

  std::vector<ChoiceTree> choice_trees(
      std::min(kQueriesPerDatabase, flags.count - stats.query_count()));
  std::vector<FuzzCase> fuzz_cases;
  for (ChoiceTree& choices : choice_trees) {
    RandomSource random(choices, seeds());
    fuzz_cases.push_back(GenerateFuzzCase(random, grammar, schema, options));
  }

  const std::vector<Outcome> outcomes = RunFuzzCases(schema, fuzz_cases, /*quiet=*/false);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    stats.Add(outcome);
    if (flags.verbose) {
      const char* path = outcome.direct   ? "direct"
                         : outcome.hashed ? "feed"
                                          : outcome.reason.data();
      std::cout << fuzz_cases[i].native << "; -- " << path << "\n";
    }
    if (outcome.failed() && stats.failure_count() <= flags.failures) {
      std::cout << "-- Failure at --seed=" << flags.seed << " --first_database=" << number
                << " --count=" << i + 1 << "\n"
                << Shrink(grammar, options, schema, choice_trees[i], outcome) << '\n'
                << std::flush;
    }
  }
}

bool Fuzz(const Flags& flags) {
  const Grammar grammar = Grammar::CreateForHost();
  std::cout << "SQLite " << sqlite3_libversion() << ", which does not support "
            << grammar.missing.size() << " expression forms\n";
  if (flags.verbose) {
    for (const std::string& form : grammar.missing) std::cout << "  " << form << "\n";
  }
  FuzzStats stats;
  for (uint64_t number = flags.first_database; !IsDone(flags, stats); ++number) {
    FuzzDatabase(flags, grammar, number, stats);
  }
  stats.Print(std::cout);
  if (stats.spilled_count() < flags.min_spilled) {
    std::cout << stats.spilled_count() << " queries spilled, but --min_spilled is "
              << flags.min_spilled << "\n";
    return false;
  }
  return stats.failure_count() == 0;
}

}  // namespace
}  // namespace hashagg::fuzz

int main(int argc, char** argv) {
  const auto flags = hashagg::fuzz::ParseFlags(argc, argv);
  if (!flags) return 2;
  try {
    return hashagg::fuzz::Fuzz(*flags) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
