// The proof. A group has n values, whose magnitudes total at most A, and which are all multiples of
// a power of two q. Let u = 2^-53, and S be their exact sum. We require n < 2^32 and A < 2^900, so
// nothing overflows, and every partial sum that is computed in any order is at most 1.001 A.
//
// Integers alone. If A < 2^63, no order overflows. Plain total and avg add doubles, and need
// A <= 2^52. Beside reals we require that much too, so each integer and each prefix sum of integers
// converts to a double exactly, and q <= 1.
//
// Plain summation. Every partial sum is a multiple of q. If 2 A <= 2^53 q, each one is a double, so
// the result is S in any order.
//
// Compensated summation. Each addition yields its rounding error exactly, so S is the final sum
// plus at most n errors. Each error is a multiple of q, and at most 1.001 u A. SQLite adds them up
// in a double, in its order, and we do in ours. Both return the rounding of sum + total error.
//
//   1. If 2 n u A <= 2^53 q, every partial total of errors is a double. Both return S, correctly
//      rounded.
//   2. Otherwise, the k-th partial total is off by at most 1.01 k u^2 A. So SQLite's sum + total
//      error is within 0.51 (n + 1)^2 u^2 A of S. Ours adds the errors as a tree of at most n
//      additions, and is within 1.01 n^2 u^2 A. If ours is further than 2 (n + 1)^2 u^2 A from
//      every rounding boundary, both round to the same double.
//
// A zero result is +0.0 in any order, since both accumulators start at +0.0.
#include "core/aggregates/unordered_sum.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "core/common/platform/cpu.h"

namespace hashagg {
namespace {

constexpr double kUnitRoundoff = 0x1p-53;
constexpr double kMaxExactIntegerSum = 0x1p52;
constexpr double kMaxIntegerSum = 0x1.ffffp62;  // The margin covers the rounding of a bound.
constexpr double kMaxMagnitude = 0x1p900;
constexpr double kMinMagnitude = 0x1p-900;  // Below this, the bound of case 2 could underflow.
constexpr uint64_t kMaxRealCount = UINT32_MAX;

// The bits of `value` if it has type kType, or else those of zero.
template <Type kType, bool kIsOnlyType>
uint64_t SelectBits(const Value& value) {
  return kIsOnlyType ? value.bits : value.bits & -static_cast<uint64_t>(value.type == kType);
}

// The magnitude of an integer, less 1 if it is negative.
uint64_t FoldSign(uint64_t bits) { return bits ^ (static_cast<int64_t>(bits) >> 63); }

struct IntegerSum {
  uint64_t sum = 0;  // Modulo 2^64.
  uint64_t count = 0;
};

struct RealSum {
  // A double is its 53-bit significand times 2 to the power of its exponent field less this.
  static constexpr int kExponentBias = 1075;
  static constexpr uint32_t kNoLowestBit = 2 * kExponentBias - 200;

  // Knuth's TwoSum, which yields the rounding error without a comparison.
  void AddCompensated(double addend) {
    const double total = sum + addend;
    const double addend_part = total - sum;
    error += (sum - (total - addend_part)) + (addend - addend_part);
    sum = total;
  }

  // Leaves `count` to the caller.
  void Add(uint64_t bits) {
    const auto addend = std::bit_cast<double>(bits);
    AddCompensated(addend);
    magnitude += std::fabs(addend);
    const uint32_t position = (bits << 1 >> 53) + std::countr_zero(bits | uint64_t{1} << 52);
    lowest_bit = std::min(lowest_bit, position | -static_cast<uint32_t>(bits << 1 == 0));
  }

  void Combine(const RealSum& other) {
    AddCompensated(other.sum);
    error += other.error;
    magnitude += other.magnitude;
    count += other.count;
    lowest_bit = std::min(lowest_bit, other.lowest_bit);
  }

