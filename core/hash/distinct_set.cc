#include "core/hash/distinct_set.h"

#include <algorithm>
#include <array>

#include "core/common/platform/prefetch.h"

namespace hashagg {
namespace {

constexpr size_t kRunLength = 128;

// Whether the low word and the tag identify `cell`: the rest of its high word is zero.
bool FitsInSlot(const KeyCell& cell) { return cell.high << (64 - KeyCell::kTagShift) == 0; }

}  // namespace

template <typename Pair, typename PairFactory>
void DistinctSet::Insert(PairSet<Pair>& set, RowList& rows, PairFactory make_pair_for_row,
                         Host& host) {
  std::array<Pair, kRunLength> pairs;
  std::array<size_t, kRunLength> initial_indexes;
  size_t added_count = 0;
  for (size_t begin = 0; begin < rows.size(); begin += kRunLength) {
    const size_t count = std::min(kRunLength, rows.size() - begin);
    while (set.slots.IsTooSmallFor(set.size + added_count + count)) {
      set.slots.Grow(host, [this](const Pair& pair) { return pair.Hash(hasher_); });
    }
    Pair* const slots = set.slots.data();
    for (size_t i = 0; i < count; ++i) {
      pairs[i] = make_pair_for_row(rows[begin + i]);
      initial_indexes[i] = set.slots.GetInitialIndex(pairs[i].Hash(hasher_));
      Prefetch(&slots[initial_indexes[i]]);
    }
    for (size_t i = 0; i < count; ++i) {
      // Whether a pair is new is unpredictable, so only a collision takes a branch.
      size_t index = initial_indexes[i];
      while (static_cast<int>(slots[index].empty()) + static_cast<int>(slots[index] == pairs[i]) ==
             0)
        index = set.slots.GetNextIndex(index);
      rows[added_count] = rows[begin + i];
      const bool is_new = slots[index].empty();
      *(is_new ? &slots[index] : &pairs[i]) = pairs[i];
      added_count += static_cast<size_t>(is_new);
    }
  }
  set.size += added_count;
  rows.resize(added_count);
}

void DistinctSet::Insert(const KeyBatch& values, const GroupId* groups, RowList& new_rows,
                         Host& host) {
  narrow_rows_.resize(values.row_count);
  wide_rows_.clear();
  size_t narrow_count = 0;
  bool has_strings = false;
  for (uint32_t row = 0; row < values.row_count; ++row) {
    const KeyCell& cell = values.cells[row];
    if (cell.tag() == KeyCell::kIntegerTag && cell.low <= UINT32_MAX) {
      narrow_rows_[narrow_count++] = row;
    } else {
      wide_rows_.push_back(row);
      has_strings |= !FitsInSlot(cell);
    }
  }
  narrow_rows_.resize(narrow_count);
  if (has_strings) {
    string_ids_.resize(values.row_count);
    strings_.Intern(values, string_ids_.data(), new_rows, host);
  }

  Insert(
      narrow_, narrow_rows_,
      [&](uint32_t row) {
        return NarrowPair{(uint64_t{groups[row]} + 1) << 32 | values.cells[row].low};
      },
      host);
  Insert(
      wide_, wide_rows_,
      [&](uint32_t row) {
        const KeyCell& cell = values.cells[row];
        const bool fits = FitsInSlot(cell);
        const uint64_t tag = fits ? cell.tag() : KeyCell::kLongTextTag;
        return WidePair{fits ? cell.low : string_ids_[row], uint64_t{groups[row]} << 8 | (tag + 1)};
      },
      host);
  new_rows.resize(narrow_rows_.size() + wide_rows_.size());
  std::merge(narrow_rows_.begin(), narrow_rows_.end(), wide_rows_.begin(), wide_rows_.end(),
             new_rows.begin());
}

void DistinctSet::ReleaseSlots() {
  narrow_.slots = SlotArray<NarrowPair>(nullptr);
  wide_.slots = SlotArray<WidePair>(nullptr);
  strings_.ReleaseSlots();
}

}  // namespace hashagg
