#include "tests/fuzz/shrinker.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <chrono>
#include <set>

namespace hashagg::fuzz {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kShrinkTimeout(60);

// Indexes of branches, from the root of a choice tree.
using Path = std::vector<size_t>;

ChoiceTree& FindNode(ChoiceTree& root, const Path& path) {
  ChoiceTree* choices = &root;
  for (const size_t index : path) choices = &choices->branches[index];
  return *choices;
}

// Returns trees one step simpler than `choices`, with the largest reductions first.
std::vector<ChoiceTree> ListSimplifications(const ChoiceTree& choices) {
  std::vector<ChoiceTree> simpler(1);
  for (const ChoiceTree& branch : choices.branches) {
    simpler.push_back(branch);
    simpler.insert(simpler.end(), branch.branches.begin(), branch.branches.end());
  }
  for (size_t i = 0; i < choices.draws.size(); ++i) {
    // Small draws select the plain forms, and the first few columns.
    for (size_t draw = 0; draw < std::min<size_t>(choices.draws[i], 4); ++draw) {
      simpler.emplace_back(choices).draws[i] = draw;
    }
  }
  return simpler;
}

// The first word of a difference: `row`, `error`, `names`, `crash` or `hang`.
std::string GetFailureKind(const Outcome& outcome) {
  const std::string difference = outcome.difference.data();
  return difference.substr(0, difference.find_first_of(" :"));
}

std::string FormatSortKey(const FuzzCase& fuzz_case) {
  return absl::StrCat(fuzz_case.morsel_leaf_count, fuzz_case.settings, fuzz_case.create,
                      fuzz_case.hashed, FormatSchedule(fuzz_case.schedule));
}

// Shorter is simpler. Among equals, lexicographic order selects the lowest thread count.
bool IsSimpler(const std::string& a, const std::string& b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

class Shrinker {
 public:
  Shrinker(const Grammar& grammar, const FuzzCaseOptions& options, Schema schema,
           ChoiceTree choices, const Outcome& failure)
      : grammar_(grammar),
        options_(options),
        schema_(std::move(schema)),
        choices_(std::move(choices)),
        fuzz_case_(Replay(choices_)),
        failure_(failure) {}

  std::string Run() {
    const bool repeats = ReproducesFailure(schema_, fuzz_case_);
    for (std::string before; repeats && before != FormatScript(schema_, fuzz_case_);) {
      before = FormatScript(schema_, fuzz_case_);
      ShrinkSetup();
      tried_.clear();
      ShrinkTape({});
    }
    return absl::StrCat("-- ", failure_.difference.data(), "\n",
                        repeats ? "" : "-- This did not fail again when run by itself.\n",
                        FormatScript(schema_, fuzz_case_));
  }

 private:
  FuzzCase Replay(ChoiceTree& choices) const {
    RandomSource random(choices);
    return GenerateFuzzCase(random, grammar_, schema_, options_);
  }

  bool ReproducesFailure(const Schema& schema, const FuzzCase& fuzz_case) {
    if (Clock::now() > deadline_) return false;
    const Outcome outcome = RunFuzzCases(schema, {&fuzz_case, 1}, /*quiet=*/true)[0];
    if (GetFailureKind(outcome) != GetFailureKind(failure_) || outcome.valid != failure_.valid)
      return false;
    failure_ = outcome;
    return true;
  }

  // Removes runs of lines, of half the length each time.
  void ShrinkSetup() {
    for (size_t length = schema_.setup.size() / 2; length > 0; length /= 2) {
      for (size_t end = schema_.setup.size(); end > 0; end -= std::min(end, length)) {
        Schema smaller = schema_;
        Setup& lines = smaller.setup;
        const auto last = lines.begin() + end;
        // A commit for each row would be slow, so the transaction stays until the last pass.
        lines.erase(std::remove_if(last - std::min(end, length), last,
                                   [&](const std::string& line) {
                                     return length == 1 || line.starts_with("INSERT");
                                   }),
                    last);
        if (lines != schema_.setup && ReproducesFailure(smaller, fuzz_case_))
          schema_ = std::move(smaller);
      }
    }
    Schema plain = schema_;
    std::erase(plain.setup, "BEGIN;");
    std::erase(plain.setup, "COMMIT;");
    if (ReproducesFailure(plain, fuzz_case_)) schema_ = std::move(plain);
  }

  bool SimplifyOnce(const Path& path) {
    for (ChoiceTree& replacement : ListSimplifications(FindNode(choices_, path))) {
      ChoiceTree choices = choices_;
      FindNode(choices, path) = std::move(replacement);
      FuzzCase fuzz_case = Replay(choices);
      const std::string text = FormatSortKey(fuzz_case);
      if (IsSimpler(text, FormatSortKey(fuzz_case_)) && tried_.insert(text).second &&
          ReproducesFailure(schema_, fuzz_case)) {
        choices_ = std::move(choices);
        fuzz_case_ = std::move(fuzz_case);
        return true;
      }
    }
    return false;
  }

  void ShrinkTape(const Path& path) {
    while (SimplifyOnce(path)) {
    }
    for (size_t i = 0; i < FindNode(choices_, path).branches.size(); ++i) {
      Path inner = path;
      inner.push_back(i);
      ShrinkTape(inner);
    }
  }

  const Grammar& grammar_;
  const FuzzCaseOptions& options_;
  const Clock::time_point deadline_ = Clock::now() + kShrinkTimeout;
  Schema schema_;
  ChoiceTree choices_;
  FuzzCase fuzz_case_;
  Outcome failure_;
  std::set<std::string> tried_;
};

}  // namespace

std::string Shrink(const Grammar& grammar, const FuzzCaseOptions& options, const Schema& schema,
                   const ChoiceTree& choices, const Outcome& failure) {
  return Shrinker(grammar, options, schema, choices, failure).Run();
}

}  // namespace hashagg::fuzz
