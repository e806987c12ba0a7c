#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/common/host.h"

namespace hashagg {

// The offsets of local time from UTC, sampled on demand from the host's own 'localtime'. Between
// two adjacent samples that are equal, the offset is taken to be constant: no zone in the tz
// database changes its offset and restores it within 12 hours. Thread-safe.
class TimeZone {
 public:
  using SampleIndexes = std::vector<uint32_t>;

  // Returns the offset in seconds at `unix_time`. Returns nullopt within 6 hours of a transition,
  // outside the years 1971 to 2037, or after adding an unknown sample to `missing_samples`.
  std::optional<int> FindOffset(int64_t unix_time, SampleIndexes& missing_samples) const {
    if (unix_time < kFirstTime || unix_time >= kLastTime) return std::nullopt;
    const auto index = static_cast<uint32_t>((unix_time - kFirstTime) / kSampleSeconds);
    const int32_t before = samples_[index].load(std::memory_order_relaxed);
    const int32_t after = samples_[index + 1].load(std::memory_order_relaxed);
    if (before == kUnknown || after == kUnknown) {
      if (missing_samples.empty() || missing_samples.back() != index + 1)
        missing_samples.insert(missing_samples.end(), {index, index + 1});
      return std::nullopt;
    }
    return before == after ? std::optional(before - kBias) : std::nullopt;
  }

  // Asks `host` for `missing_samples` and those next to them, in fewer calls than the batch of
  // `row_count` rows would take itself.
  void LearnOffsets(SampleIndexes missing_samples, size_t row_count, Host& host);

 private:
  // SQLite maps the other years onto these, in a way that depends on its version.
  static constexpr int64_t kFirstTime = 31'708'800;    // 1971-01-03
  static constexpr int64_t kLastTime = 2'145'657'600;  // 2037-12-29
  static constexpr int64_t kSampleSeconds = 6 * 3600;
  static constexpr int32_t kUnknown = 0;
  static constexpr int32_t kBias = 1 << 20;  // Added to each offset, so that none is kUnknown.
  static_assert((kLastTime - kFirstTime) % kSampleSeconds == 0);

  std::vector<std::atomic<int32_t>> samples_ =
      std::vector<std::atomic<int32_t>>((kLastTime - kFirstTime) / kSampleSeconds + 1);
};

}  // namespace hashagg
