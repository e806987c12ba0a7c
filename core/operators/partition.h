#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/hash/group_table.h"
#include "core/operators/accumulator_set.h"
#include "core/operators/grouping_spec.h"
#include "core/operators/prepared_batch.h"

namespace hashagg {

// The groups of some of a grouping's rows: a table, and an accumulator for each aggregate. The spec
// and the budget must outlive it. After an exception, only destruction is valid.
//
// Not thread-safe, except that one thread may call Intern() while another updates accumulators().
// With RowOrder::kArbitrary, methods throw FallbackError if the order of rows may matter.
class Partition {
 public:
  Partition(const GroupingSpec& spec, RowOrder order, MemoryBudget* budget);

  // Maps the keys of `batch` to group ids, and moves its arguments to the result.
  GroupedBatch Intern(PreparedBatch& batch, Arena& scratch, Host& host);
  AccumulatorSet& accumulators() { return accumulators_; }
  // Gives keys the representation of the rows that min or max selected in the latest update.
  void AdoptMinMaxRepresentation(const PreparedBatch& batch, const GroupedBatch& grouped);

  // Adds `source_groups` of `source`, which may be read by other threads at the same time. Both
  // must have RowOrder::kArbitrary, and no DISTINCT value of a group may be in both.
  void Combine(const Partition& source, std::span<const GroupId> source_groups, Arena& scratch,
               Host& host);
  // Encodes the keys of `groups` as their rows were encoded.
  KeyBatch HashStoredKeys(std::span<const GroupId> groups, Arena& scratch) const;

  // Frees what only the table's lookups need.
  void ReleaseSlots() { table_.ReleaseSlots(); }

  // Writes one column of the result.
  void Emit(size_t column, std::span<const GroupId> groups, Value* results) const;

  size_t size() const { return spec_.keys.empty() ? 1 : table_.size(); }
  const GroupTable& table() const { return table_; }
  // Whether group ids may differ from the order of first rows, which GetFirstRowOrdinal() gives.
  bool tracks_first_rows() const { return tracks_first_rows_; }
  uint64_t GetFirstRowOrdinal(GroupId group) const { return first_row_ordinals_[group].value; }

 private:
  struct RowOrdinal {
    uint64_t value = UINT64_MAX;
  };

  // Returns a group id for each row of `keys`, and lists those that are new in first_rows_.
  const GroupId* InternKeys(const KeyBatch& keys, Arena& scratch, Host& host);
  // Lists in first_rows_ the rows that precede all earlier rows of their group.
  void SelectFirstRows(std::span<const GroupId> groups, const uint64_t* ordinals);

  const GroupingSpec& spec_;
  const RowOrder order_;
  const bool tracks_first_rows_;
  Arena key_arena_;
  GroupTable table_;
  SegmentedArray<RowOrdinal> first_row_ordinals_;
  RowList first_rows_;
  bool has_rows_ = false;

  alignas(64) AccumulatorSet accumulators_;
};

using PartitionList = std::vector<std::unique_ptr<Partition>>;

}  // namespace hashagg
