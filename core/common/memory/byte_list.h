#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

#include "core/common/fallback.h"
#include "core/common/memory/arena.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {

// A growable byte array in an arena, small enough to keep one per group. Its capacity doubles, so
// the discarded copies total less than the current capacity. Aligned for doubles.
class ByteList {
 public:
  // Returns space for `bytes` more bytes. Commit() appends those that were written.
  char* Reserve(size_t bytes, Arena& arena) {
    if (size_ + bytes >= capacity_) Grow(size_ + bytes, arena);
    return data_ + size_;
  }
  void Commit(const char* end) { size_ = static_cast<uint32_t>(end - data_); }

  void Append(char byte, Arena& arena) {
    char* out = Reserve(1, arena);
    *out = byte;
    Commit(out + 1);
  }

  // Appends an integer's digits, or the bytes of another value from a Vector.
  void AppendText(const Value& value, Arena& arena) {
    constexpr size_t kMaxIntegerLength = 20;
    if (value.type == kInteger) {
      char* out = Reserve(kMaxIntegerLength, arena);
      return Commit(std::to_chars(out, out + kMaxIntegerLength, value.integer()).ptr);
    }
    char* out = Reserve(value.size + kStringPadding, arena);
    CopyPadded(value.bytes(), out);
    Commit(out + value.size);
  }

  void PrefetchEnd() const { Prefetch(data_ + size_); }

  // False until something is appended, even an empty string.
  bool started() const { return data_ != nullptr; }
  char* data() const { return data_; }
  std::string_view bytes() const { return {data_, size_}; }

 private:
  static constexpr size_t kMinCapacity = 16;
  static constexpr size_t kMaxCapacity = std::numeric_limits<uint32_t>::max();

  void Grow(size_t needed, Arena& arena) {
    if (needed >= kMaxCapacity)
      ThrowFallback(FallbackCode::kMemoryLimit, "One group holds more than 4 GiB.");
    const size_t capacity =
        std::clamp(std::max(needed + 1, 2 * size_t{capacity_}), kMinCapacity, kMaxCapacity);
    char* data = arena.Allocate(capacity, alignof(double));
    std::copy_n(data_, size_, data);
    data_ = data;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  char* data_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
};

}  // namespace hashagg
