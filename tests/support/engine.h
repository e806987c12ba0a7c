// Rows in memory, for testing the engine without SQL.
#pragma once

#include <string>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/value.h"
#include "core/hash/key_sort.h"
#include "core/operators/grouping_spec.h"
#include "core/operators/groups.h"
#include "core/parallel/pipeline.h"
#include "core/parallel/thresholds.h"

namespace hashagg::test {

// Columns that own their strings. As a source, it sends morsels of two batches through
// ExecutePipeline().
class MemoryTable final : public RowSource {
 public:
  explicit MemoryTable(size_t width) : columns_(width) {}

  void Add(const std::vector<Value>& row);

  size_t width() const { return columns_.size(); }
  size_t row_count() const { return columns_[0].size(); }
  std::vector<Value> Row(size_t row) const;
  // As many of `count` rows as there are, with exact type sets.
  Batch Slice(size_t first, size_t count) const;

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

 private:
  Arena strings_;
  std::vector<std::vector<Value>> columns_;
};

// Lowers parallel_thresholds for its lifetime.
class ScopedSmallThresholds {
 public:
  ScopedSmallThresholds() { parallel_thresholds = ParallelThresholds::CreateForTesting(); }
  ScopedSmallThresholds(const ScopedSmallThresholds&) = delete;
  ScopedSmallThresholds& operator=(const ScopedSmallThresholds&) = delete;
  ~ScopedSmallThresholds() { parallel_thresholds = {}; }
};

// Values that are easily confused with each other. Their strings are not padded.
std::vector<Value> MakeEdgeCaseValues();

// Text that tells every type and bit apart.
std::string Describe(const std::vector<Value>& row);
std::vector<std::string> Describe(const Groups& groups);

// Computes a grouping without a limit on memory, and describes its groups.
std::vector<std::string> GroupInMemory(RowSource& source, const GroupingSpec& spec,
                                       const SortOrder& order, int thread_count);

}  // namespace hashagg::test
