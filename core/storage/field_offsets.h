// Reads sixteen bytes of a record's header at once.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/storage/serial_type.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace hashagg {

inline constexpr size_t kFieldsPerBlock = 16;
// An offset is one byte. This value represents any offset of 255 or more.
inline constexpr uint8_t kOffsetOverflow = 255;

// Given sixteen bytes of a header and the offset at which the first of their fields starts, writes
// the offset at which each ends. Returns a bit for each byte that is not a whole serial type; the
// offsets from the first such byte on are unspecified.
inline uint32_t ComputeFieldEndsPortably(const uint8_t* serial_types, uint8_t start,
                                         uint8_t* ends) {
  uint32_t partial = 0;
  uint32_t end = start;
  for (size_t i = 0; i < kFieldsPerBlock; ++i) {
    partial |= uint32_t{serial_types[i] >= 0x80} << i;
    end += GetStoredSize(serial_types[i] & 0x7f);
    ends[i] = static_cast<uint8_t>(std::min<uint32_t>(end, kOffsetOverflow));
  }
  return partial;
}

#ifdef __SSE2__
// The size for each byte of `types` that is a whole serial type.
inline __m128i ComputeStoredSizes(__m128i types) {
  const auto all = [](char byte) { return _mm_set1_epi8(byte); };
  // Types 0 to 4 are their own size; 5, 6 and 7 are 6, 8 and 8; 8 to 11 are empty.
  const __m128i wide = _mm_subs_epu8(types, all(4));
  const __m128i numbers =
      _mm_and_si128(_mm_min_epu8(_mm_add_epi8(types, wide), all(8)), _mm_cmplt_epi8(types, all(8)));
  const __m128i strings = _mm_avg_epu8(_mm_subs_epu8(types, all(13)), _mm_setzero_si128());
  return _mm_or_si128(numbers, strings);
}
#endif

// SSE2 is part of x86-64 itself, so there is nothing to detect.
inline uint32_t ComputeFieldEnds(const uint8_t* serial_types, uint8_t start, uint8_t* ends) {
#ifdef __SSE2__
  const auto types = Load<__m128i>(serial_types);
  __m128i sums = _mm_adds_epu8(ComputeStoredSizes(types), _mm_cvtsi32_si128(start));
  sums = _mm_adds_epu8(sums, _mm_slli_si128(sums, 1));
  sums = _mm_adds_epu8(sums, _mm_slli_si128(sums, 2));
  sums = _mm_adds_epu8(sums, _mm_slli_si128(sums, 4));
  sums = _mm_adds_epu8(sums, _mm_slli_si128(sums, 8));
  Store(ends, sums);
  return static_cast<uint32_t>(_mm_movemask_epi8(types));
#else
  return ComputeFieldEndsPortably(serial_types, start, ends);
#endif
}

struct SkippedFields {
  int field_count = 0;
  int header_bytes = 0;
  uint32_t stored_bytes = 0;
};

// Passes at most `max_count` of the serial types in the sixteen bytes at `serial_types`. It passes
// none without vector instructions, or if one has three bytes or is not in its shortest form.
inline SkippedFields SkipFields([[maybe_unused]] const uint8_t* serial_types,
                                [[maybe_unused]] int max_count) {
#ifdef __SSE2__
  static constexpr std::array<uint64_t, 4> kLaneMasks = {~uint64_t{0}, ~uint64_t{0}, 0, 0};
  constexpr int kBlockBytes = kFieldsPerBlock;
  const auto block = Load<__m128i>(serial_types);
  const auto continues = static_cast<uint32_t>(_mm_movemask_epi8(block));
  const auto count_continued = [=](int bytes) {
    return std::popcount(continues & ((1U << bytes) - 1));
  };
  // Each round adds a byte for each two-byte type that is covered so far.
  int bytes = std::min(max_count, kBlockBytes);
  for (int round = 0; round < 2; ++round)
    bytes = std::min(max_count + count_continued(bytes), kBlockBytes);
  if ((continues & continues >> 1 & ((1U << bytes) - 1)) != 0) return {};
  bytes -= static_cast<int>(continues >> (bytes - 1) & 1);

  const __m128i zero = _mm_setzero_si128();
  const __m128i types = _mm_and_si128(
      block, Load<__m128i>(reinterpret_cast<const char*>(&kLaneMasks) + kBlockBytes - bytes));
  const __m128i is_high = _mm_cmplt_epi8(types, zero);
  const __m128i is_low = _mm_slli_si128(is_high, 1);
  if (_mm_movemask_epi8(_mm_cmpeq_epi8(types, _mm_set1_epi8(-0x80))) != 0) return {};

  // A two-byte type is a string of 64 high + low / 2 - 6 bytes.
  const __m128i low_bits = _mm_set1_epi8(0x7f);
  const __m128i highs = _mm_and_si128(_mm_and_si128(types, low_bits), is_high);
  const __m128i lows = _mm_and_si128(_mm_and_si128(_mm_srli_epi16(types, 1), low_bits), is_low);
  const __m128i wholes = _mm_andnot_si128(_mm_or_si128(is_high, is_low), ComputeStoredSizes(types));
  const __m128i sums = _mm_add_epi64(_mm_sad_epu8(_mm_or_si128(wholes, lows), zero),
                                     _mm_slli_epi64(_mm_sad_epu8(highs, zero), 6));
  const int total = _mm_cvtsi128_si32(_mm_add_epi64(sums, _mm_unpackhi_epi64(sums, sums)));
  const int continued_count = count_continued(bytes);
  return {bytes - continued_count, bytes, static_cast<uint32_t>(total - 6 * continued_count)};
#else
  return {};
#endif
}

}  // namespace hashagg
