#pragma once

#include <algorithm>
#include <cstdint>

#include "core/common/bytes.h"
#include "core/common/memory/arena.h"
#include "core/common/platform/prefetch.h"
#include "core/common/value.h"

namespace hashagg {

// Storage for one string. It is reallocated only when it is too small, so state that changes on
// every row uses memory per group, not per row. It is one word: an address and a size class.
class StringSlot {
 public:
  // `value` is a string from a Vector. Returns its copy, which is valid until the next call.
  Value Overwrite(const Value& value, Arena& arena) {
    if (word_ == 0 || value.size > capacity()) {
      const auto size_class =
          std::bit_width((std::max<size_t>(value.size, 1) - 1) / kStringPadding);
      const size_t bytes = kStringPadding << size_class;
      word_ = reinterpret_cast<uintptr_t>(arena.Allocate(bytes, kAlignment)) | size_class;
    }
    CopyPadded(value.bytes(), data());
    return Value::String(value.type, {data(), value.size});
  }

  void PrefetchStart() const { Prefetch(data()); }

 private:
  static constexpr uintptr_t kAlignment = 32;

  char* data() const { return reinterpret_cast<char*>(word_ & ~(kAlignment - 1)); }
  size_t capacity() const { return kStringPadding << (word_ & (kAlignment - 1)); }

  uintptr_t word_ = 0;
};

}  // namespace hashagg
