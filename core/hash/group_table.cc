#include "core/hash/group_table.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "core/common/platform/cpu.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {
namespace {

// Rows go through each pass in runs of this many, so that what one pass prefetches is still in
// the first-level cache for the next.
constexpr size_t kProbeRunLength = 256;
constexpr size_t kSlotLookahead = 32;
constexpr size_t kKeyLookahead = 24;

// Limits the direct index's size, so that initializing it is cheap relative to the rows read.
constexpr size_t kCodesPerRow = 32;
constexpr size_t kFreeCodes = 4096;

// A fast path for sorted input, in which a new key misses in many consecutive rows.
bool RepeatsPreviousRow(const KeyBatch& keys, uint32_t row) {
  if (row == 0) return false;
  if (keys.codes != nullptr) return keys.codes[row] == keys.codes[row - 1];
  const KeyCell* key = keys.cells + row * keys.width;
  return keys.hashes[row] == keys.hashes[row - 1] &&
         std::equal(key, key + keys.width, key - keys.width);
}

// One row's key, whichever form its batch has.
class RowKey {
 public:
  RowKey(const KeyBatch& keys, size_t row, const Hasher& hasher) {
    if (keys.codes != nullptr) {
      own_ = MakeCellFromCode(keys.codes[row]);
      cells_ = &own_;
      hash_ = hasher.Mix(0, own_.low, own_.high);
    } else {
      cells_ = keys.cells + row * keys.width;
      hash_ = keys.hashes[row];
    }
  }
  RowKey(const RowKey&) = delete;
  RowKey& operator=(const RowKey&) = delete;

  const KeyCell* cells() const { return cells_; }
  uint64_t hash() const { return hash_; }

 private:
  KeyCell own_{};
  const KeyCell* cells_;
  uint64_t hash_;
};

}  // namespace

GroupTable::GroupTable(size_t width, const Hasher& hasher, Arena& arena)
    : width_(width), hasher_(hasher), arena_(arena), slots_(arena.budget()), keys_(arena, width) {}

void GroupTable::Intern(const KeyBatch& keys, GroupId* groups, RowList& new_rows, Host& host) {
  assert(keys.row_count == 0 || keys.width == width_);
  new_rows.clear();
  rows_seen_ += keys.row_count;
  saw_real_ |= keys.has_real;
  GrowDirectIndex(keys.code_limit);
  std::array<uint32_t, kProbeRunLength> misses;
  for (size_t begin = 0; begin < keys.row_count; begin += kProbeRunLength) {
    const size_t miss_count = Probe(keys, begin, std::min(begin + kProbeRunLength, keys.row_count),
                                    groups, misses.data());
    if (keys.codes != nullptr && slots_.exceeds_cache()) {
      for (const uint32_t row : std::span(misses.data(), miss_count)) {
        Prefetch(slots_.data() + slots_.GetInitialIndex(RowKey(keys, row, hasher_).hash()));
      }
    }
    for (const uint32_t row : std::span(misses.data(), miss_count)) {
      groups[row] =
          RepeatsPreviousRow(keys, row) ? groups[row - 1] : InternRow(keys, row, new_rows, host);
    }
  }
}

void GroupTable::Find(const KeyBatch& keys, GroupId* groups) const {
  if (size() == 0) {
    std::fill_n(groups, keys.row_count, kNoGroup);
    return;
  }
  std::array<uint32_t, kProbeRunLength> misses;
  for (size_t begin = 0; begin < keys.row_count; begin += kProbeRunLength) {
    const size_t miss_count = Probe(keys, begin, std::min(begin + kProbeRunLength, keys.row_count),
                                    groups, misses.data());
    for (const uint32_t row : std::span(misses.data(), miss_count)) {
      const RowKey key(keys, row, hasher_);
      const Slot& slot = FindSlot(key.cells(), key.hash());
      groups[row] = slot.empty() ? kNoGroup : slot.group;
    }
  }
}

