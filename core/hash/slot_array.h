#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/common/fallback.h"
#include "core/common/host.h"
#include "core/common/memory/buffer.h"

namespace hashagg {

// The slots of an open-addressing hash table with linear probing. Slot{} is empty. A hash's high
// bits choose its slot, so that growth reads and writes both arrays from front to back.
template <typename Slot>
class SlotArray {
 public:
  explicit SlotArray(MemoryBudget* budget) : budget_(budget) {}

  size_t GetInitialIndex(uint64_t hash) const { return hash >> shift_; }
  size_t GetNextIndex(size_t index) const { return (index + 1) & (capacity_ - 1); }
  // There is an empty slot after the last, so that a lookup may read two at once.
  Slot* data() const { return slots_.data(); }
  int shift() const { return shift_; }
  bool exceeds_cache() const { return capacity_ * sizeof(Slot) > kCachedBytes; }

  // Whether `size` entries would make probes too long. A small table has a lower load factor, since
  // there a mispredicted branch costs more than a cache miss.
  bool IsTooSmallFor(size_t size) const { return size > limit_; }

  template <typename HashFunction>
  void Grow(Host& host, HashFunction get_hash) {
    if (capacity_ == kMaxCapacity)
      ThrowFallback(FallbackCode::kMemoryLimit, "A hash table exceeds its limit of ", kMaxCapacity,
                    " slots.");
    SlotArray grown(budget_);
    grown.Allocate(capacity_ == 0 ? kMinCapacity : capacity_ * (exceeds_cache() ? 2 : 4), host);
    std::array<Slot, kMinCapacity + 1> used;
    for (size_t begin = 0; begin < capacity_; begin += kMinCapacity) {
      if (begin % kInterruptCheckInterval == 0) host.CheckInterrupt();
      // Which slots are in use is unpredictable, so they are collected without a branch.
      size_t count = 0;
      for (const Slot& slot : std::span(&slots_[begin], kMinCapacity)) {
        used[count] = slot;
        count += static_cast<size_t>(!slot.empty());
      }
      for (const Slot& slot : std::span(used.data(), count)) {
        size_t index = grown.GetInitialIndex(get_hash(slot));
        while (!grown.slots_[index].empty()) index = grown.GetNextIndex(index);
        grown.slots_[index] = slot;
      }
    }
    *this = std::move(grown);
  }

 private:
  static constexpr size_t kMinCapacity = 256;
  static constexpr size_t kMaxCapacity = size_t{1} << 32;
  static constexpr size_t kSparseBytes = size_t{32} << 10;
  static constexpr size_t kCachedBytes = size_t{256} << 10;
  static constexpr size_t kSharedCacheBytes = size_t{4} << 20;
  static constexpr size_t kHalfLoadBytes = size_t{16} << 20;
  static constexpr size_t kInterruptCheckInterval = size_t{1} << 16;

  void Allocate(size_t capacity, Host& host) {
    slots_ = Buffer<Slot>(capacity + 1, budget_);
    for (size_t i = 0; i <= capacity; i += kInterruptCheckInterval) {
      host.CheckInterrupt();
      std::fill_n(&slots_[i], std::min(kInterruptCheckInterval, capacity + 1 - i), Slot{});
    }
    capacity_ = capacity;
    shift_ = 64 - std::countr_zero(capacity);
    const size_t bytes = capacity * sizeof(Slot);
    limit_ = bytes <= kSparseBytes        ? capacity / 32
             : bytes <= kCachedBytes      ? capacity / 8
             : bytes <= kSharedCacheBytes ? capacity / 4
             : bytes <= kHalfLoadBytes    ? capacity / 2
                                          : capacity / 3 * 2;
  }

  MemoryBudget* budget_;
  Buffer<Slot> slots_;
  size_t capacity_ = 0;
  size_t limit_ = 0;
  int shift_ = 0;
};

}  // namespace hashagg
