#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/expressions/scalar_function.h"
#include "core/hash/group_table.h"
#include "core/operators/row_store.h"

namespace hashagg {

// The build side of a join: stored rows, and an index from a key to the chain of rows that have it.
// A key with a NULL matches nothing, and with no key column every row matches.
//
//   rows:  1 ('a', 10)   2 ('b', 20)   3 ('a', 30)
//   probe('a') = 1,  GetNextMatch(1) = 3,  GetNextMatch(3) = kNoRow,  fetch(column 1, 3) = 30
//
// A match is an integer RowNumber, or NULL, so it is also a filter's condition. The functions may
// be created at any time, and called on any thread between Build() and Release(). They must not
// outlive the table.
class JoinHashTable {
 public:
  // The stored rows start with one column for each collation.
  explicit JoinHashTable(const std::vector<Collation>& key_collations);

  // Throws MemoryLimitExceeded.
  void Build(RowStore rows, MemoryBudget* budget, Host& host);
  void Release() { index_.reset(); }

  // Maps a key to its first match.
  std::shared_ptr<const ScalarFunction> CreateProbeFunction() const;
  // Maps a match to the value of `column`.
  std::shared_ptr<const ScalarFunction> CreateFetchFunction(size_t column) const;
  // Maps a match and the value that was probed to the result of `value IN (the keys)`.
  std::shared_ptr<const ScalarFunction> CreateInFunction() const;

  // Requires !is_unique().
  RowNumber GetNextMatch(RowNumber row) const { return index_->next_rows[row]; }

  const RowStore& rows() const { return index_->rows; }
  bool is_unique() const { return index_->next_rows.size() == 0; }
  bool has_null_key() const { return index_->has_null_key; }

 private:
  struct Index {
    Index(RowStore stored_rows, MemoryBudget* budget)
        : rows(std::move(stored_rows)), keys(budget) {}

    RowStore rows;
    Arena keys;
    // Maps a key to a slot. Without it the slot is an integer key minus `min_key`.
    std::optional<GroupTable> table;
    int64_t min_key = 0;
    Buffer<RowNumber> first_rows;  // By slot. The last is kNoRow, for a key that has no slot.
    Buffer<RowNumber> next_rows;   // Empty unless a key has several rows.
    bool has_null_key = false;
  };

  std::optional<size_t> FindDenseSlotCount();
  template <typename GetSlot>
  void LinkRows(size_t slot_count, GetSlot get_slot, MemoryBudget* budget, Host& host);
  Vector Probe(const Invocation& call) const;

  std::vector<KeyColumn> keys_;
  const Hasher hasher_;
  std::optional<Index> index_;
};

}  // namespace hashagg
