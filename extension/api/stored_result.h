#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/common/memory/segmented_array.h"
#include "core/hash/group_table.h"
#include "core/operators/spill/spilled_hash_index.h"
#include "core/operators/spill/spilled_row_store.h"
#include "extension/planner/constraint_pushdown.h"
#include "extension/runtime/query_run.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

// A whole result, for a table that one statement reads many times. Its rows and indexes are charged
// to the run's memory budget, and move to a temporary file if they exceed it.
class StoredResult {
 public:
  static constexpr uint32_t kEnd = ~uint32_t{0};

  // Reads `run` from its start. `run` and `types` must outlive this. Methods throw SqlError.
  StoredResult(QueryRun& run, std::span<const ExprType> types);

  // Moves to the first of the rows that may meet all `equalities`. They include all that do, in
  // the result's order.
  void Seek(std::span<const Constraint> equalities);
  void Next() {
    if (spilled_ != nullptr) return LoadNextSpilledRow();
    row_ = index_ != nullptr ? index_->next[row_] : row_ + 1;
  }

  bool at_end() const { return row_ >= size_; }
  uint64_t row() const { return row_; }
  Type GetType(int column) const { return GetCurrentRow()[column].type; }

  void SetColumnResult(sqlite3_context* result, int column) const {
    if (const auto copy = host_values_.find({row_, column}); copy != host_values_.end())
      return sqlite3_result_value(result, copy->second.get());
    SetResult(result, GetCurrentRow()[column], encoding_);
  }

 private:
  // Chains the rows that have the same values in some columns.
  struct Index {
    Index(size_t width, const Hasher& hasher, Arena& arena)
        : table(width, hasher, arena), first(arena) {}

    GroupTable table;
    SegmentedArray<uint32_t> first;
    Buffer<uint32_t> next;
  };

  struct MemoryRows {
    MemoryRows(size_t column_count, size_t limit, MemoryBudget* parent)
        : budget(limit, parent), values(arena, column_count) {}

    MemoryBudget budget;
    Arena arena{&budget};
    SegmentedArray<Value> values;
    std::map<std::vector<int>, std::unique_ptr<Index>> indexes;
  };

  struct SpilledRows {
    SpilledRows(std::unique_ptr<TempFile> temp_file, size_t column_count)
        : file(std::move(temp_file)), store(*file, column_count) {}

    std::unique_ptr<TempFile> file;
    SpilledRowStore store;
    std::map<std::vector<int>, SpilledHashIndex> indexes;
    SpilledHashIndex* current_index = nullptr;  // Null while all rows are read in order.
    uint64_t next_offset = 0;
  };

  const Value* GetCurrentRow() const {
    return spilled_ != nullptr ? spilled_->store.row().data()
                               : memory_->values.Row(row_, types_.size());
  }
  Value ReadColumn(const QueryRun& run, int column);
  void AppendRow(std::span<const Value> row);
  void Spill();
  void SeekInMemory(const std::vector<int>& columns, const Batch& key);
  void SeekSpilled(const std::vector<int>& columns, const Batch& key);
  void LoadNextSpilledRow();
  bool MayBeNumericText(const Value& value) const;
  std::optional<Value> ProbeValue(const Constraint& equality);
  const Index& GetIndex(const std::vector<int>& columns);
  KeyBatch HashKeyColumns(const Batch& batch, const std::vector<int>& columns, Arena& arena);
  Collation GetCollation(int column) const { return collations_[column].value(); }

  RunContext& context_;
  Host& host_;
  const std::span<const ExprType> types_;
  const int encoding_;
  const Hasher hasher_;
  Arena scratch_;
  // Exactly one of these two holds the rows.
  std::unique_ptr<MemoryRows> memory_;
  std::unique_ptr<SpilledRows> spilled_;
  uint64_t size_ = 0;
  std::vector<std::optional<Collation>> collations_;  // Empty for a column with no lookups.
  // By row index and column, the UTF-16 values that SetResult() would change.
  std::map<std::pair<uint64_t, int>, OwnedValue> host_values_;
  std::vector<TypeSet> types_seen_;
  std::vector<bool> has_numeric_text_;

  const Index* index_ = nullptr;
  uint64_t row_ = 0;
};

}  // namespace hashagg
