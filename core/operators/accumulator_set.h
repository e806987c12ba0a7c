#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/aggregates/accumulator.h"
#include "core/hash/distinct_set.h"
#include "core/operators/grouping_spec.h"

namespace hashagg {

// One aggregate's input from one batch.
struct AggregateInput {
  size_t row_count = 0;
  std::vector<Vector> arguments;  // Converted.
  KeyBatch distinct_values;
};

// A batch whose keys have been mapped to group ids. The input of a kFirst aggregate has only the
// rows that are the first of their group so far.
struct GroupedBatch {
  std::span<const GroupId> groups;
  size_t group_count = 0;
  std::vector<AggregateInput> aggregates;
  bool needs_min_max_rows = false;  // Even if no aggregate does.
  // The groups of those first rows. If null, they are the groups that this batch created.
  const GroupId* first_row_groups = nullptr;
};

// A grouping's accumulators, each given the rows that its spec asks for. Not thread-safe.
class AccumulatorSet {
 public:
  AccumulatorSet(const GroupingSpec& spec, RowOrder order, MemoryBudget* budget);

  void Update(const GroupedBatch& batch, Arena& scratch, Host& host);
  // The rows of the latest batch that the aggregate at min_max_aggregate_index selected.
  const RowList& min_max_rows() const { return min_max_rows_; }

  // As in Accumulator. `first_rows` are the indexes at which the source has the earlier first row.
  void Combine(std::span<const GroupId> groups, size_t group_count, const AccumulatorSet& source,
               std::span<const GroupId> source_groups, const RowList& first_rows, Arena& scratch);
  void VerifyOrderIndependence(Host& host) const;

  // Frees what only Update() needs.
  void ReleaseSets();

  void Emit(size_t aggregate, std::span<const GroupId> groups, Value* results) const {
    accumulators_[aggregate]->Emit(groups, results);
  }

 private:
  const GroupingSpec& spec_;
  Arena arena_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;
  std::vector<std::unique_ptr<DistinctSet>> distinct_sets_;  // Null unless DISTINCT.
  RowList min_max_rows_;
  RowList distinct_rows_;
};

}  // namespace hashagg
