// The arithmetic and bitwise operators.
#include <absl/numeric/int128.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

// An operator's ComputeComputeIntegers() returns false on overflow, where SQLite recomputes with
// reals.
// If it divides, a right operand of zero gives NULL, whatever either function returns.
struct Add {
  static constexpr bool kDivides = false;
  static bool ComputeIntegers(int64_t a, int64_t b, int64_t& sum) {
    return !__builtin_add_overflow(a, b, &sum);
  }
  static double ComputeReals(double a, double b) { return a + b; }
};

struct Subtract {
  static constexpr bool kDivides = false;
  static bool ComputeIntegers(int64_t a, int64_t b, int64_t& difference) {
    return !__builtin_sub_overflow(a, b, &difference);
  }
  static double ComputeReals(double a, double b) { return a - b; }
};

struct Multiply {
  static constexpr bool kDivides = false;
  static bool ComputeIntegers(int64_t a, int64_t b, int64_t& product) {
    return !__builtin_mul_overflow(a, b, &product);
  }
  static double ComputeReals(double a, double b) { return a * b; }
};

struct Divide {
  static constexpr bool kDivides = true;
  static bool ComputeIntegers(int64_t a, int64_t b, int64_t& quotient) {
    if (a == INT64_MIN && b == -1) return false;
    quotient = a / (b + (b == 0));
    return true;
  }
  static double ComputeReals(double a, double b) { return a / (b + (b == 0)); }
};

template <typename Operator>
Value ApplyToIntegers(const Value& a, const Value& b) {
  int64_t result = 0;
  if (!Operator::ComputeIntegers(a.integer(), b.integer(), result) && AreAllNonNull(a, b))
      [[unlikely]] {
    return Value::Real(Operator::ComputeReals(a.number(), b.number()));
  }
  return MakeIntegerOrNull(AreAllNonNull(a, b) & (!Operator::kDivides || b.bits != 0), result);
}

template <typename Operator>
Value ApplyToReals(const Value& a, const Value& b) {
  const double right = GetRealOrZero(b);
  return MakeRealOrNull(AreAllNonNull(a, b) & (!Operator::kDivides || right != 0),
                        Operator::ComputeReals(GetRealOrZero(a), right));
}

template <typename Operator>
Value ApplyToValues(const Value& left, const Value& right) {
  const Value a = ToNumber(left);
  const Value b = ToNumber(right);
  const TypeSet types = a.type | b.type;
  if ((types & kDeferred) != 0) return Value::Deferred();
  if (types == kInteger) {
    const Value result = ApplyToIntegers<Operator>(a, b);
    if (result.type != kReal) return result;
  }
  // SQLite parses the text again, this time as a real.
  const Value x = a.type == kInteger ? ToReal(left) : a;
  const Value y = b.type == kInteger ? ToReal(right) : b;
  return x.is(kDeferred) || y.is(kDeferred) ? Value::Deferred() : ApplyToReals<Operator>(x, y);
}

bool AreIntegers(const Invocation& call) {
  return call.arguments[0].only(kInteger | kNull) && call.arguments[1].only(kInteger | kNull);
}

template <typename Operator>
Vector Calculate(const Invocation& call) {
  if (AreIntegers(call)) {
    return MapIntegers<2>(
        call, [](const Value& a, const Value& b) { return ApplyToIntegers<Operator>(a, b); });
  }
  const TypeSet left = call.arguments[0].types;
  const TypeSet right = call.arguments[1].types;
  if (((left | right) & kStrings) == 0 && (left & right & kInteger) == 0) {
    return MapValues<2>(call, [](auto& a, auto& b) { return ApplyToReals<Operator>(a, b); });
  }
  return MapValues<2>(call, [](auto& a, auto& b) { return ApplyToValues<Operator>(a, b); });
}

// Real operands are truncated to integers, but make the result a real.
Value ComputeRemainder(const Value& left, const Value& right) {
  const TypeSet types = ToNumber(left).type | ToNumber(right).type;
  if ((types & kDeferred) != 0) return Value::Deferred();
  const int64_t dividend = ToInteger(left).integer();
  const int64_t divisor = ToInteger(right).integer();
  if ((types & kNull) != 0 || divisor == 0) return Value::Null();
  const int64_t remainder = divisor == -1 ? 0 : dividend % divisor;
  return types == kInteger ? Value::Integer(remainder)
                           : Value::Real(static_cast<double>(remainder));
}

