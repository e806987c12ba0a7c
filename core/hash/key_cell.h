#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/common/bytes.h"
#include "core/common/value.h"

namespace hashagg {

// One column of one key, in two words. Values that SQLite compares as equal get equal cells, and no
// others do.
//
//                 low              high, bytes 0-6        high, byte 7
//   NULL          0                0                      kNullTag
//   1 and 1.0     1                0                      kIntegerTag + representation
//   1.5           its bits         0                      kRealTag
//   'abc'         abc              bytes 8 to 14          kTextTag + 3
//   long text     address          size, 24 hash bits     kLongTextTag
//
// The representation bits, which comparisons ignore, let ToValue() restore an integral real. Text
// is folded or trimmed for its collation before it gets here.
struct KeyCell {
  static constexpr size_t kMaxInlineBytes = 15;

  enum Tag : uint64_t {
    kTextTag = 0,
    kBlobTag = 16,
    kNullTag = 32,
    kIntegerTag,
    kRealTag,
    kLongTextTag,
    kLongBlobTag,
  };
  static constexpr int kTagShift = 56;
  static constexpr uint64_t kRealRepresentation = uint64_t{1} << 62;
  static constexpr uint64_t kNegativeZeroRepresentation = uint64_t{1} << 63;
  static constexpr uint64_t kRepresentationMask = kRealRepresentation | kNegativeZeroRepresentation;

  static KeyCell Tagged(uint64_t tag, uint64_t low) { return {low, tag << kTagShift}; }

  uint64_t tag() const { return identity() >> kTagShift; }
  uint64_t identity() const { return high & ~kRepresentationMask; }
  bool is_long() const { return tag() >= kLongTextTag; }
  std::string_view long_bytes() const {
    return {reinterpret_cast<const char*>(static_cast<uintptr_t>(low)),
            static_cast<uint32_t>(high)};
  }

  // A short string points into the cell.
  Value ToValue() const {
    const uint64_t kind = tag();
    if (kind < kNullTag) {
      const Type type = kind < kBlobTag ? kText : kBlob;
      return Value::String(type, {reinterpret_cast<const char*>(this), kind & kMaxInlineBytes});
    }
    if (kind == kIntegerTag) {
      if ((high & kRepresentationMask) == 0) return {low, 0, kInteger};
      const auto whole = static_cast<double>(static_cast<int64_t>(low));
      return Value::Real((high & kNegativeZeroRepresentation) != 0 ? -0.0 : whole);
    }
    if (kind == kRealTag) return {low, 0, kReal};
    if (kind == kNullTag) return Value::Null();
    return Value::String(kind == kLongTextTag ? kText : kBlob, long_bytes());
  }

  uint64_t low;
  uint64_t high;
};

// Zero if the cells are equal. Requires that `a` or `b` is not long.
inline uint64_t ComputeInlineDifference(const KeyCell& a, const KeyCell& b) {
  return (a.low ^ b.low) | ((a.high ^ b.high) & ~KeyCell::kRepresentationMask);
}

inline bool operator==(const KeyCell& a, const KeyCell& b) {
  if (a.identity() != b.identity()) return false;
  if (!a.is_long()) return a.low == b.low;
  // The sizes and 24 bits of hash agree, so a mismatch is too rare for an early exit to help.
  const char* const x = a.long_bytes().data();
  const char* const y = b.long_bytes().data();
  const auto difference_at = [=](size_t at) {
    return (Load<uint64_t>(x + at) ^ Load<uint64_t>(y + at)) |
           (Load<uint64_t>(x + at + 8) ^ Load<uint64_t>(y + at + 8));
  };
  const size_t last = a.long_bytes().size() - 16;
  uint64_t difference = difference_at(last);
  for (size_t at = 0; at < last; at += 16) difference |= difference_at(at);
  return difference == 0;
}

}  // namespace hashagg
