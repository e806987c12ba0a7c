// One SQL value, and a column of them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace hashagg {

// Storage classes, in SQLite's sort order. Each is a bit, so that a TypeSet can hold several.
enum Type : uint32_t {
  kNull = 1,
  kInteger = 2,
  kReal = 4,
  kText = 8,
  kBlob = 16,
  kDeferred = 32,  // A function's result that is left for the host to compute.
};

using TypeSet = uint32_t;
inline constexpr TypeSet kNumbers = kInteger | kReal;
inline constexpr TypeSet kStrings = kText | kBlob;

// The engine reads short strings a word at a time, so this many bytes after a string in a Vector
// must be readable. Arenas and page buffers guarantee it.
inline constexpr size_t kStringPadding = 16;

// A value that does not own its bytes. A real is never NaN.
struct Value {
  static Value Null() { return {0, 0, kNull}; }
  static Value Deferred() { return {0, 0, kDeferred}; }
  static Value Integer(int64_t integer) { return {static_cast<uint64_t>(integer), 0, kInteger}; }
  // As in SQLite, NaN becomes NULL.
  static Value Real(double real) {
    return real == real ? Value{std::bit_cast<uint64_t>(real), 0, kReal} : Null();
  }
  static Value String(Type type, std::string_view bytes) {
    return {reinterpret_cast<uintptr_t>(bytes.data()), static_cast<uint32_t>(bytes.size()), type};
  }
  static Value Text(std::string_view bytes) { return String(kText, bytes); }
  static Value Blob(std::string_view bytes) { return String(kBlob, bytes); }

  bool is(TypeSet types) const { return (type & types) != 0; }
  int64_t integer() const { return static_cast<int64_t>(bits); }
  double real() const { return std::bit_cast<double>(bits); }
  // An integer or a real, as a real.
  double number() const { return type == kReal ? real() : static_cast<double>(integer()); }
  const char* data() const { return reinterpret_cast<const char*>(static_cast<uintptr_t>(bits)); }
  std::string_view bytes() const { return {data(), size}; }

  uint64_t bits;  // Zero for NULL.
  uint32_t size;  // Zero unless text or a blob.
  Type type;
};

// A view of one column of a batch. Loops specialise on `types`, which may hold more types than
// the values have, but never fewer.
struct Vector {
  const Value& operator[](size_t row) const { return values[row]; }
  bool only(TypeSet allowed) const { return (types & ~allowed) == 0; }

  const Value* values = nullptr;
  TypeSet types = 0;
};

// Rows in scan order, a column at a time. Valid until its producer makes the next one.
struct Batch {
  size_t row_count = 0;
  std::vector<Vector> columns;
};

}  // namespace hashagg