  double sum = 0;
  double error = 0;
  double magnitude = 0;  // A, to within a factor of 1 + n u.
  uint32_t count = 0;
  uint32_t lowest_bit = kNoLowestBit;  // The exponent of q, plus kExponentBias.
};

// Whether every order gives `reals.sum + reals.error`. `count` is n.
bool IsCertified(const RealSum& reals, double count, Summation summation) {
  if (!(reals.magnitude < kMaxMagnitude)) return false;
  // 2^53 q, as the exponent field of a double.
  const auto exact_limit = std::bit_cast<double>(uint64_t{reals.lowest_bit + 1} << 52);
  if (summation == Summation::kPlain) return 2 * reals.magnitude <= exact_limit;
  if (2 * count * reals.magnitude <= exact_limit / kUnitRoundoff) return true;

  RealSum rounded{.sum = reals.sum};
  rounded.AddCompensated(reals.error);
  const double result = std::fabs(rounded.sum);
  // The gap toward zero is never the larger one.
  const double gap = result - std::nextafter(result, 0.0);
  const double scale = (count + 1) * kUnitRoundoff;
  return reals.magnitude > kMinMagnitude &&
         std::fabs(rounded.error) + 2 * scale * scale * reals.magnitude < gap / 2;
}

// Integers and reals have separate state, and a column allocates only what its types need.
class UnorderedSum final : public Accumulator {
 public:
  UnorderedSum(SumResult result, const AccumulatorContext& context)
      : result_(result),
        summation_(context.host.summation),
        integers_(context.arena),
        reals_(context.arena) {}

  void Grow(size_t group_count) override {
    group_count_ = group_count;
    if (has_integers()) integers_.Grow(group_count);
    if (has_reals()) reals_.Grow(group_count);
  }

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    if (groups.empty()) return;
    const Vector values = arguments[0];
    if ((values.types & kInteger) != 0)
      values.only(kInteger) ? AddIntegers<true>(groups, values)
                            : AddIntegers<false>(groups, values);
    if ((values.types & kReal) != 0)
      values.only(kReal) ? AddReals<true>(groups, values) : AddReals<false>(groups, values);
    // Except in case 2, later rows cannot repair a failed proof, so a sample ends the scan early.
    if (summation_ == Summation::kPlain || !has_reals()) VerifyGroup(groups[0]);
  }

  void Combine(std::span<const GroupId> groups, const Accumulator& source,
               std::span<const GroupId> source_groups) override {
    const auto& other = static_cast<const UnorderedSum&>(source);
    if (std::exchange(latest_source_id_, other.id_) != other.id_) {
      real_count_ += other.real_count_;
      max_integer_ = std::max(max_integer_, other.max_integer_);
      integer_total_ += other.integer_total_;
    }
    if (other.has_integers()) {
      integers_.Grow(group_count_);
      integers_.ForEach(groups, [&](IntegerSum& state, size_t i) {
        const IntegerSum& addend = other.integers_[source_groups[i]];
        state.sum += addend.sum;
        state.count += addend.count;
      });
    }
    if (other.has_reals()) {
      reals_.Grow(group_count_);
      reals_.ForEach(
          groups, [&](RealSum& state, size_t i) { state.Combine(other.reals_[source_groups[i]]); });
    }
  }

  void VerifyOrderIndependence(Host& host) const override {
    constexpr size_t kInterruptCheckInterval = size_t{1} << 16;
    if (!has_reals() && integer_total_ <= GetIntegerLimit()) return;
    for (GroupId group = 0; group < group_count_; ++group) {
      if (group % kInterruptCheckInterval == 0) host.CheckInterrupt();
      VerifyGroup(group);
    }
  }

  void Emit(std::span<const GroupId> groups, Value* results) const override {
    if (has_reals()) {
      reals_.ForEach(groups, [&](const RealSum& reals, size_t i) {
        results[i] = GetResult(GetIntegers(groups[i]), reals);
      });
    } else if (has_integers()) {
      integers_.ForEach(groups, [&](const IntegerSum& integers, size_t i) {
        results[i] = GetResult(integers, {});
      });
    } else {
      std::fill_n(results, groups.size(), GetResult({}, {}));
    }
  }

 private:
  bool has_integers() const { return integers_.size() > 0; }
  bool has_reals() const { return reals_.size() > 0; }
  IntegerSum GetIntegers(GroupId group) const {
    return has_integers() ? integers_[group] : IntegerSum();
  }
  double GetIntegerLimit() const {
    return summation_ == Summation::kPlain && result_ != SumResult::kSum ? kMaxExactIntegerSum
                                                                         : kMaxIntegerSum;
  }

  template <bool kIsOnlyType>
  void AddIntegers(std::span<const GroupId> groups, const Vector values) {
    integers_.Grow(group_count_);
    const uint64_t all_bits = DispatchByCpuFeatures([=, this] {
      uint64_t folded = 0;
      integers_.UpdateEach(groups, [&folded, values](IntegerSum& state, size_t row) {
        const uint64_t bits = SelectBits<kInteger, kIsOnlyType>(values[row]);
        state.sum += bits;
        state.count += kIsOnlyType || values[row].type == kInteger;
        folded |= FoldSign(bits);
      });
      return folded;
    });
    const double bound = static_cast<double>(all_bits) + 1;
    max_integer_ = std::max(max_integer_, bound);
    double total = bound * static_cast<double>(groups.size());
    // The estimate is too coarse if a few values are very large.
    if (total > kMaxExactIntegerSum / 1024) {
      total = 0;
      for (const Value& value : std::span(values.values, groups.size()))
        total += value.type == kInteger ? std::fabs(value.number()) : 0;
    }
    integer_total_ += total;
  }

