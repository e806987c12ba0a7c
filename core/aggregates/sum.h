// sum, total and avg, with the same floating-point operations as the host.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/aggregates/accumulator.h"
#include "core/aggregates/unordered_sum.h"
#include "core/common/fallback.h"

namespace hashagg {

// Whether an overflow is an error depends on the rows that follow, and on whether SQLite reaches
// the group at all.
[[noreturn]] inline void ThrowSumOverflow() {
  ThrowFallback(FallbackCode::kIntegerOverflow, "A sum overflows a 64-bit integer.");
}

// Up to SQLite 3.42: every value is added as a double, and integers also exactly.
template <SumResult kResult>
class PlainSum {
 public:
  void Add(int64_t integer) {
    real_ += static_cast<double>(integer);
    count_and_flag_ += kOneValue;
    if (kResult == SumResult::kSum && __builtin_add_overflow(exact_, integer, &exact_) &&
        (count_and_flag_ & kSawReal) == 0) {
      ThrowSumOverflow();
    }
  }
  void Add(double real) {
    real_ += real;
    count_and_flag_ = (count_and_flag_ + kOneValue) | kSawReal;
  }

  Value GetResult(const HostTraits& /*host*/) const {
    if (kResult == SumResult::kTotal) return Value::Real(real_);
    if (count_and_flag_ == 0) return Value::Null();
    if (kResult == SumResult::kAverage)
      return Value::Real(real_ / static_cast<double>(count_and_flag_ >> 1));
    return (count_and_flag_ & kSawReal) != 0 ? Value::Real(real_) : Value::Integer(exact_);
  }

 private:
  static constexpr uint64_t kSawReal = 1;
  static constexpr uint64_t kOneValue = 2;

  double real_ = 0;
  uint64_t count_and_flag_ = 0;
  int64_t exact_ = 0;
};

// From SQLite 3.43: exact while all values are integers, then Kahan-Babuska-Neumaier summation.
template <SumResult kResult>
class CompensatedSum {
 public:
  void Add(int64_t integer) {
    IncrementCount();
    int64_t sum = 0;
    if (exact() && !__builtin_add_overflow(static_cast<int64_t>(sum_), integer, &sum)) [[likely]] {
      sum_ = sum;
      error_ = kExact;
    } else {
      *this = AddInexact(*this, integer);
    }
  }
  void Add(double real) {
    IncrementCount();
    if (exact()) [[unlikely]]
      ConvertToApproximate();
    AddCompensated(real);
  }

  Value GetResult(const HostTraits& host) const {
    if (kResult != SumResult::kTotal && error_ == kEmpty) return Value::Null();
    if (kResult == SumResult::kSum && exact()) return Value::Integer(static_cast<int64_t>(sum_));
    auto total = static_cast<double>(static_cast<int64_t>(sum_));
    if (!exact()) {
      const auto error = std::bit_cast<double>(error_);
      const bool dropped = host.drops_infinite_error ? !std::isfinite(error) : std::isnan(error);
      total = std::bit_cast<double>(sum_) + (dropped ? -0.0 : error);
    }
    if constexpr (kResult == SumResult::kAverage) total /= static_cast<double>(count_);
    return Value::Real(total);
  }

 private:
  // Signalling NaNs, which no addition yields, so the error term has room to hold the mode.
  static constexpr uint64_t kEmpty = 0x7ff0000000000002;
  static constexpr uint64_t kExact = kEmpty | 1;

  // An integer that a double may not hold is added in two parts.
  static bool IsLarge(int64_t integer) {
    constexpr int64_t kLarge = int64_t{1} << 52;
    return integer <= -kLarge || integer >= kLarge;
  }
  static int64_t GetLowPart(int64_t integer) { return IsLarge(integer) ? integer % 16384 : 0; }

  bool exact() const { return (error_ | 1) == kExact; }

  void IncrementCount() {
    if constexpr (kResult == SumResult::kAverage) ++count_;
  }

  void ConvertToApproximate() {
    const auto integer = static_cast<int64_t>(sum_);
    const int64_t low = GetLowPart(integer);
    sum_ = std::bit_cast<uint64_t>(static_cast<double>(integer - low));
    error_ = std::bit_cast<uint64_t>(static_cast<double>(low));
  }

  // By value, so that a caller's sum may stay in registers.
  [[gnu::noinline]] static CompensatedSum AddInexact(CompensatedSum sum, int64_t integer) {
    if (sum.exact()) {
      if (kResult == SumResult::kSum) ThrowSumOverflow();
      sum.ConvertToApproximate();
    }
    const int64_t low = GetLowPart(integer);
    sum.AddCompensated(static_cast<double>(integer - low));
    if (IsLarge(integer)) sum.AddCompensated(static_cast<double>(low));
    return sum;
  }

  // The larger and the smaller term are chosen by masks: in small groups a branch is unpredictable.
  void AddCompensated(double addend) {
    const auto addend_bits = std::bit_cast<uint64_t>(addend);
    const uint64_t swap =
        (sum_ ^ addend_bits) & -static_cast<uint64_t>(sum_ << 1 > addend_bits << 1);
    const auto larger = std::bit_cast<double>(addend_bits ^ swap);
    const auto smaller = std::bit_cast<double>(sum_ ^ swap);
    const double total = larger + smaller;
    sum_ = std::bit_cast<uint64_t>(total);
    error_ = std::bit_cast<uint64_t>(std::bit_cast<double>(error_) + ((larger - total) + smaller));
  }

  struct NoCount {};

  uint64_t sum_ = 0;  // An integer while exact(), then a double.
  uint64_t error_ = kEmpty;
  [[no_unique_address]] std::conditional_t<kResult == SumResult::kAverage, int64_t, NoCount>
      count_{};
};

// Its argument is a number or NULL.
template <typename State>
class Sum : public Accumulator {
 public:
  explicit Sum(const AccumulatorContext& context) : host_(context.host), states_(context.arena) {}

  void Grow(size_t group_count) override { states_.Grow(group_count); }

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    const Vector values = arguments[0];
    if (values.only(kInteger)) {
      states_.UpdateEach(groups,
                         [=](State& state, size_t row) { state.Add(values[row].integer()); });
    } else if (values.only(kReal)) {
      states_.UpdateEach(groups, [=](State& state, size_t row) { state.Add(values[row].real()); });
    } else {
      states_.UpdateEach(groups, [=](State& state, size_t row) {
        if (values[row].type == kReal) {
          state.Add(values[row].real());
        } else if (values[row].type == kInteger) {
          state.Add(values[row].integer());
        }
      });
    }
  }

  void Emit(std::span<const GroupId> groups, Value* results) const override {
    states_.ForEach(groups,
                    [&](const State& state, size_t i) { results[i] = state.GetResult(host_); });
  }

 private:
  const HostTraits host_;
  SegmentedArray<State> states_;
};

template <SumResult kResult>
std::unique_ptr<Accumulator> MakeSum(const AccumulatorContext& context) {
  if (context.order == RowOrder::kArbitrary) return MakeUnorderedSum(kResult, context);
  if (context.host.summation == Summation::kPlain) {
    return std::make_unique<Sum<PlainSum<kResult>>>(context);
  }
  return std::make_unique<Sum<CompensatedSum<kResult>>>(context);
}

}  // namespace hashagg
