// Random choices that can be recorded, simplified and replayed.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <random>
#include <vector>

namespace hashagg::fuzz {

// The choices behind one piece of a query, and those behind the pieces inside it. A missing or zero
// draw means the simplest choice, so pruning a choice tree gives a simpler query that is still well
// formed.
struct ChoiceTree {
  std::vector<size_t> draws;
  std::vector<ChoiceTree> branches;
};

// C++ leaves the order of function arguments open, so draw at most once in an expression: a seed
// must mean the same under every compiler.
class RandomSource {
 public:
  // Makes new choices and records them on `choices`, which must be empty and outlive this object.
  RandomSource(ChoiceTree& choices, uint64_t seed) : frames_{{&choices}}, generator_(seed) {}

  // Replays `choices`, and fills its gaps with zeros.
  explicit RandomSource(ChoiceTree& choices) : frames_{{&choices}} {}

  size_t DrawBelow(size_t bound) { return RecordDraw(NextRandom() % bound) % bound; }
  bool DrawBool(size_t percent) { return RecordDraw(NextRandom() % 100 < percent) != 0; }

  template <class Options>
  auto DrawFrom(const Options& options) {
    return std::data(options)[DrawBelow(std::size(options))];
  }
  const char* DrawFrom(std::initializer_list<const char*> options) { return DrawFrom<>(options); }

  // Returns `value` when recording, and what was recorded when replaying.
  size_t RecordDraw(size_t value) {
    Frame& frame = frames_.back();
    if (frame.draws == frame.choices->draws.size())
      frame.choices->draws.push_back(generator_ ? value : 0);
    return frame.choices->draws[frame.draws++];
  }

  // Gives `make` a branch of its own, so that a change inside leaves all later choices as they are.
  template <class Function>
  auto DrawBranch(const Function& make) {
    Frame& frame = frames_.back();
    if (frame.branches == frame.choices->branches.size()) frame.choices->branches.emplace_back();
    ChoiceTree* branch = &frame.choices->branches[frame.branches++];
    frames_.push_back({branch});
    auto result = make();
    frames_.pop_back();
    return result;
  }

  // What `make` returns, or else an empty value.
  template <class Function>
  auto DrawOptional(size_t percent, const Function& make) {
    return DrawBranch([&] { return DrawBool(percent) ? make() : decltype(make())(); });
  }

  // A list with one chance for each item. It is never empty.
  template <class Function>
  auto DrawList(std::initializer_list<size_t> percents, const Function& make) {
    return DrawBranch([&] {
      std::vector<decltype(make())> items;
      for (const size_t percent : percents) {
        auto item = DrawOptional(percent, [&] { return std::optional(make()); });
        if (item) items.push_back(*std::move(item));
      }
      if (items.empty()) items.push_back(DrawBranch(make));
      return items;
    });
  }

 private:
  struct Frame {
    ChoiceTree* choices;
    size_t draws = 0;
    size_t branches = 0;
  };

  uint64_t NextRandom() { return generator_ ? (*generator_)() : 0; }

  std::vector<Frame> frames_;
  std::optional<std::mt19937_64> generator_;
};

}  // namespace hashagg::fuzz