Vector ComputeRemainders(const Invocation& call) { return MapValues<2>(call, ComputeRemainder); }

// Divides by multiplying, after Granlund and Montgomery. The divisor is at least 2.
class Divisor {
 public:
  explicit Divisor(uint64_t divisor)
      : shift_(std::bit_width(divisor - 1) - 1),
        reciprocal_(absl::Uint128Low64((absl::uint128(1) << (64 + shift_)) / divisor) + 1) {}

  int64_t Divide(int64_t dividend) const {
    const uint64_t sign = MakeMask(dividend < 0);
    const uint64_t magnitude = (dividend ^ sign) - sign;
    const uint64_t quotient = absl::Uint128High64(absl::uint128(magnitude) * reciprocal_) >> shift_;
    return static_cast<int64_t>((quotient ^ sign) - sign);
  }

 private:
  int shift_;
  uint64_t reciprocal_;
};

// Wraps `general` with a fast path for integer operands and a constant divisor.
template <bool kReturnsRemainder>
FunctionPtr MakeDivision(const CallSite& site, Vector (*general)(const Invocation&)) {
  const Value right = site.arguments[1].value_or(Value::Null());
  if (right.type != kInteger || right.integer() < 2) return MakeFunction(general);
  return MakeFunction([=, divisor = Divisor(right.bits)](const Invocation& call) {
    if (!AreIntegers(call)) return general(call);
    return MapIntegers<1>(call, [=](const Value& left) {
      const int64_t quotient = divisor.Divide(left.integer());
      return MakeIntegerOrNull(
          AreAllNonNull(left),
          kReturnsRemainder ? left.integer() - quotient * right.integer() : quotient);
    });
  });
}

template <typename Combine>
FunctionPtr MakeBitwise(Combine combine) {
  const auto on_integers = [=](const Value& a, const Value& b) {
    return MakeIntegerOrNull(AreAllNonNull(a, b), combine(a.integer(), b.integer()));
  };
  return MakeFunction([=](const Invocation& call) {
    if (AreIntegers(call)) return MapIntegers<2>(call, on_integers);
    return MapValues<2>(call, [=](const Value& left, const Value& right) {
      const Value a = ToInteger(left);
      const Value b = ToInteger(right);
      return a.is(kDeferred) || b.is(kDeferred) ? Value::Deferred() : on_integers(a, b);
    });
  });
}

}  // namespace

FunctionPtr MakeAdd(const CallSite&) { return MakeFunction(&Calculate<Add>); }
FunctionPtr MakeSubtract(const CallSite&) { return MakeFunction(&Calculate<Subtract>); }
FunctionPtr MakeMultiply(const CallSite&) { return MakeFunction(&Calculate<Multiply>); }
FunctionPtr MakeDivide(const CallSite& site) {
  return MakeDivision<false>(site, Calculate<Divide>);
}
FunctionPtr MakeRemainder(const CallSite& site) {
  return MakeDivision<true>(site, ComputeRemainders);
}

FunctionPtr MakeBitAnd(const CallSite&) { return MakeBitwise(std::bit_and<>()); }
FunctionPtr MakeBitOr(const CallSite&) { return MakeBitwise(std::bit_or<>()); }

FunctionPtr MakeBitNot(const CallSite&) {
  return MakeRowFunction<1>([](const Value& value) {
    const Value integer = ToInteger(value);
    return integer.type == kInteger ? Value::Integer(~integer.integer()) : integer;
  });
}

// A negative count shifts the other way.
FunctionPtr MakeShift(const CallSite& site) {
  return MakeBitwise([left = site.name == "<<"](int64_t value, int64_t count) -> int64_t {
    const uint64_t distance = count < 0 ? -static_cast<uint64_t>(count) : count;
    if (left == (count < 0)) return value >> std::min<uint64_t>(distance, 63);
    return distance < 64 ? value << distance : 0;
  });
}

}  // namespace hashagg
