#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "core/common/bytes.h"
#include "core/common/memory/budget.h"
#include "core/common/memory/buffer.h"
#include "core/common/value.h"

namespace hashagg {

// A bump allocator: allocations never move and are freed all at once. Every allocation is followed
// by kStringPadding readable bytes. Not thread-safe. Throws MemoryLimitExceeded or std::bad_alloc.
class Arena {
 public:
  explicit Arena(MemoryBudget* budget = nullptr) : budget_(budget) {}

  // Never null. `alignment` is a power of two, at most 64.
  char* Allocate(size_t bytes, size_t alignment = 1) {
    const uintptr_t start = (next_ + alignment - 1) & ~(alignment - 1);
    if (start + bytes >= end_) return AllocateInNewChunk(bytes);
    next_ = start + bytes;
    return reinterpret_cast<char*>(start);
  }

  // Uninitialised.
  template <typename T>
  T* AllocateArray(size_t size) {
    return reinterpret_cast<T*>(Allocate(size * sizeof(T), alignof(T)));
  }

  // Returns `value`, with its bytes copied to this arena if it is a string.
  Value CopyValue(const Value& value) {
    if (!value.is(kStrings)) return value;
    char* copy = Allocate(value.size);
    if (value.size > 0) std::memcpy(copy, value.data(), value.size);
    return Value::String(value.type, {copy, value.size});
  }

  // A faster CopyValue() that requires `value` to have kStringPadding, as in a Vector.
  Value CopyPaddedValue(const Value& value) {
    if (!value.is(kStrings)) return value;
    char* copy = Allocate(value.size);
    CopyPadded(value.bytes(), copy);
    return Value::String(value.type, {copy, value.size});
  }

  // Frees every allocation, and keeps one chunk for the next ones.
  void Clear();

  MemoryBudget* budget() const { return budget_; }
  // The bytes in all chunks, used or not.
  size_t capacity() const { return capacity_; }

 private:
  char* AllocateInNewChunk(size_t bytes);
  void StartChunk(const Buffer<char>& chunk);

  MemoryBudget* budget_;
  std::vector<Buffer<char>> chunks_;
  size_t capacity_ = 0;
  uintptr_t next_ = 0;
  uintptr_t end_ = 0;
};

}  // namespace hashagg
