#pragma once

#include <algorithm>
#include <array>

#include "core/aggregates/accumulator.h"
#include "core/common/no_op_host.h"
#include "core/hash/group_table.h"

namespace hashagg {

struct ModeState {
  Value GetResult() const { return count == 0 ? Value::Null() : value->ToValue(); }

  const KeyCell* value = nullptr;
  uint64_t count = 0;
};

// The most frequent value, in the representation (1 or 1.0) of its first row. Ties go to the
// smallest value. It always compares with BINARY, because an ordinary aggregate cannot learn its
// argument's collation.
class Mode : public StateAccumulator<ModeState> {
 public:
  explicit Mode(const AccumulatorContext& context)
      : StateAccumulator(context), pairs_(kPair.size(), hasher_, arena_), pair_counts_(arena_) {}

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    const Vector values = arguments[0];
    const std::span<const GroupId> pairs = Intern(groups, values);
    pair_counts_.Grow(pairs_.size());
    pair_counts_.ForEach(pairs, [&](PairCount& pair_count, size_t row) {
      if (values[row].type == kNull) return;
      ModeState& best = states_[groups[row]];
      if (++pair_count.count < best.count) return;
      if (pair_count.count > best.count ||
          Compare(values[row], best.GetResult(), Collation::kBinary) < 0) {
        best = {pairs_.GetKey(pairs[row]) + 1, pair_count.count};
      }
    });
  }

 private:
  static constexpr std::array<KeyColumn, 2> kPair = {{{0}, {1}}};

  struct PairCount {
    uint64_t count = 0;
  };

  // Returns an id for each row's (group, value) pair. The span is valid until the next call.
  std::span<const GroupId> Intern(std::span<const GroupId> groups, const Vector& values) {
    scratch_.Clear();
    auto* ids = scratch_.AllocateArray<Value>(groups.size());
    std::transform(groups.begin(), groups.end(), ids, Value::Integer);
    const Batch batch{groups.size(), {{ids, kInteger}, values}};
    auto* pairs = scratch_.AllocateArray<GroupId>(groups.size());
    NoOpHost host;
    pairs_.Intern(HashKeys(batch, kPair, hasher_, scratch_), pairs, new_rows_, host);
    return {pairs, groups.size()};
  }

  const Hasher hasher_;
  GroupTable pairs_;
  SegmentedArray<PairCount> pair_counts_;  // One per pair.
  Arena scratch_{arena_.budget()};
  RowList new_rows_;
};

}  // namespace hashagg
