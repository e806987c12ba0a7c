// A compact byte form of values, for rows that are buffered or spilled. It never outlives a
// statement, and only the engine writes it, so reading checks nothing.
#pragma once

#include <bit>
#include <cstring>

#include "core/common/bytes.h"
#include "core/common/value.h"

namespace hashagg {

// A value is a byte for its type and the width of a word; that word, without its high zero bytes;
// and a string's bytes. The word is a number's bits or a string's size.
inline constexpr size_t kEncodingOverhead = 9;

// `out` needs room for kEncodingOverhead + value.size bytes. Returns the end of the value.
inline char* EncodeValue(const Value& value, char* out) {
  const uint64_t word = value.is(kStrings) ? value.size : value.bits;
  const auto width = static_cast<unsigned>(std::bit_width(word) + 7) / 8;
  *out = static_cast<char>(std::countr_zero(uint32_t{value.type}) << 4 | width);
  Store(out + 1, word);
  out += 1 + width;
  if (value.size > 0) std::memcpy(out, value.data(), value.size);
  return out + value.size;
}

// Advances `in`, and reads up to eight bytes past the value. A string points into the input.
inline Value DecodeValue(const char*& in) {
  const auto type = static_cast<Type>(1U << (*in >> 4));
  const size_t width = *in & 0xf;
  const uint64_t word = Load<uint64_t>(in + 1) & MaskFirstBytes(width);
  in += 1 + width;
  if ((type & kStrings) == 0) return {word, 0, type};
  in += word;
  return Value::String(type, {in - word, word});
}

// At least the bytes that EncodeValue() needs for all of `batch`.
inline size_t GetMaxEncodedSize(const Batch& batch) {
  size_t bytes = batch.row_count * batch.columns.size() * kEncodingOverhead;
  for (const Vector& column : batch.columns) {
    if ((column.types & kStrings) == 0) continue;
    for (size_t row = 0; row < batch.row_count; ++row) bytes += column[row].size;
  }
  return bytes;
}

inline char* EncodeRow(const Batch& batch, size_t row, char* out) {
  for (const Vector& column : batch.columns) out = EncodeValue(column[row], out);
  return out;
}

}  // namespace hashagg
