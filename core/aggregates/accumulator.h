#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/common/compare.h"
#include "core/common/fallback.h"
#include "core/common/host.h"
#include "core/common/memory/arena.h"
#include "core/common/memory/segmented_array.h"
#include "core/common/value.h"

namespace hashagg {

// The order in which a group gets its rows.
enum class RowOrder { kScan, kArbitrary };

struct AccumulatorContext {
  Arena& arena;  // For all state. Outlives the accumulator.
  Collation collation = Collation::kBinary;
  HostTraits host;
  RowOrder order = RowOrder::kScan;
};

// The first argument of some of an aggregate's rows, converted.
struct ArgumentSample {
  std::span<const Value> values;
  const HostTraits& host;
  bool has_keys;  // Whether the grouping has any.
};

[[noreturn]] inline void ThrowOrderDependentResult(std::string_view function) {
  ThrowFallback(FallbackCode::kOrderDependentValues, "The result of ", std::string(function),
                "() depends on the order of rows, and only SQLite's own plan has that order.");
}

// One aggregate's state for all groups. Row i of the arguments belongs to groups[i], and each
// group gets its rows in the order that the context states.
//
//   sum:  Grow(2);  Update([0, 1, 0], [5, 7, 1]);  Emit([1, 0])  gives  [7, 6].
//
// One thread at a time may use it. Where SQLite would raise an error, it throws FallbackError.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  virtual void Grow(size_t group_count) = 0;
  virtual void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) = 0;

  // For min and max: Update(), also writing to `selected_rows` the rows from which SQLite would
  // load bare columns.
  virtual void UpdateAndSelectRows(std::span<const GroupId> /*groups*/, const Vector& /*argument*/,
                                   std::vector<uint32_t>& /*picked*/) {
    throw std::logic_error("hashagg: UpdateAndSelectRows() requires a min or max accumulator");
  }

  // For RowOrder::kArbitrary: adds source_groups[i] of `source`, which is of the same kind, to
  // groups[i]. Other threads may read `source` at the same time.
  virtual void Combine(std::span<const GroupId> /*groups*/, const Accumulator& /*source*/,
                       std::span<const GroupId> /*source_groups*/) {
    throw std::logic_error("hashagg: Combine() requires a combinable accumulator");
  }
  // For RowOrder::kArbitrary, after the last row: calls ThrowOrderDependentResult() unless every
  // order gives the same results. Update() and Combine() may do so earlier.
  virtual void VerifyOrderIndependence(Host& /*host*/) const {}

  // Strings point into the accumulator's arena. May be called again for the same groups.
  virtual void Emit(std::span<const GroupId> groups, Value* results) const = 0;
};

// The base of an accumulator with one `State` per group, which has `Value GetResult()`.
template <typename State>
class StateAccumulator : public Accumulator {
 public:
  explicit StateAccumulator(const AccumulatorContext& context)
      : arena_(context.arena), states_(context.arena) {}

  void Grow(size_t group_count) final { states_.Grow(group_count); }

  void Emit(std::span<const GroupId> groups, Value* results) const override {
    states_.ForEach(groups, [=](State& state, size_t i) { results[i] = state.GetResult(); });
  }

 protected:
  // Calls visit(state of groups[i], state of source_groups[i] in `source`, i) for each i.
  template <typename Visitor>
  void ForEachPair(std::span<const GroupId> groups, const Accumulator& source,
                   std::span<const GroupId> source_groups, Visitor visit) {
    const auto& source_states = static_cast<const StateAccumulator&>(source).states_;
    states_.ForEach(groups, [&](State& state, size_t i) {
      visit(state, std::as_const(source_states[source_groups[i]]), i);
    });
  }

  Arena& arena_;
  SegmentedArray<State> states_;
};

using AccumulatorFactory = std::unique_ptr<Accumulator> (*)(const AccumulatorContext&);

}  // namespace hashagg
