#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "core/common/fallback.h"

namespace hashagg {

// Counts the bytes that grow with the data against a limit. A charge also counts against the
// parent, if there is one. Thread-safe. Must outlive all that is charged to it.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit, MemoryBudget* parent = nullptr)
      : limit_(limit), parent_(parent) {}
  ~MemoryBudget() { assert(used_ == 0); }

  // Throws MemoryLimitExceeded, and charges nothing, if `bytes` do not fit.
  void ReserveBytes(size_t bytes) {
    size_t used = used_.load();
    do {
      if (bytes > limit_ - used) throw MemoryLimitExceeded();
    } while (!used_.compare_exchange_weak(used, used + bytes));
    try {
      if (parent_ != nullptr) parent_->ReserveBytes(bytes);
    } catch (const MemoryLimitExceeded&) {
      used_ -= bytes;
      throw;
    }
    size_t peak = peak_.load();
    while (peak < used + bytes && !peak_.compare_exchange_weak(peak, used + bytes)) {
    }
  }

  void ReleaseBytes(size_t bytes) noexcept {
    assert(bytes <= used_);
    used_ -= bytes;
    if (parent_ != nullptr) parent_->ReleaseBytes(bytes);
  }

  size_t limit() const { return limit_; }
  size_t used() const { return used_; }
  size_t peak() const { return peak_; }
  // The largest charge that this budget and its ancestors would accept now.
  size_t GetAvailableBytes() const {
    return std::min(limit_ - used_, parent_ != nullptr ? parent_->GetAvailableBytes() : SIZE_MAX);
  }

 private:
  const size_t limit_;
  MemoryBudget* const parent_;
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> peak_ = 0;
};

}  // namespace hashagg
