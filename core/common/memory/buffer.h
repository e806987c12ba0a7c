#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "core/common/memory/budget.h"
#include "core/common/platform/blocks.h"

namespace hashagg {

// An uninitialised array that is charged to a budget while it lives. Working space whose size is
// bounded by one batch has no budget.
template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  // Throws MemoryLimitExceeded or std::bad_alloc.
  explicit Buffer(size_t size, MemoryBudget* budget = nullptr) : Buffer() {
    if (budget != nullptr) budget->ReserveBytes(size * sizeof(T));
    budget_ = budget;
    size_ = size;
    data_ = static_cast<T*>(AllocateBlock(size * sizeof(T)));
  }
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).Swap(*this);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) FreeBlock(data_, size_ * sizeof(T));
    if (budget_ != nullptr) budget_->ReleaseBytes(size_ * sizeof(T));
  }

  // Ensures capacity for at least `size` elements. Growing discards the contents.
  T* Reserve(size_t size) {
    if (size > size_) *this = Buffer(size + size / 4, budget_);
    return data_;
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  void Swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(budget_, other.budget_);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  MemoryBudget* budget_ = nullptr;
};

}  // namespace hashagg