inline GroupTable::Slot& GroupTable::FindSlot(const KeyCell* key, uint64_t hash) const {
  const uint32_t tag = GetTag(hash);
  for (size_t index = slots_.GetInitialIndex(uint64_t{tag} << 32);;
       index = slots_.GetNextIndex(index)) {
    Slot& slot = slots_.data()[index];
    if (slot.empty() || (slot.tag == tag && std::equal(key, key + width_, GetKey(slot.group)))) {
      return slot;
    }
  }
}

inline GroupId GroupTable::InternRow(const KeyBatch& keys, uint32_t row, RowList& new_rows,
                                     Host& host) {
  if (slots_.IsTooSmallFor(size() + 1)) {
    slots_.Grow(host, [](const Slot& slot) { return uint64_t{slot.tag} << 32; });
  }
  const RowKey key(keys, row, hasher_);
  Slot& slot = FindSlot(key.cells(), key.hash());
  if (slot.empty()) {
    slot = {GetTag(key.hash()), static_cast<GroupId>(size())};
    keys_.Grow(size() + 1);
    KeyCell* stored = keys_.Row(slot.group, width_);
    for (size_t i = 0; i < width_; ++i) {
      stored[i] = key.cells()[i];
      if (stored[i].is_long()) stored[i].low = arena_.CopyValue(stored[i].ToValue()).bits;
    }
    new_rows.push_back(row);
  }
  if (keys.codes != nullptr && keys.codes[row] < group_of_code_.size()) {
    group_of_code_[keys.codes[row]] = slot.group;
  }
  return slot.group;
}

size_t GroupTable::Probe(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                         uint32_t* misses) const {
  return DispatchByCpuFeatures([&] { return DispatchProbe(keys, begin, end, groups, misses); });
}

size_t GroupTable::DispatchProbe(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                                 uint32_t* misses) const {
  if (size() == 0 || keys.code_limit > group_of_code_.size()) {
    for (size_t row = begin; row < end; ++row) misses[row - begin] = static_cast<uint32_t>(row);
    return end - begin;
  }
  if (keys.codes != nullptr) return ProbeDirectIndex(keys, begin, end, groups, misses);
  if (keys.has_long && width_ == 1) return ProbeByHash<1, true>(keys, begin, end, groups, misses);
  if (keys.has_long) return ProbeByHash<0, true>(keys, begin, end, groups, misses);
  if (size() <= SegmentedArray<KeyCell>::kSegmentSize && width_ <= 2) {
    return width_ == 1 ? ProbeInCache<1>(keys, begin, end, groups, misses)
                       : ProbeInCache<2>(keys, begin, end, groups, misses);
  }
  if (width_ == 1) return ProbeByHash<1, false>(keys, begin, end, groups, misses);
  if (width_ == 2) return ProbeByHash<2, false>(keys, begin, end, groups, misses);
  return ProbeByHash<0, false>(keys, begin, end, groups, misses);
}

size_t GroupTable::ProbeDirectIndex(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                                    uint32_t* misses) const {
  const GroupId* const group_of_code = group_of_code_.data();
  const uint32_t* const codes = keys.codes;
  size_t miss_count = 0;
  for (size_t row = begin; row < end; ++row) {
    const GroupId group = group_of_code[codes[row]];
    groups[row] = group;
    if (group == kNoGroup) misses[miss_count++] = static_cast<uint32_t>(row);
  }
  return miss_count;
}

// With one segment of keys there is no cache miss to hide, and nearly every key is in its initial
// slot.
template <size_t kWidth>
size_t GroupTable::ProbeInCache(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                                uint32_t* misses) const {
  const Slot* const slots = slots_.data();
  const int shift = slots_.shift();
  const uint64_t* const hashes = keys.hashes;
  const KeyCell* const stored = GetKey(0);
  size_t miss_count = 0;
  const KeyCell* key = keys.cells + begin * kWidth;
  for (size_t row = begin; row < end; ++row, key += kWidth) {
    const GroupId group = slots[hashes[row] >> shift].group;
    groups[row] = group;
    uint64_t difference = 0;
    for (size_t i = 0; i < kWidth; ++i)
      difference |= ComputeInlineDifference(key[i], stored[group * kWidth + i]);
    misses[miss_count] = static_cast<uint32_t>(row);
    miss_count += static_cast<size_t>(difference != 0);
  }
  return miss_count;
}

