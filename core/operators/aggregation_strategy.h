// How the threads of one grouping share its groups.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/operators/partition.h"
#include "core/parallel/pipeline.h"

namespace hashagg {

// What one thread keeps for one grouping between batches.
struct LocalAggregationState {
  Partition* partition = nullptr;  // Owned by the strategy.
  uint64_t next_row_ordinal = 0;
};

// The arguments with which one thread consumes one batch.
struct ThreadContext {
  StageSequencer& sequencer;
  size_t first_stage;  // The grouping's stages are adjacent.
  size_t stage_count;
  LocalAggregationState& local_state;
  Arena& scratch;  // Cleared for each batch.
  Host& host;

  void SkipStages() const {
    for (size_t i = 0; i < stage_count; ++i) sequencer.Skip(first_stage + i);
  }
};

// The spec and the budget must outlive a strategy.
class AggregationStrategy {
 public:
  virtual ~AggregationStrategy() = default;

  // `prepared` has the converted arguments of `batch`, which has rows. Passes all of the grouping's
  // stages. Returns whether the spec's group_limit is reached. Thread-safe.
  virtual bool Consume(const Batch& batch, PreparedBatch prepared,
                       const ThreadContext& context) = 0;
  // Ends the input. Returns at least one partition, and each group is in exactly one.
  virtual PartitionList Finish(Host& host) = 0;
};

// Gives each group its rows in scan order. Each of the `partition_count` hash partitions is a
// stage.
std::unique_ptr<AggregationStrategy> CreateOrderedAggregation(const GroupingSpec& spec,
                                                              size_t partition_count,
                                                              MemoryBudget* budget);

// Never waits for an earlier morsel. Requires CanAggregateUnordered(spec), and throws FallbackError
// unless the values prove that the order of rows does not matter. `sample` is any batch.
std::unique_ptr<AggregationStrategy> CreateUnorderedAggregation(const GroupingSpec& spec,
                                                                int thread_count,
                                                                const Batch& sample,
                                                                MemoryBudget* budget);

// Whether `budget` has room for the copies of groups that unordered aggregation makes.
bool HasMemoryForLocalGroups(const MemoryBudget* budget);

}  // namespace hashagg
