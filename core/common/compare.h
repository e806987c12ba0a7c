// SQLite's order of values: NULL, numbers, text under a collation, blobs.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/common/value.h"

namespace hashagg {

enum class Collation : uint8_t { kBinary, kNoCase, kRTrim };

// Each returns a negative number, zero or a positive number.
int CompareText(std::string_view a, std::string_view b, Collation collation);
int CompareIntegerWithReal(int64_t a, double b);

template <typename T>
int CompareScalars(T a, T b) {
  return static_cast<int>(a > b) - static_cast<int>(a < b);
}

// NULL equals NULL here, as it does in GROUP BY.
inline int Compare(const Value& a, const Value& b, Collation collation) {
  if (a.type == b.type) {
    if (a.type == kInteger) return CompareScalars(a.integer(), b.integer());
    if (a.type == kReal) return CompareScalars(a.real(), b.real());
    if (a.type == kNull) return 0;
    return CompareText(a.bytes(), b.bytes(), a.type == kText ? collation : Collation::kBinary);
  }
  if (a.type == kInteger && b.type == kReal) return CompareIntegerWithReal(a.integer(), b.real());
  if (a.type == kReal && b.type == kInteger) return -CompareIntegerWithReal(b.integer(), a.real());
  return CompareScalars(a.type, b.type);
}

// Whether `a` and `b` have the same type and the same bits or bytes.
inline bool AreIdentical(const Value& a, const Value& b) {
  return a.type == b.type && (a.is(kStrings) ? a.bytes() == b.bytes() : a.bits == b.bits);
}

// The part of `text` that the RTRIM collation compares.
inline std::string_view TrimTrailingSpaces(std::string_view text) {
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace hashagg
