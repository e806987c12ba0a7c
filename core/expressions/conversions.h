// SQLite's conversions of one value. NULL stays NULL, and the result is Value::Deferred() wherever
// versions may disagree. Blobs are read as UTF-8.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/common/memory/arena.h"
#include "core/common/value.h"

namespace hashagg {

// The number at the start of some text, which is 0 if there is none.
struct NumericPrefix {
  Value integer;  // The digits before any point or exponent.
  Value number;   // A real if it has a point or an exponent.
  bool complete;  // Whether the text is a number and nothing else, spaces aside.
};
NumericPrefix ParseNumber(std::string_view text);

inline constexpr int kMaxDecimalDigits = 15;  // Any integer this long is exact as a real.
int64_t GetPowerOfTen(int exponent);          // Up to kMaxDecimalDigits.

// `digits` / 10^`places` as SQLite would parse it. Neither may exceed kMaxDecimalDigits digits.
Value DecimalToReal(uint64_t digits, int places);

// As an operand of arithmetic.
inline Value ToNumber(const Value& value) {
  return value.is(kStrings) ? ParseNumber(value.bytes()).number : value;
}

// The conversions of CAST.
Value ToInteger(const Value& value);
Value ToReal(const Value& value);
Value NumberToText(const Value& number, Arena& arena);
inline Value ToText(const Value& value, Arena& arena) {
  if (value.is(kNumbers)) return NumberToText(value, arena);
  return value.type == kBlob ? Value::Text(value.bytes()) : value;
}

// Converts text that is a complete number to that number. Returns any other value unchanged.
Value ApplyNumericAffinity(const Value& value);

// Converts a real that equals an integer to that integer. Returns any other value unchanged.
Value PreferInteger(const Value& value);

}  // namespace hashagg
