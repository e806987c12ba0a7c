#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/common/host.h"
#include "core/common/memory/arena.h"
#include "core/common/memory/segmented_array.h"
#include "core/common/platform/prefetch.h"
#include "core/hash/hasher.h"
#include "core/hash/key_batch.h"
#include "core/hash/slot_array.h"

namespace hashagg {

// Row numbers within a batch, ascending.
using RowList = std::vector<uint32_t>;

// Maps keys to dense group ids. It is independent of aggregates.
//
//   Intern(['b', NULL, 'b', 'a'])  gives groups [0, 1, 0, 2], and new rows [0, 1, 3].
//
//   slots:  (32 hash bits, group)  ->  keys: the group's cells  ->  arena: long strings
//
// One thread at a time may change it; any number may read it. After an exception, only destruction
// is valid.
class GroupTable {
 public:
  static constexpr GroupId kNoGroup = ~GroupId{0};

  // Keys must be encoded with `hasher`. The arena must outlive the table.
  GroupTable(size_t width, const Hasher& hasher, Arena& arena);

  // Writes each row's group, and lists in `new_rows` the rows that created a group.
  void Intern(const KeyBatch& keys, GroupId* groups, RowList& new_rows, Host& host);

  // Writes each row's group, or kNoGroup.
  void Find(const KeyBatch& keys, GroupId* groups) const;

  // A group's key has the representation (1 or 1.0) of its first row. The first method returns
  // whether any row of `keys` has another, and the second adopts that of `row`.
  bool HasOtherRepresentation(const KeyBatch& keys, const GroupId* groups) const;
  void SetKeyRepresentation(GroupId group, const KeyBatch& keys, uint32_t row);

  // Frees what only Intern() and Find() need.
  void ReleaseSlots();

  size_t size() const { return keys_.size(); }
  size_t width() const { return width_; }
  bool saw_real() const { return saw_real_; }
  const KeyCell* GetKey(GroupId group) const { return keys_.Row(group, width_); }
  void PrefetchKey(GroupId group) const {
    constexpr size_t kCellsPerLine = 4;
    for (size_t i = 0; i < width_; i += kCellsPerLine) Prefetch(GetKey(group) + i);
    Prefetch(GetKey(group) + width_ - 1);
  }

 private:
  struct Slot {
    bool empty() const { return tag == 0; }

    uint32_t tag;  // The high half of the hash, with its last bit set.
    GroupId group;
  };

  static uint32_t GetTag(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

  // The slot that holds `key`, or the empty one where it belongs.
  Slot& FindSlot(const KeyCell* key, uint64_t hash) const;
  GroupId InternRow(const KeyBatch& keys, uint32_t row, RowList& new_rows, Host& host);

  // Each resolves most rows in [begin, end) on a fast path, lists the rest in `misses`, and returns
  // their count.
  size_t Probe(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
               uint32_t* misses) const;
  size_t DispatchProbe(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                       uint32_t* misses) const;
  size_t ProbeDirectIndex(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                          uint32_t* misses) const;
  template <size_t kWidth, bool kHasLong>
  size_t ProbeByHash(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                     uint32_t* misses) const;

  template <size_t kWidth>
  size_t ProbeInCache(const KeyBatch& keys, size_t begin, size_t end, GroupId* groups,
                      uint32_t* misses) const;

  void GrowDirectIndex(uint32_t limit);

  const size_t width_;
  const Hasher hasher_;
  Arena& arena_;
  SlotArray<Slot> slots_;
  SegmentedArray<KeyCell> keys_;
  // A cache in front of the slots. Every entry is also in the slots, so coded and hashed batches
  // may alternate.
  Buffer<GroupId> group_of_code_;
  size_t rows_seen_ = 0;
  bool saw_real_ = false;
};

}  // namespace hashagg
