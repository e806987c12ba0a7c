// A most-significant-digit radix sort. Each key is read as a string of 64-bit digits; groups are
// sorted by their first digit, then each run of ties by the next.
#include "core/hash/key_sort.h"

#include <absl/numeric/int128.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "core/common/bytes.h"
#include "core/common/compare.h"
#include "core/common/platform/prefetch.h"
#include "core/parallel/task_group.h"
#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

using Range = std::span<GroupRef>;

constexpr size_t kSmallRange = 32;       // Comparison sort up to this size.
constexpr size_t kLargeRange = 1 << 14;  // Rows per interrupt check.
constexpr int kMaxRecursionDepth = 32;
constexpr size_t kPrefetchDistance = 16;

// A digit's last bit says that its key has more digits. The first digit of a key begins with two
// bits for NULL, number, text or blob.
constexpr uint64_t kContinues = 1;
constexpr int kClassShift = 62;
constexpr size_t kBytesPerDigit = 7;

uint64_t GetNumberDigit(const Value& number, size_t depth) {
  const double real = number.number();
  const auto magnitude = std::bit_cast<uint64_t>(std::fabs(real));
  const uint64_t ordered = (uint64_t{1} << 63) + (real < 0 ? -magnitude : magnitude);
  if (depth == 0) {
    const bool exact = (ordered & 7) == 0 && std::fabs(real) < 0x1p53;
    return uint64_t{1} << kClassShift | ordered >> 3 << 1 | (exact ? 0 : kContinues);
  }
  // The three bits left out above, then what rounding to a real took from an integer.
  constexpr int kRoundingBias = 4096;
  const auto lost = number.type == kReal
                        ? 0
                        : static_cast<int64_t>(absl::int128(number.integer()) - absl::int128(real));
  return (ordered & 7) << 16 | static_cast<uint64_t>(lost + kRoundingBias) << 1;
}

uint64_t GetDigit(const KeyCell& cell, size_t depth) {
  const Value value = cell.ToValue();
  if (value.type == kNull) return 0;
  if (value.is(kNumbers)) return GetNumberDigit(value, depth);
  const size_t left = value.size - depth * kBytesPerDigit;
  const size_t size = std::min(left, kBytesPerDigit);
  const uint64_t bytes =
      Load<uint64_t>(value.data() + depth * kBytesPerDigit) & MaskFirstBytes(size);
  return uint64_t{value.type == kText ? 2U : 3U} << kClassShift | __builtin_bswap64(bytes) >> 4 |
         size << 1 | (left > size ? kContinues : 0);
}

// Which digit of which term of the order.
struct Level {
  size_t term = 0;
  size_t depth = 0;
};

// The highest bits that differ between the digits of a range.
class Radix {
 public:
  // `varying` has the bits that differ, and is not zero.
  Radix(uint64_t varying, size_t range_size)
      : bits_(std::min(std::bit_width(range_size), 12)),
        shift_(std::max(std::bit_width(varying) - bits_, 0)),
        has_lower_bits_((varying & ((uint64_t{1} << shift_) - 1)) != 0) {}

  size_t bucket_count() const { return size_t{1} << bits_; }
  size_t GetBucket(const GroupRef& ref) const { return ref.digit >> shift_ & (bucket_count() - 1); }
  // Whether the digits in one bucket may differ.
  bool has_lower_bits() const { return has_lower_bits_; }

 private:
  int bits_;
  int shift_;
  bool has_lower_bits_;
};

// What all threads of one sort share.
struct SortInput {
  GroupRef* GetScratch(Range range) const { return scratch + (range.data() - all.data()); }

  Level GetNextLevel(Level level, uint64_t digit) const {
    if (order[level.term].descending) digit = ~digit;
    return (digit & kContinues) != 0 ? Level{level.term, level.depth + 1}
                                     : Level{level.term + 1, 0};
  }

  Range all;
  GroupRef* scratch;
  std::span<const GroupTable* const> tables;
  std::span<const SortKey> order;
};

// Sorts on one thread.
class Sorter {
 public:
  Sorter(const SortInput& input, Host& host) : input_(input), host_(host) {}

  // Sorts `range`, whose groups are equal before `level`.
  void Sort(Range range, Level level, int recursion) {
    if (recursion == kMaxRecursionDepth) return SortByComparing(range, level.term);
    while (LoadDigits(range, level) == 0) level = input_.GetNextLevel(level, range[0].digit);
    SortByDigit(range);
    SortTies(range, level, recursion);
  }

  // Finishes a range that is sorted by its digits, which are those of `level`.
  void SortTies(Range range, Level level, int recursion) {
    for (size_t begin = 0, end = 0; begin < range.size(); begin = end) {
      while (end < range.size() && range[end].digit == range[begin].digit) ++end;
      if (end - begin == 1) continue;
      Sort(range.subspan(begin, end - begin), input_.GetNextLevel(level, range[begin].digit),
           recursion + 1);
    }
  }