// If kWidth is 0, the width is read from width_ at run time.
template <size_t kWidth, bool kHasLong>
size_t GroupTable::ProbeByHash(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                               uint32_t* misses) const {
  const size_t width = kWidth != 0 ? kWidth : width_;
  const Slot* const slots = slots_.data();
  const int shift = slots_.shift();
  const uint64_t* const hashes = keys.hashes;
  const size_t prefetch_end = slots_.exceeds_cache() ? keys.row_count : 0;
  const KeyCell* key = keys.cells + begin * width;
  std::array<const KeyCell*, kProbeRunLength> candidates;
  size_t miss_count = 0;

  // A row whose tag is in neither of its first two slots gets group 0, which exists.
  const auto probe = [&](size_t row) {
    if (row + kSlotLookahead < prefetch_end)
      Prefetch(&slots[hashes[row + kSlotLookahead] >> shift]);
    const Slot* slot = &slots[hashes[row] >> shift];
    const uint32_t tag = GetTag(hashes[row]);
    slot += static_cast<int>(slot->tag != tag);
    const GroupId group = slot->group & -static_cast<GroupId>(slot->tag == tag);
    groups[row] = group;
    candidates[row - begin] = keys_.Row(group, width);
    Prefetch(candidates[row - begin]);
  };
  const auto check = [&](size_t row) {
    const KeyCell* candidate = candidates[row - begin];
    uint64_t difference = 0;
    for (size_t i = 0; i < width; ++i, ++key)
      difference |= kHasLong ? *key != candidate[i] : ComputeInlineDifference(*key, candidate[i]);
    misses[miss_count] = static_cast<uint32_t>(row);
    miss_count += static_cast<size_t>(difference != 0);
  };

  // check() runs `lag` rows behind probe(), so that cache misses overlap the work on other rows.
  const size_t lag = kHasLong ? end - begin : std::min(end - begin, kKeyLookahead);
  for (size_t row = begin; row < begin + lag; ++row) probe(row);
  for (size_t row = begin + lag; row < end; ++row) {
    probe(row);
    check(row - lag);
  }
  if constexpr (kHasLong) {
    for (const KeyCell* candidate : std::span(candidates.data(), end - begin)) {
      for (const KeyCell& cell : std::span(candidate, width)) {
        if (!cell.is_long()) continue;
        Prefetch(&cell.long_bytes().front());
        Prefetch(&cell.long_bytes().back());
      }
    }
  }

  for (size_t row = end - lag; row < end; ++row) check(row);
  return miss_count;
}

void GroupTable::GrowDirectIndex(uint32_t limit) {
  if (limit <= group_of_code_.size() || limit > kFreeCodes + rows_seen_ * kCodesPerRow) return;
  Buffer<GroupId> larger(limit, arena_.budget());
  std::fill(std::copy(group_of_code_.begin(), group_of_code_.end(), larger.begin()), larger.end(),
            kNoGroup);
  group_of_code_ = std::move(larger);
}

bool GroupTable::HasOtherRepresentation(const KeyBatch& keys, const GroupId* groups) const {
  if (!saw_real_) return false;
  for (size_t row = 0; row < keys.row_count; ++row) {
    const RowKey key(keys, row, hasher_);
    const KeyCell* stored = GetKey(groups[row]);
    for (size_t i = 0; i < width_; ++i) {
      if (stored[i].high != key.cells()[i].high) return true;
    }
  }
  return false;
}

void GroupTable::SetKeyRepresentation(GroupId group, const KeyBatch& keys, uint32_t row) {
  const RowKey key(keys, row, hasher_);
  KeyCell* stored = keys_.Row(group, width_);
  for (size_t i = 0; i < width_; ++i) stored[i].high = key.cells()[i].high;
}

void GroupTable::ReleaseSlots() {
  slots_ = SlotArray<Slot>(arena_.budget());
  group_of_code_ = {};
}

}  // namespace hashagg
