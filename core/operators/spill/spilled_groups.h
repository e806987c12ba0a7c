#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/hash/key_sort.h"
#include "core/operators/grouping_spec.h"
#include "core/operators/groups.h"
#include "core/operators/spill/row_file.h"
#include "core/parallel/pipeline.h"

namespace hashagg {

// Enough for the first segments of a wide grouping, so that any limit lets a spill finish.
inline constexpr size_t kMinSpillMemory = size_t{1} << 20;

struct SpillOptions {
  size_t memory;  // A limit in bytes. At least kMinSpillMemory is used.
  int thread_count;
  MemoryBudget* usage;  // Charged for all memory used. Must have no effective limit.
};

// Computes a grouping that does not fit in memory.
//
//   rows --split by key--> files --aggregate each in memory, sort--> runs --merge--> groups
//
// No state is ever merged, so the result has the same bits as in memory. A file that is still too
// large is split again. The grouping must have keys, and the file must outlive this object.
class SpilledGroups final : public Groups {
 public:
  SpilledGroups(GroupingSpec spec, SortOrder order, TempFile& file, const SpillOptions& options);

  // The number of a group's first row, from 0, for a grouping with preserves_insertion_order whose
  // source has `column_count` columns.
  static AggregateSpec MakeFirstRowNumberSpec(size_t column_count) {
    return {&GetLatestValueAggregate(), {static_cast<int>(column_count)}, AggregateSpec::kFirst};
  }

  // `source` has `column_count` columns. Throws MemoryLimitExceeded if a single group does not fit.
  // Readers use `host` to check for cancellation, so it must outlive them.
  ScanTotals Build(RowSource& source, size_t column_count, Host& host);

  std::unique_ptr<BatchReader> Read() const override;
  size_t count() const override { return count_; }

 private:
  RowFile CreateRowFile(size_t column_count) const;
  std::vector<RowFile> Split(RowSource& source, size_t column_count, bool numbers_rows,
                             int thread_count, Host& host, ScanTotals& totals) const;
  RowFile Aggregate(const RowFile& rows, int depth, Host& host);
  void ReduceRuns(std::vector<RowFile>& runs, Host& host) const;
  RowFile WriteRun(BatchReader& groups, Host& host) const;

  GroupingSpec spec_;
  SortOrder order_;
  TempFile& file_;
  const SpillOptions options_;
  size_t memory_per_thread_;
  Host* host_ = nullptr;
  std::vector<RowFile> runs_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace hashagg