  template <bool kIsOnlyType>
  void AddReals(std::span<const GroupId> groups, const Vector values) {
    reals_.Grow(group_count_);
    real_count_ += groups.size();
    DispatchByCpuFeatures([=, this] {
      reals_.UpdateEach(groups, [values](RealSum& state, size_t row) {
        state.Add(SelectBits<kReal, kIsOnlyType>(values[row]));
        state.count += kIsOnlyType || values[row].type == kReal;
      });
    });
  }

  static void AddIntegerSum(RealSum& reals, const IntegerSum& integers) {
    reals.AddCompensated(static_cast<double>(static_cast<int64_t>(integers.sum)));
  }

  bool IsGroupCertified(GroupId group) const {
    if (real_count_ > kMaxRealCount) return false;
    const IntegerSum integers = GetIntegers(group);
    const double integer_magnitude =
        std::min(integer_total_, max_integer_ * static_cast<double>(integers.count));
    if (!has_reals() || reals_[group].count == 0) return integer_magnitude <= GetIntegerLimit();
    RealSum reals = reals_[group];
    if (integers.count > 0) {
      if (integer_magnitude > kMaxExactIntegerSum || integers.count > kMaxRealCount - reals.count)
        return false;
      AddIntegerSum(reals, integers);
      reals.magnitude += integer_magnitude;
      reals.lowest_bit = std::min<uint32_t>(reals.lowest_bit, RealSum::kExponentBias);
    }
    return IsCertified(reals, static_cast<double>(reals.count + integers.count), summation_);
  }

  void VerifyGroup(GroupId group) const {
    if (IsGroupCertified(group)) return;
    ThrowOrderDependentResult(result_ == SumResult::kSum     ? "sum"
                              : result_ == SumResult::kTotal ? "total"
                                                             : "avg");
  }

  Value GetResult(const IntegerSum& integers, RealSum reals) const {
    const uint64_t count = integers.count + reals.count;
    if (count == 0 && result_ != SumResult::kTotal) return Value::Null();
    if (reals.count == 0 && result_ == SumResult::kSum)
      return Value::Integer(static_cast<int64_t>(integers.sum));
    AddIntegerSum(reals, integers);
    const double total = reals.sum + reals.error;
    return Value::Real(result_ == SumResult::kAverage ? total / static_cast<double>(count) : total);
  }

  const SumResult result_;
  const Summation summation_;
  SegmentedArray<IntegerSum> integers_;
  SegmentedArray<RealSum> reals_;
  size_t group_count_ = 0;
  // Upper bounds over all groups: on the number of reals, on the magnitude of one integer, and on
  // the total magnitude of the integers.
  uint64_t real_count_ = 0;
  double max_integer_ = 0;
  double integer_total_ = 0;
  // Consecutive calls of Combine() with one source add its bounds only once.
  static inline std::atomic<uint64_t> next_id_ = 1;
  const uint64_t id_ = next_id_++;
  uint64_t latest_source_id_ = 0;
};

}  // namespace

std::unique_ptr<Accumulator> MakeUnorderedSum(SumResult result, const AccumulatorContext& context) {
  return std::make_unique<UnorderedSum>(result, context);
}

bool IsSumProofLikely(const ArgumentSample& sample) {
  // These leave room for some millions of rows in a group.
  const bool is_plain = sample.host.summation == Summation::kPlain;
  const double max_whole_number = is_plain ? 0x1p31 : 0x1p41;
  bool has_fraction = false;
  bool has_negative = false;
  bool has_positive = false;
  for (const Value& value : sample.values) {
    const double number = value.number();
    const bool is_exact = std::fabs(number) < max_whole_number && number == std::trunc(number);
    if (!is_exact && (value.type == kInteger || !(std::fabs(number) < kMaxMagnitude))) return false;
    has_fraction |= !is_exact;
    has_negative |= number < 0;
    has_positive |= number > 0;
  }
  // Case 2 fails with a probability of about n^2 u A / |S|, which is high if a group has the whole
  // table or its values cancel.
  return !has_fraction || (!is_plain && sample.has_keys && !(has_negative && has_positive));
}

}  // namespace hashagg
