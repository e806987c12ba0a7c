#pragma once

#include <cstdint>
#include <vector>

#include "core/hash/group_table.h"
#include "core/hash/slot_array.h"

namespace hashagg {

// The (group, value) pairs that one DISTINCT aggregate has seen. A pair fits in its slot, so a
// lookup is one cache miss; a string that does not fit is first interned to a number.
class DistinctSet {
 public:
  DistinctSet(const Hasher& hasher, Arena& arena)
      : hasher_(hasher),
        narrow_{SlotArray<NarrowPair>(arena.budget())},
        wide_{SlotArray<WidePair>(arena.budget())},
        strings_(1, hasher, arena) {}

  // Adds each row's pair, and lists the rows whose pair is new. `values` has one hashed column.
  void Insert(const KeyBatch& values, const GroupId* groups, RowList& new_rows, Host& host);

  void ReleaseSlots();

 private:
  // A group and an integer of 32 bits, which is what identifiers usually are.
  struct NarrowPair {
    bool operator==(const NarrowPair&) const = default;
    bool empty() const { return bits == 0; }
    uint64_t Hash(const Hasher& hasher) const { return hasher.Mix(0, bits, 0); }

    uint64_t bits;  // One more than the group, then the integer.
  };

  struct WidePair {
    bool operator==(const WidePair&) const = default;
    bool empty() const { return owner == 0; }
    uint64_t Hash(const Hasher& hasher) const { return hasher.Mix(0, word, owner); }

    uint64_t word;
    uint64_t owner;  // The group, and one more than the cell's tag.
  };

  template <typename Pair>
  struct PairSet {
    SlotArray<Pair> slots;
    size_t size = 0;
  };

  // Removes from `rows` those whose pair was already in `set`.
  template <typename Pair, typename PairFactory>
  void Insert(PairSet<Pair>& set, RowList& rows, PairFactory make_pair_for_row, Host& host);

  const Hasher hasher_;
  PairSet<NarrowPair> narrow_;
  PairSet<WidePair> wide_;
  RowList narrow_rows_;
  RowList wide_rows_;
  GroupTable strings_;
  std::vector<GroupId> string_ids_;
};

}  // namespace hashagg
