#pragma once

#include "core/aggregates/accumulator.h"

namespace hashagg {

struct CountState {
  Value GetResult() const { return Value::Integer(count); }

  int64_t count = 0;
};

// count(*) and count(x).
class Count : public StateAccumulator<CountState> {
 public:
  using StateAccumulator::StateAccumulator;

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    if (arguments.empty() || (arguments[0].types & kNull) == 0) {
      states_.UpdateEach(groups, [](CountState& state, size_t) { ++state.count; });
      return;
    }
    states_.UpdateEach(groups, [values = arguments[0]](CountState& state, size_t row) {
      state.count += static_cast<int>(values[row].type != kNull);
    });
  }

  void Combine(std::span<const GroupId> groups, const Accumulator& source,
               std::span<const GroupId> source_groups) override {
    ForEachPair(
        groups, source, source_groups,
        [](CountState& state, const CountState& other, size_t) { state.count += other.count; });
  }
};

}  // namespace hashagg
