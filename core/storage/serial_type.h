// A record's header gives each field a serial type, which says its storage class and its size.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/common/bytes.h"
#include "core/common/value.h"

namespace hashagg {

inline constexpr uint64_t kFirstStringSerialType = 12;

// How to turn a field whose serial type is one byte into a Value, without a branch:
//
//   bits = (eight big-endian bytes >> shift & keep) + add + (its address & keep_address)
struct SerialTypes {
  static constexpr size_t kCount = 128;

  struct Tail {
    uint32_t size;
    Type type;  // kDeferred for the two serial types that are reserved.
  };

  std::array<Tail, kCount> tail;
  std::array<uint64_t, kCount> keep;
  std::array<uint64_t, kCount> add;
  std::array<uint64_t, kCount> keep_address;
  std::array<uint8_t, kCount> shift;
  std::array<uint8_t, kCount> stored_size;
};

inline constexpr SerialTypes kSerialTypes = [] {
  constexpr std::array<uint8_t, 8> kNumberSizes = {0, 1, 2, 3, 4, 6, 8, 8};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): every type is assigned below.
  SerialTypes types{};
  types.tail[0].type = kNull;
  for (size_t i = 1; i < kNumberSizes.size(); ++i) {
    types.tail[i].type = i == 7 ? kReal : kInteger;
    types.keep[i] = ~uint64_t{0};
    types.shift[i] = static_cast<uint8_t>(64 - 8 * kNumberSizes[i]);
    types.stored_size[i] = kNumberSizes[i];
  }
  types.tail[8].type = types.tail[9].type = kInteger;
  types.add[9] = 1;
  types.tail[10].type = types.tail[11].type = kDeferred;
  for (size_t i = kFirstStringSerialType; i < SerialTypes::kCount; ++i) {
    types.stored_size[i] = static_cast<uint8_t>((i - kFirstStringSerialType) / 2);
    types.tail[i] = {types.stored_size[i], i % 2 == 0 ? kBlob : kText};
    types.keep_address[i] = ~uint64_t{0};
  }
  return types;
}();

// Maps the serial type of a longer string to the largest one-byte type of its storage class.
inline size_t ClampSerialType(uint64_t serial_type) {
  return std::min<uint64_t>(serial_type, SerialTypes::kCount - 2 + (serial_type & 1));
}

inline uint64_t GetStoredSize(uint64_t serial_type) {
  const size_t clamped = ClampSerialType(serial_type);
  return kSerialTypes.stored_size[clamped] + (serial_type - clamped) / 2;
}

// Reads eight bytes at `data`. The type is always right, and the rest if it is among `kExpected`.
// A real may be NaN.
template <TypeSet kExpected>
Value DecodeField(size_t serial_type, const uint8_t* data) {
  struct {
    uint64_t bits;
    uint64_t tail;
  } words{0, std::bit_cast<uint64_t>(kSerialTypes.tail[serial_type])};
  if constexpr ((kExpected & kNumbers) != 0) {
    const int64_t number =
        static_cast<int64_t>(LoadBigEndian64(data)) >> kSerialTypes.shift[serial_type];
    words.bits = (number & kSerialTypes.keep[serial_type]) + kSerialTypes.add[serial_type];
  }
  if constexpr ((kExpected & kStrings) != 0) {
    const uint64_t keep =
        kExpected == kStrings ? ~uint64_t{0} : kSerialTypes.keep_address[serial_type];
    words.bits += reinterpret_cast<uintptr_t>(data) & keep;
  }
  return std::bit_cast<Value>(words);
}

// A REAL column stores whole numbers as integers. SQLite never writes a NaN, and reads one as NULL.
inline Value ApplyRealAffinity(const Value& value) {
  return value.is(kNumbers) ? Value::Real(value.number()) : value;
}

inline Value DecodeRealField(size_t serial_type, const uint8_t* data) {
  constexpr size_t kRealSerialType = 7;
  constexpr uint64_t kInfinity = 0x7ff0000000000000;
  const uint64_t bits = LoadBigEndian64(data);
  if (serial_type == kRealSerialType && bits << 1 <= kInfinity << 1) [[likely]]
    return {bits, 0, kReal};
  return ApplyRealAffinity(DecodeField<kNull | kNumbers | kStrings>(serial_type, data));
}

inline Value DecodeAnyField(uint64_t serial_type, const uint8_t* data) {
  const size_t clamped = ClampSerialType(serial_type);
  Value value = DecodeField<kNull | kNumbers | kStrings>(clamped, data);
  value.size += static_cast<uint32_t>((serial_type - clamped) / 2);
  return value;
}

}  // namespace hashagg
