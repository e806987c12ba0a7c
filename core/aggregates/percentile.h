// median, percentile, percentile_cont and percentile_disc, with the results and the errors of
// SQLite's percentile extension.
#pragma once

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "core/aggregates/accumulator.h"
#include "core/aggregates/selection.h"
#include "core/common/fallback.h"
#include "core/common/memory/buffer.h"
#include "core/common/memory/word_chain.h"
#include "core/expressions/conversions.h"

namespace hashagg {

struct PercentileForm {
  const char* name;
  int max_fraction = 1;  // The fraction argument that selects the largest value.
  bool interpolates = true;
};

inline constexpr PercentileForm kMedian{"median"};
inline constexpr PercentileForm kPercentile{"percentile", 100};
inline constexpr PercentileForm kPercentileCont{"percentile_cont"};
inline constexpr PercentileForm kPercentileDisc{"percentile_disc", 1, false};

// Keeps each group's values, and selects from a copy of them.
template <const PercentileForm& kForm>
class Percentile : public Accumulator {
 public:
  explicit Percentile(const AccumulatorContext& context)
      : arena_(context.arena),
        lists_(context.arena),
        fractions_(context.arena),
        copy_(0, context.arena.budget()) {}

  void Grow(size_t group_count) override {
    lists_.Grow(group_count);
    if (kTakesFraction) fractions_.Grow(group_count);
  }

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    const Vector values = arguments[0];
    for (size_t begin = 0; begin < groups.size(); begin += kRunLength) {
      const auto run = groups.subspan(begin, std::min(kRunLength, groups.size() - begin));
      lists_.ForEach(run, [](const WordChain& list, size_t) { list.PrefetchEnd(); });
      lists_.ForEach(run, [&, values](WordChain& list, size_t i) {
        if (kTakesFraction) CheckFraction(fractions_[run[i]], arguments[1][begin + i]);
        Append(list, values[begin + i]);
      });
    }
    copy_.Reserve(max_list_size_);
  }

  void Emit(std::span<const GroupId> groups, Value* results) const override {
    lists_.ForEach(groups, [&](const WordChain& list, size_t i) {
      list.CopyTo(copy_.data());
      results[i] = GetResult({copy_.data(), list.size()},
                             kTakesFraction ? fractions_[groups[i]].value : 0.5);
    });
  }

 private:
  static constexpr bool kTakesFraction = &kForm != &kMedian;
  // What is prefetched for this many rows is still in the first-level cache when they are added.
  static constexpr size_t kRunLength = 128;

  struct Fraction {
    double value = -1;  // Until the group's first row.
  };

  // Turns a real's bits into an integer that sorts as the real does, and back. It puts -0.0 before
  // 0.0, so the sign of a zero does not depend on the order of rows.
  static int64_t ToggleSortableBits(int64_t bits) { return bits ^ (bits >> 63 & INT64_MAX); }
  static double DecodeSortableBits(int64_t sortable_bits) {
    return std::bit_cast<double>(ToggleSortableBits(sortable_bits));
  }

  [[noreturn]] static void ThrowArgumentError(const char* prefix, const char* suffix) {
    ThrowFallback(FallbackCode::kAggregateError, prefix, kForm.name, "()", suffix);
  }

  // The group's first row sets `fraction`. Throws if `argument` is out of range, or differs from
  // `fraction` by more than 0.001.
  static void CheckFraction(Fraction& fraction, const Value& argument) {
    const Value number = argument.type == kText ? ApplyNumericAffinity(argument) : argument;
    const double given = number.is(kNumbers) ? number.number() / kForm.max_fraction : -1;
    if (given < 0 || given > 1) {
      ThrowArgumentError("the fraction argument to ", kForm.max_fraction == 1
                                                          ? " is not between 0.0 and 1.0"
                                                          : " is not between 0.0 and 100.0");
    }
    if (fraction.value < 0) fraction.value = given;
    if (std::fabs(fraction.value - given) > 0.001) {
      ThrowArgumentError("the fraction argument to ", " is not the same for all input rows");
    }
  }

  void Append(WordChain& list, const Value& value) {
    if (value.type == kNull) return;
    if (!value.is(kNumbers)) ThrowArgumentError("input to ", " is not numeric");
    const double real = value.number();
    if (std::isinf(real)) ThrowArgumentError("Inf input to ", "");
    list.Append(ToggleSortableBits(std::bit_cast<int64_t>(real)), arena_);
    max_list_size_ = std::max(max_list_size_, list.size());
  }

  static Value GetResult(std::span<int64_t> values, double fraction) {
    if (values.empty()) return Value::Null();
    const double position = fraction * static_cast<double>(values.size() - 1);
    const auto rank = static_cast<size_t>(position);
    SelectRank(values, rank);
    const double below = DecodeSortableBits(values[rank]);
    if (!kForm.interpolates) return Value::Real(below);
    const double weight = position - static_cast<double>(rank);
    const double above =
        weight == 0
            ? below
            : DecodeSortableBits(*std::min_element(values.begin() + rank + 1, values.end()));
    return Value::Real(below + (above - below) * weight);
  }

  Arena& arena_;
  SegmentedArray<WordChain> lists_;
  SegmentedArray<Fraction> fractions_;
  size_t max_list_size_ = 0;
  Buffer<int64_t> copy_;  // Reserved in advance, so that Emit() cannot run out of memory.
};

}  // namespace hashagg
