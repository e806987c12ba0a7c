#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/memory/buffer.h"
#include "core/expressions/program.h"
#include "core/parallel/pipeline_executor.h"

namespace hashagg {

// The 1-based position of a row in a RowStore. kNoRow selects NULL in every column.
using RowNumber = uint32_t;
inline constexpr RowNumber kNoRow = 0;

// A copy of all rows of a source, in its order, with each column contiguous. Immutable, so any
// thread may read it.
class RowStore {
 public:
  // A store with no rows.
  RowStore() = default;

  // Copies the first `column_count` columns. Throws MemoryLimitExceeded, or what `source` throws.
  RowStore(RowSource& source, size_t column_count, int thread_count, MemoryBudget* budget,
           Host& host);

  size_t row_count() const { return row_count_; }
  // The threads that the source used.
  int thread_count() const { return thread_count_; }
  size_t column_count() const { return columns_.size(); }

  // Returns the values of `column`, indexed by RowNumber. The type set omits kNoRow's NULL.
  Vector GetColumn(size_t column) const { return {columns_[column].data(), types_[column]}; }

  // Returns a view of at most `max_row_count` rows, from row `first` on.
  Batch GetSlice(RowNumber first, size_t max_row_count) const;

 private:
  class ChunkSink;

  size_t row_count_ = 0;
  int thread_count_ = 1;
  std::vector<Buffer<Value>> columns_;
  std::vector<TypeSet> types_;
  std::deque<Arena> strings_;  // One for each thread of the source.
};

// Sends the rows of a store to a sink. All arguments must outlive it.
class RowStoreScan final : public RowSource {
 public:
  // An empty `order` means the store's own. `wrap` may be null.
  RowStoreScan(const RowStore& store, std::span<const RowNumber> order, ScannerWrapper wrap)
      : store_(store), order_(order), wrap_(std::move(wrap)) {}

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

 private:
  const RowStore& store_;
  const std::span<const RowNumber> order_;
  const ScannerWrapper wrap_;
};

}  // namespace hashagg
