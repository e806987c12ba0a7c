#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {

// Groups are numbered densely, in the order in which they first appear.
using GroupId = uint32_t;

// Whether the first rows of `groups` form long runs of the same group id.
inline bool IsClustered(std::span<const GroupId> groups) {
  constexpr size_t kSample = 32;
  constexpr size_t kMaxChanges = 4;
  size_t change_count = 0;
  for (size_t row = 1; row < std::min(kSample, groups.size()); ++row)
    change_count += static_cast<size_t>(groups[row] != groups[row - 1]);
  return change_count <= kMaxChanges;
}

// An array indexed by group that grows by adding segments, so that nothing ever moves.
//
//   group 2050  ->  segments_[2]  ->  [0] [1] [2] ... [1023]
//                                              ^
// A group has `width` adjacent elements. They live in the arena, which must outlive the array.
template <typename T>
class SegmentedArray {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  static constexpr size_t kSegmentBits = 10;
  static constexpr size_t kSegmentSize = size_t{1} << kSegmentBits;

  explicit SegmentedArray(Arena& arena, size_t width = 1) : arena_(arena), width_(width) {}

  // New elements are default-initialised.
  void Grow(size_t size) {
    while (size_ < size) {
      if (size_ == segments_.size() * kSegmentSize) AddSegment();
      const size_t added_count = std::min(size, segments_.size() * kSegmentSize) - size_;
      std::uninitialized_default_construct_n(Row(size_, width_), added_count * width_);
      size_ += added_count;
    }
  }

  size_t size() const { return size_; }

  // `width` is the array's own. Callers that know it at compile time save a multiplication.
  T* Row(size_t group, size_t width) const {
    return segments_[group >> kSegmentBits] + (group & (kSegmentSize - 1)) * width;
  }
  T& operator[](size_t group) const { return *Row(group, 1); }

  // Calls visit(element of groups[i], i) for each i in order.
  template <typename Visitor>
  void ForEach(std::span<const GroupId> groups, Visitor visit) const {
    if (segments_.size() == 1) {
      T* const flat = segments_[0];
      for (size_t i = 0; i < groups.size(); ++i) visit(flat[groups[i]], i);
      return;
    }
    T* const* const segments = segments_.data();
    const auto find = [=](size_t i) {
      return segments[groups[i] >> kSegmentBits] + (groups[i] & (kSegmentSize - 1));
    };
    size_t i = 0;
    if (size_ * sizeof(T) > kCachedBytes && groups.size() > kLookahead) {
      // Addresses are resolved some rows ahead, so that their cache misses overlap.
      std::array<T*, kLookahead> ahead;
      for (size_t j = 0; j < kLookahead; ++j) Prefetch(ahead[j] = find(j));
      for (; i + 2 * kLookahead <= groups.size(); i += kLookahead) {
#pragma GCC unroll 2
        for (size_t j = 0; j < kLookahead; ++j) {
          T* const upcoming = find(i + j + kLookahead);
          Prefetch(upcoming);
          visit(*std::exchange(ahead[j], upcoming), i + j);
        }
      }
    }
    for (; i < groups.size(); ++i) visit(*find(i), i);
  }

  // Like ForEach(), but if IsClustered(groups), keeps the element in registers for each run of
  // rows.
  template <typename Visitor>
  void UpdateEach(std::span<const GroupId> groups, Visitor visit) {
    if (!IsClustered(groups)) return ForEach(groups, visit);
    for (size_t i = 0; i < groups.size();) {
      const GroupId group = groups[i];
      T element = (*this)[group];
      do visit(element, i);
      while (++i < groups.size() && groups[i] == group);
      (*this)[group] = element;
    }
  }

 private:
  static constexpr size_t kLookahead = 32;
  static constexpr size_t kCachedBytes = size_t{256} << 10;
  static constexpr size_t kCacheLine = 64;

  void AddSegment() {
    char* segment = arena_.Allocate(kSegmentSize * width_ * sizeof(T), kCacheLine);
    segments_.push_back(reinterpret_cast<T*>(segment));
  }

  Arena& arena_;
  const size_t width_;
  std::vector<T*> segments_;
  size_t size_ = 0;
};

}  // namespace hashagg
