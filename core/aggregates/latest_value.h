#pragma once

#include "core/aggregates/accumulator.h"
#include "core/common/memory/string_slot.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {

struct LatestState {
  Value GetResult() const { return value; }

  Value value = Value::Null();
  StringSlot slot;
};

// Stores the last input value of each group.
class Latest : public StateAccumulator<LatestState> {
 public:
  using StateAccumulator::StateAccumulator;

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    const Vector values = arguments[0];
    // Processes kRunLength rows at a time, so that prefetched slots are still cached when written.
    constexpr size_t kRunLength = 128;
    for (size_t begin = 0; begin < groups.size(); begin += kRunLength) {
      const auto run = groups.subspan(begin, std::min(kRunLength, groups.size() - begin));
      if ((values.types & kStrings) != 0) {
        for (size_t i = begin + kRunLength; i < std::min(begin + 2 * kRunLength, groups.size());
             ++i)
          Prefetch(&states_[groups[i]]);
        for (const GroupId group : run) states_[group].slot.PrefetchStart();
      }
      states_.ForEach(
          run, [&, values](LatestState& state, size_t i) { Assign(state, values[begin + i]); });
    }
  }

  // The source's value counts as the later one.
  void Combine(std::span<const GroupId> groups, const Accumulator& source,
               std::span<const GroupId> source_groups) override {
    ForEachPair(
        groups, source, source_groups,
        [&](LatestState& state, const LatestState& other, size_t) { Assign(state, other.value); });
  }

 private:
  void Assign(LatestState& state, const Value& value) {
    state.value = value.is(kStrings) ? state.slot.Overwrite(value, arena_) : value;
  }
};

}  // namespace hashagg