  // Returns the bits that differ between the digits.
  uint64_t LoadDigits(Range range, Level level) {
    const uint64_t flip = input_.order[level.term].descending ? ~uint64_t{0} : 0;
    uint64_t varying = 0;
    ForEach(range.size(), [&](size_t i) {
      if (i + kPrefetchDistance < range.size()) {
        Prefetch(&GetCell(range[i + kPrefetchDistance], level.term));
      }
      range[i].digit = GetDigit(GetCell(range[i], level.term), level.depth) ^ flip;
      varying |= range[i].digit ^ range[0].digit;
    });
    return varying;
  }

  uint64_t FindVaryingBits(Range range) {
    uint64_t varying = 0;
    ForEach(range.size(), [&](size_t i) { varying |= range[i].digit ^ range[0].digit; });
    return varying;
  }

  std::vector<uint32_t> CountBuckets(Range range, const Radix radix) {
    std::vector<uint32_t> counts(radix.bucket_count());
    ForEach(range.size(), [&](size_t i) { ++counts[radix.GetBucket(range[i])]; });
    return counts;
  }

  // Writes each group to `out` at the offset of its bucket, which it increments.
  void Scatter(Range range, const Radix radix, uint32_t* offsets, GroupRef* out) {
    ForEach(range.size(), [&](size_t i) { out[offsets[radix.GetBucket(range[i])]++] = range[i]; });
  }

  void CopyFromScratch(Range range) {
    const GroupRef* scratch = input_.GetScratch(range);
    ForEach(range.size(), [&](size_t i) { range[i] = scratch[i]; });
  }

  void SortByDigit(Range range) {
    if (range.size() <= kSmallRange) {
      std::sort(range.begin(), range.end(),
                [](const GroupRef& a, const GroupRef& b) { return a.digit < b.digit; });
      return;
    }
    const uint64_t varying = FindVaryingBits(range);
    if (varying == 0) return;

    const Radix radix(varying, range.size());
    std::vector<uint32_t> ends = CountBuckets(range, radix);
    uint32_t total = 0;
    for (uint32_t& end : ends) total += std::exchange(end, total);
    Scatter(range, radix, ends.data(), input_.GetScratch(range));
    CopyFromScratch(range);

    if (!radix.has_lower_bits()) return;
    uint32_t begin = 0;
    for (const uint32_t end : ends) {
      if (end - begin > 1) SortByDigit(range.subspan(begin, end - begin));
      begin = end;
    }
  }

 private:
  const KeyCell& GetCell(const GroupRef& ref, size_t term) const {
    return input_.tables[ref.table]->GetKey(ref.group)[input_.order[term].key];
  }

  // Calls visit(i) for each i below `count`, with periodic interrupt checks.
  template <typename Visitor>
  void ForEach(size_t count, Visitor visit) {
    for (size_t begin = 0; begin < count; begin += kLargeRange) {
      const size_t end = std::min(count, begin + kLargeRange);
      for (size_t i = begin; i < end; ++i) visit(i);
      CountWork(end - begin);
    }
  }

  void CountWork(size_t steps) {
    work_ += steps;
    if (work_ < kLargeRange) return;
    work_ = 0;
    host_.CheckInterrupt();
  }

  void SortByComparing(Range range, size_t first_term) {
    std::sort(range.begin(), range.end(), [&](const GroupRef& a, const GroupRef& b) {
      CountWork(1);
      for (size_t term = first_term; term < input_.order.size(); ++term) {
        const int sign =
            Compare(GetCell(a, term).ToValue(), GetCell(b, term).ToValue(), Collation::kBinary);
        if (sign != 0) return (sign < 0) != input_.order[term].descending;
      }
      return false;
    });
  }

  const SortInput input_;
  Host& host_;
  size_t work_ = 0;
};

// Splits a large range into buckets on all threads. A bucket that is a large part of the input is
// split again in the same way, and each of the others is sorted by one thread.
class ParallelSorter {
 public:
  ParallelSorter(const SortInput& input, int thread_count, Host& host)
      : input_(input),
        thread_count_(thread_count),
        max_task_size_(std::max(input.all.size() / (2 * thread_count),
                                parallel_thresholds.min_parallel_group_count)),
        host_(host) {}

  // As in Sorter.
  void Sort(Range range, Level level, int recursion) {
    const auto load_digits = [&](Sorter& sorter, Range chunk) {
      return sorter.LoadDigits(chunk, level);
    };
    uint64_t varying = 0;
    while ((varying = FindVaryingBits(range, load_digits)) == 0)
      level = input_.GetNextLevel(level, range[0].digit);
    SortByRadix(range, Radix(varying, range.size()), level, recursion);
  }

