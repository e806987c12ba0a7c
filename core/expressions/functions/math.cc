// abs, sign, and the functions that round.
#include <algorithm>
#include <cmath>

#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

Value Abs(const Value& value) {
  if (value.is(kInteger | kNull)) {
    if (value.integer() == INT64_MIN) return Value::Deferred();
    return MakeIntegerOrNull(AreAllNonNull(value), std::abs(value.integer()));
  }
  // The sign of abs(-0.0) depends on the compiler that built the host.
  const Value real = value.type == kReal ? value : ToReal(value);
  if (real.type == kDeferred || real.bits == Value::Real(-0.0).bits) return Value::Deferred();
  return Value::Real(std::abs(real.real()));
}

// SQLite prints the real with that many places and parses it again. Versions print differently,
// but only near a tie, with many digits, or where a negative number becomes zero.
Value RoundToPlaces(double real, int64_t places) {
  constexpr double kMaxScaledValue = 1e12;
  constexpr double kTolerance = 1e-13;
  if (places > kMaxDecimalDigits) return Value::Deferred();
  const double scaled =
      std::abs(real) * static_cast<double>(GetPowerOfTen(static_cast<int>(places)));
  if (scaled >= kMaxScaledValue) return Value::Deferred();
  const auto whole = static_cast<int64_t>(scaled);
  const double past_tie = scaled - static_cast<double>(whole) - 0.5;
  const int64_t digits = whole + (past_tie > 0);
  if (std::abs(past_tie) <= scaled * kTolerance || (digits == 0 && std::signbit(real))) {
    return Value::Deferred();
  }
  const Value rounded = DecimalToReal(digits, static_cast<int>(places));
  return rounded.type == kReal ? Value::Real(std::copysign(rounded.real(), real)) : rounded;
}

Value Round(const Value& value, const Value& places) {
  if (!AreAllNonNull(value, places)) return Value::Null();
  const Value number = value.type == kReal ? value : ToReal(value);
  // Old versions read only the low 32 bits of `places`.
  if (number.type == kDeferred || places.type != kInteger || places.integer() < INT32_MIN) {
    return Value::Deferred();
  }
  const double real = number.real();
  if (places.integer() > 0) return RoundToPlaces(real, places.integer());
  if (std::abs(real) > 0x1p52) return number;
  return Value::Real(static_cast<double>(static_cast<int64_t>(real + std::copysign(0.5, real))));
}

// Integers stay integers, and what is not a number gives NULL.
template <typename ToWhole>
FunctionPtr MakeRoundingFunction(ToWhole to_whole) {
  return MakeRowFunction<1>([=](const Value& value) {
    const Value number = value.type == kText ? ApplyNumericAffinity(value) : value;
    if (number.type == kReal) return Value::Real(to_whole(number.real()));
    return number.is(kStrings) ? Value::Null() : number;
  });
}

}  // namespace

FunctionPtr MakeAbs(const CallSite&) {
  return MakeRowFunction<1>([](const Value& value) { return Abs(value); });
}

FunctionPtr MakeRound(const CallSite& site) {
  if (site.arguments.size() == 1) {
    return MakeRowFunction<1>([](const Value& value) { return Round(value, Value::Integer(0)); });
  }
  return MakeRowFunction<2>([](auto& value, auto& places) { return Round(value, places); });
}

FunctionPtr MakeFloor(const CallSite&) {
  return MakeRoundingFunction([](double real) { return std::floor(real); });
}

FunctionPtr MakeTruncate(const CallSite&) {
  return MakeRoundingFunction([](double real) { return std::trunc(real); });
}

FunctionPtr MakeSign(const CallSite&) {
  return MakeRowFunction<1>([](const Value& value) {
    const Value number = value.type == kText ? ApplyNumericAffinity(value) : value;
    if (number.is(kNumbers)) return Value::Integer((number.number() > 0) - (number.number() < 0));
    return number.is(kStrings) ? Value::Null() : number;
  });
}

FunctionPtr MakeCeiling(const CallSite&) {
  return MakeRoundingFunction([](double real) { return std::ceil(real); });
}

}  // namespace hashagg
