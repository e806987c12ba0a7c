// Unaligned loads and stores.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace hashagg {

static_assert(std::endian::native == std::endian::little,
              "Short strings are packed into words with their first byte lowest.");

template <typename T>
T Load(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof(T));
  return value;
}

template <typename T>
void Store(void* target, T value) {
  std::memcpy(target, &value, sizeof(T));
}

inline uint32_t LoadBigEndian16(const void* source) {
  return __builtin_bswap16(Load<uint16_t>(source));
}
inline uint32_t LoadBigEndian32(const void* source) {
  return __builtin_bswap32(Load<uint32_t>(source));
}
inline uint64_t LoadBigEndian64(const void* source) {
  return __builtin_bswap64(Load<uint64_t>(source));
}

// Copies in steps of sixteen bytes, and so may read and write up to 15 bytes past `bytes.size()`.
inline void CopyPadded(std::string_view bytes, char* target) {
  constexpr size_t kStep = 16;
  constexpr size_t kMaxInlineBytes = 256;
  if (bytes.size() > kMaxInlineBytes) {
    std::memcpy(target, bytes.data(), bytes.size());
    return;
  }
  for (size_t i = 0; i < bytes.size(); i += kStep) {
    std::memcpy(target + i, bytes.data() + i, kStep);
    // Keeps the compiler from turning the loop back into a call.
    asm("" : "+r"(i));
  }
}

// A mask of the first `count` bytes of a word, or of all eight.
constexpr uint64_t MaskFirstBytes(size_t count) {
  return count >= 8 ? ~uint64_t{0} : (uint64_t{1} << (8 * count)) - 1;
}

inline constexpr uint64_t kLowBitOfEachByte = 0x0101010101010101;
inline constexpr uint64_t kHighBitOfEachByte = 0x8080808080808080;
inline constexpr size_t kWordBytes = sizeof(uint64_t);

constexpr uint64_t BroadcastByte(uint8_t byte) { return byte * kLowBitOfEachByte; }

// Sets the high bit of each byte that is below `limit`, and perhaps of bytes after the first such.
inline uint64_t MarkBytesBelow(uint64_t word, uint8_t limit) {
  return (word - BroadcastByte(limit)) & ~word & kHighBitOfEachByte;
}

// `a` and `b` must each be followed by kWordBytes readable bytes.
inline bool AreBytesEqual(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() > kWordBytes) return a == b;
  return ((Load<uint64_t>(a.data()) ^ Load<uint64_t>(b.data())) & MaskFirstBytes(a.size())) == 0;
}

}  // namespace hashagg
