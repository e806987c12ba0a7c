#pragma once

#include <functional>

#include "core/aggregates/accumulator.h"
#include "core/common/memory/string_slot.h"

namespace hashagg {

struct MinMaxState {
  Value GetResult() const { return best; }

  Value best = Value::Null();
};

// min or max, by `Comparator`. Of equal values it keeps the first, so the order of rows matters
// only if the best value has two representations, such as 1 and 1.0, or 0.0 and -0.0.
template <typename Comparator>
class MinMaxAccumulator : public StateAccumulator<MinMaxState> {
 public:
  explicit MinMaxAccumulator(const AccumulatorContext& context)
      : StateAccumulator(context), collation_(context.collation), order_(context.order) {}

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    Scan(groups, arguments[0], [](size_t, bool) {});
  }

  void UpdateAndSelectRows(std::span<const GroupId> groups, const Vector& argument,
                           std::vector<uint32_t>& selected_rows) override {
    selected_rows.resize(groups.size());
    uint32_t* next = selected_rows.data();
    Scan(groups, argument, [&](size_t row, bool is_selected) {
      *next = static_cast<uint32_t>(row);
      next += static_cast<int>(is_selected);
    });
    selected_rows.resize(next - selected_rows.data());
  }

  void Combine(std::span<const GroupId> groups, const Accumulator& source,
               std::span<const GroupId> source_groups) override {
    ForEachPair(groups, source, source_groups,
                [&](MinMaxState& state, const MinMaxState& other, size_t i) {
                  UpdateBest(other.best, state.best, groups[i]);
                });
  }

 private:
  void VerifyTie(const Value& value, const Value& best) const {
    if (order_ == RowOrder::kArbitrary && !AreIdentical(value, best))
      ThrowOrderDependentResult(Comparator()(0, 1) ? "min" : "max");
  }

  template <typename Report>
  void Scan(std::span<const GroupId> groups, const Vector values, Report report) {
    if (values.only(kInteger | kNull)) {
      ScanNumbers<int64_t, kInteger>(groups, values, report);
    } else if (values.only(kReal | kNull)) {
      ScanNumbers<double, kReal>(groups, values, report);
    } else {
      states_.ForEach(groups, [&](MinMaxState& state, size_t row) {
        report(row, UpdateBest(values[row], state.best, groups[row]));
      });
    }
  }

  // Branchless: with many groups, a new minimum or maximum is too frequent for the branch
  // predictor.
  template <typename Number, Type kType, typename Report>
  void ScanNumbers(std::span<const GroupId> groups, const Vector values, Report report) {
    states_.UpdateEach(groups, [&, values](MinMaxState& state, size_t row) {
      const Value& value = values[row];
      Value& best = state.best;
      const bool has_negative_zero = kType == kReal && (value.bits | best.bits) == uint64_t{1}
                                                                                       << 63;
      if ((value.type & best.type) != kType || has_negative_zero) [[unlikely]] {
        Value copy = best;  // So that the state itself may stay in registers.
        report(row, UpdateBest(value, copy, groups[row]));
        best = copy;
        return;
      }
      const bool is_new_best =
          Comparator()(std::bit_cast<Number>(value.bits), std::bit_cast<Number>(best.bits));
      best.bits ^= (best.bits ^ value.bits) & -static_cast<uint64_t>(is_new_best);
      report(row, is_new_best);
    });
  }

  // Returns whether bare columns are loaded from this row: if `value` replaces `best`, or if both
  // are NULL.
  bool UpdateBest(const Value& value, Value& best, GroupId group) {
    if (value.type == kNull) return best.type == kNull;
    if (best.type != kNull) {
      const int sign = Compare(value, best, collation_);
      if (sign == 0 && (value.is(kNumbers) || collation_ != Collation::kBinary))
        VerifyTie(value, best);
      if (!Comparator()(sign, 0)) return false;
    }
    best = value;
    if (value.is(kStrings)) {
      slots_.Grow(size_t{group} + 1);
      best = slots_[group].Overwrite(value, arena_);
    }
    return true;
  }

  const Collation collation_;
  const RowOrder order_;
  SegmentedArray<StringSlot> slots_{arena_};  // Empty until there is a string.
};

}  // namespace hashagg
