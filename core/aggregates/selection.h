// Finds the value of one rank without sorting.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace hashagg {

// Moves the values that satisfy `predicate` to the front, and returns their end. A comparison
// with a pivot cannot be predicted, so every value is swapped and nothing branches.
template <typename Predicate>
int64_t* PartitionWithoutBranches(int64_t* begin, int64_t* end, Predicate predicate) {
  int64_t* split = begin;
  for (int64_t* at = begin; at < end; ++at) {
    const int64_t value = *at;
    *at = *split;
    *split = value;
    split += static_cast<int>(predicate(value));
  }
  return split;
}

// Equivalent to std::nth_element, to which it falls back for short ranges and after too many
// unbalanced partitions.
inline void SelectRank(std::span<int64_t> values, size_t rank) {
  constexpr ptrdiff_t kShortRange = 6;
  int64_t* begin = values.data();
  int64_t* end = begin + values.size();
  int64_t* const target = begin + rank;
  for (auto rounds = 2 * std::bit_width(values.size()); rounds > 0 && end - begin > kShortRange;
       --rounds) {
    const ptrdiff_t quarter = (end - begin) / 4;
    const auto [low, high] = std::minmax(begin[quarter], begin[3 * quarter]);
    const int64_t pivot = std::clamp(begin[2 * quarter], low, high);
    int64_t* split = PartitionWithoutBranches(begin, end, [=](int64_t v) { return v < pivot; });
    if (split == begin) {
      // The pivot is the least value, and may have many copies.
      split = PartitionWithoutBranches(begin, end, [=](int64_t v) { return v == pivot; });
      if (target < split) return;
    }
    (target < split ? end : begin) = split;
  }
  std::nth_element(begin, target, end);
}

}  // namespace hashagg
