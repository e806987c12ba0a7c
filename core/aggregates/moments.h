// Variance, deviation, covariance and correlation, as PostgreSQL defines them.
//
// Sums are taken around an origin near the mean, to limit catastrophic cancellation. The origin is
// the first value, and moves to the mean each time the count doubles. It then stays within about
// one deviation of the mean, whatever the values, and a row costs no division.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "core/aggregates/accumulator.h"

namespace hashagg {

// One variable's origin, and the sum of its offsets from that.
class Axis {
 public:
  void Start(const Value& first) { origin_ = first.number(); }

  // Returns the number's offset.
  double Add(const Value& number) {
    const double offset =
        number.type == kReal ? number.real() - origin_ : GetOffset(number.integer());
    sum_ += offset;
    return offset;
  }

  // Returns a copy whose origin is the double nearest to the mean of the `count` values.
  Axis Recenter(double count) const {
    Axis recentered;
    recentered.origin_ = origin_ + sum_ / count;
    recentered.sum_ = sum_ - count * (recentered.origin_ - origin_);
    return recentered;
  }

  // How much the sum of products of two axes' offsets exceeds that sum taken around their means.
  friend double ComputeMeanCorrection(const Axis& x, const Axis& y, double count) {
    return x.sum_ * (y.sum_ / count);
  }

 private:
  // In two parts, since a double may not hold the integer.
  double GetOffset(int64_t integer) const {
    const int64_t low = integer % 2048;
    return (static_cast<double>(integer - low) - origin_) + static_cast<double>(low);
  }

  double origin_ = 0;
  double sum_ = 0;
};

// The count, and the sums of products, of one or two variables.
template <size_t kVariables>
class Moments {
 public:
  static constexpr size_t kArguments = kVariables;

  // With one variable, `y` is `x`.
  void Add(const Value& x, const Value& y) {
    if ((count_ & (count_ - 1)) == 0) [[unlikely]] {
      MoveOrigins(x, y);
    }
    ++count_;
    const double dx = axes_[0].Add(x);
    products_[0] += dx * dx;
    if constexpr (kVariables == 2) {
      const double dy = axes_[1].Add(y);
      products_[1] += dx * dy;
      products_[2] += dy * dy;
    }
  }

  double count() const { return static_cast<double>(count_); }

  // The sum of products of variables `i` and `j`, taken around their means.
  double GetComoment(size_t i, size_t j) const {
    const double comoment = products_[i + j] - ComputeMeanCorrection(axes_[i], axes_[j], count());
    return i == j && comoment < 0 ? 0 : comoment;
  }

 private:
  void MoveOrigins(const Value& x, const Value& y) {
    const Moments before = *this;
    for (size_t i = 0; i < kVariables; ++i) {
      if (count_ == 0) {
        axes_[i].Start(i == 0 ? x : y);
        continue;
      }
      axes_[i] = axes_[i].Recenter(count());
      for (size_t j = 0; j <= i; ++j) {
        products_[i + j] =
            before.GetComoment(j, i) + ComputeMeanCorrection(axes_[j], axes_[i], count());
      }
    }
  }

  uint64_t count_ = 0;
  std::array<Axis, kVariables> axes_;
  std::array<double, 2 * kVariables - 1> products_{};  // Of variables i and j, at i + j.
};

// Subtracted from the count to give the divisor (Bessel's correction).
enum DegreesOfFreedomCorrection { kPopulation = 0, kSample = 1 };

// Of one variable, this is its variance.
template <size_t kVariables, DegreesOfFreedomCorrection kCorrection>
struct Covariance : Moments<kVariables> {
  Value GetResult() const {
    const double degrees = this->count() - static_cast<int>(kCorrection);
    return degrees > 0 ? Value::Real(this->GetComoment(0, kVariables - 1) / degrees)
                       : Value::Null();
  }
};

template <DegreesOfFreedomCorrection kCorrection>
using Variance = Covariance<1, kCorrection>;

template <DegreesOfFreedomCorrection kCorrection>
struct Deviation : Variance<kCorrection> {
  Value GetResult() const {
    const Value variance = Variance<kCorrection>::GetResult();
    return variance.type == kNull ? variance : Value::Real(std::sqrt(variance.real()));
  }
};

struct Correlation : Moments<2> {
  Value GetResult() const {
    if (count() == 0) return Value::Null();
    const double xx = GetComoment(0, 0);
    const double yy = GetComoment(1, 1);
    if (xx == 0 || yy == 0) return Value::Null();
    // One square root has less rounding error than two, but xx * yy may overflow or underflow.
    const double scale =
        std::isnormal(xx * yy) ? std::sqrt(xx * yy) : std::sqrt(xx) * std::sqrt(yy);
    return Value::Real(std::clamp(GetComoment(0, 1) / scale, -1.0, 1.0));
  }
};

// Its arguments are numbers or NULL, and a row with a NULL argument is skipped.
template <typename State>
class Statistic : public StateAccumulator<State> {
 public:
  using StateAccumulator<State>::StateAccumulator;

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    const Vector x = arguments[0];
    const Vector y = arguments[State::kArguments - 1];
    this->states_.ForEach(groups, [=](State& state, size_t row) {
      if (((x[row].type | y[row].type) & kNull) == 0) state.Add(x[row], y[row]);
    });
  }
};

}  // namespace hashagg
