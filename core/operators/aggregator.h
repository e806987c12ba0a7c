#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/operators/aggregation_strategy.h"
#include "core/operators/grouping_spec.h"
#include "core/operators/partition.h"
#include "core/parallel/pipeline.h"

namespace hashagg {

// Computes one grouping in memory. It chooses an AggregationStrategy when the first rows arrive.
// The spec and the budget must outlive it.
class Aggregator {
 public:
  // With `may_speculate`, it aggregates in any order if the first rows suggest that the values will
  // prove the result exact, and throws FallbackCode::kOrderDependentValues if they do not.
  Aggregator(const GroupingSpec& spec, MemoryBudget* budget, bool may_speculate = false);

  // `aggregator_count` groupings share the threads. Returns the number of stages.
  size_t Start(int thread_count, size_t aggregator_count);
  // Passes each of its stages in turn. Thread-safe.
  void Consume(const Batch& batch, const ThreadContext& context);
  // Ends the input. A second call does nothing. Throws FallbackError.
  void Finish(Host& host);

  size_t stage_count() const { return stage_count_; }
  bool is_limit_reached() const { return is_limit_reached_; }
  // Whether the rows are in SQLite's order, but are aggregated in another.
  bool is_speculating() const { return is_speculating_; }
  const GroupingSpec& spec() const { return spec_; }

  // These require Finish().
  std::span<const std::unique_ptr<Partition>> partitions() const { return partitions_; }
  size_t group_count() const;

 private:
  void ChooseStrategy(const Batch& batch, const PreparedBatch& prepared,
                      const StageSequencer& sequencer);
  bool ShouldSpeculate(const PreparedBatch& prepared, const StageSequencer& sequencer) const;

  const GroupingSpec& spec_;
  MemoryBudget* const budget_;
  const bool may_speculate_;
  const ArgumentConverter converter_;
  int thread_count_ = 1;
  size_t stage_count_ = 0;

  std::mutex strategy_mutex_;
  std::unique_ptr<AggregationStrategy> strategy_;
  std::atomic<bool> has_strategy_ = false;
  bool is_speculating_ = false;
  std::atomic<bool> is_limit_reached_ = false;
  PartitionList partitions_;
};

// Passes each batch to several aggregators, so that they share one scan.
class AggregatorSink final : public Sink {
 public:
  explicit AggregatorSink(std::vector<Aggregator*> aggregators)
      : aggregators_(std::move(aggregators)) {}

  size_t Start(int thread_count) override;
  std::unique_ptr<LocalSink> CreateLocalSink(Host& host) override;
  bool is_limit_reached() const override;

 private:
  class LocalAggregatorSink;

  const std::vector<Aggregator*> aggregators_;
};

struct AggregationResult {
  std::vector<std::unique_ptr<Aggregator>> aggregators;  // Finished, one for each spec.
  ScanTotals totals;
};

// Computes `specs` from one scan of `source`. If an aggregator speculates and fails, it scans again
// in order.
AggregationResult AggregateRows(RowSource& source, std::span<const GroupingSpec* const> specs,
                                int thread_count, MemoryBudget* budget, Host& host);

}  // namespace hashagg
