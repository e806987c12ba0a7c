#pragma once

#include <absl/numeric/int128.h>

#include <chrono>
#include <cstdint>
#include <string_view>

#include "core/common/bytes.h"

namespace hashagg {

// A seeded multiply-and-fold hash. No result ever depends on it.
class Hasher {
 public:
  // Seeded from the clock and the stack's address, so that no data set collides in every run.
  Hasher() {
    const auto now =
        static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    first_ = Fold(now ^ kPi, reinterpret_cast<uintptr_t>(&now) ^ kGoldenRatio);
    second_ = Fold(first_, kPi) | kHighBit;
  }

  // For tests: every hash is the same.
  static Hasher Colliding() {
    Hasher hasher;
    hasher.spread_ = 0;
    return hasher;
  }

  // Adds two words to `hash`, which starts at zero. The high bits are the best distributed.
  uint64_t Mix(uint64_t hash, uint64_t a, uint64_t b) const {
    return Fold(hash ^ a ^ first_, b ^ second_) * spread_;
  }

  // Requires bytes.size() >= 16.
  uint64_t HashLong(std::string_view bytes) const {
    uint64_t hash = 0;
    const char* last = bytes.data() + bytes.size() - 16;
    for (const char* at = bytes.data(); at < last; at += 16) {
      hash = Mix(hash, Load<uint64_t>(at), Load<uint64_t>(at + 8));
    }
    return Mix(hash, Load<uint64_t>(last), Load<uint64_t>(last + 8));
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  static constexpr uint64_t kPi = 0x243f6a8885a308d3;
  static constexpr uint64_t kHighBit = uint64_t{1} << 63;

  static uint64_t Fold(uint64_t a, uint64_t b) {
    const absl::uint128 product = absl::uint128(a) * b;
    return absl::Uint128High64(product) ^ absl::Uint128Low64(product);
  }

  uint64_t first_;
  uint64_t second_;
  uint64_t spread_ = kGoldenRatio;
};

}  // namespace hashagg