  // Sorts `range`, whose digits are those of `level`.
  void SortFromDigits(Range range, Level level, int recursion) {
    const uint64_t varying = FindVaryingBits(
        range, [](Sorter& sorter, Range chunk) { return sorter.FindVaryingBits(chunk); });
    if (varying == 0) return Sort(range, input_.GetNextLevel(level, range[0].digit), recursion);
    SortByRadix(range, Radix(varying, range.size()), level, recursion);
  }

 private:
  static constexpr int kMaxParallelDepth = 8;

  size_t GetChunkCount(Range range) const {
    return std::min(range.size(), size_t{2} * thread_count_);
  }

  static Range GetChunk(Range range, size_t index, size_t count) {
    return {range.begin() + range.size() * index / count,
            range.begin() + range.size() * (index + 1) / count};
  }

  void ForEachChunk(Range range, absl::FunctionRef<void(Sorter&, Range, size_t)> visit) {
    const size_t count = GetChunkCount(range);
    ParallelFor(count, thread_count_, host_, [&](size_t index, Host& worker) {
      Sorter sorter(input_, worker);
      visit(sorter, GetChunk(range, index, count), index);
    });
  }

  // `find_in_chunk` returns the bits that differ within one chunk.
  uint64_t FindVaryingBits(Range range, absl::FunctionRef<uint64_t(Sorter&, Range)> find_in_chunk) {
    std::atomic<uint64_t> varying = 0;
    ForEachChunk(range, [&](Sorter& sorter, Range chunk, size_t) {
      varying |= find_in_chunk(sorter, chunk);
    });
    for (size_t index = 0, count = GetChunkCount(range); index < count; ++index)
      varying |= GetChunk(range, index, count)[0].digit ^ range[0].digit;
    return varying;
  }

  // Writes the groups of `range` to its scratch space by bucket, and returns the buckets.
  std::vector<Range> ScatterToScratch(Range range, const Radix radix) {
    std::vector<std::vector<uint32_t>> offsets(GetChunkCount(range));
    ForEachChunk(range, [&](Sorter& sorter, Range chunk, size_t index) {
      offsets[index] = sorter.CountBuckets(chunk, radix);
    });
    std::vector<Range> buckets;
    uint32_t total = 0;
    for (size_t bucket = 0; bucket < radix.bucket_count(); ++bucket) {
      const uint32_t begin = total;
      for (std::vector<uint32_t>& counts : offsets) total += std::exchange(counts[bucket], total);
      if (total > begin) buckets.push_back(range.subspan(begin, total - begin));
    }
    ForEachChunk(range, [&](Sorter& sorter, Range chunk, size_t index) {
      sorter.Scatter(chunk, radix, offsets[index].data(), input_.GetScratch(range));
    });
    return buckets;
  }

  void SortByRadix(Range range, const Radix radix, Level level, int recursion) {
    const std::vector<Range> buckets = ScatterToScratch(range, radix);
    const auto is_large = [&](Range bucket) {
      return bucket.size() > max_task_size_ && recursion < kMaxParallelDepth;
    };
    ParallelFor(buckets.size(), thread_count_, host_, [&](size_t index, Host& worker) {
      const Range bucket = buckets[index];
      worker.CheckInterrupt();
      Sorter sorter(input_, worker);
      sorter.CopyFromScratch(bucket);
      if (is_large(bucket)) return;
      if (radix.has_lower_bits()) sorter.SortByDigit(bucket);
      sorter.SortTies(bucket, level, recursion);
    });
    for (const Range bucket : buckets) {
      if (is_large(bucket)) SortFromDigits(bucket, level, recursion + 1);
    }
  }

  const SortInput input_;
  const int thread_count_;
  const size_t max_task_size_;
  Host& host_;
};

int ChooseThreadCount(Range groups, int thread_count) {
  return groups.size() < parallel_thresholds.min_parallel_group_count
             ? 1
             : GetConcurrency(thread_count);
}

}  // namespace

void SortGroups(std::span<GroupRef> groups, std::span<const GroupTable* const> tables,
                const SortOrder& order, int thread_count, MemoryBudget* budget, Host& host) {
  if (groups.size() < 2) return;
  const Buffer<GroupRef> scratch(groups.size(), budget);
  const SortInput input{groups, scratch.data(), tables, order};
  thread_count = ChooseThreadCount(groups, thread_count);
  if (thread_count == 1) return Sorter(input, host).Sort(groups, {}, 0);
  ParallelSorter(input, thread_count, host).Sort(groups, {}, 0);
}

void SortGroupsByDigit(std::span<GroupRef> groups, int thread_count, MemoryBudget* budget,
                       Host& host) {
  if (groups.size() < 2) return;
  const Buffer<GroupRef> scratch(groups.size(), budget);
  const SortInput input{groups, scratch.data()};
  thread_count = ChooseThreadCount(groups, thread_count);
  if (thread_count == 1) return Sorter(input, host).SortByDigit(groups);
  ParallelSorter(input, thread_count, host).SortFromDigits(groups, {}, 0);
}

}  // namespace hashagg
