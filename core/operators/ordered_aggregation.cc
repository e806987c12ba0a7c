#include <atomic>
#include <cassert>
#include <deque>
#include <memory>
#include <utility>

#include "core/operators/aggregation_strategy.h"
#include "core/operators/pending_batch_queue.h"

namespace hashagg {
namespace {

// With fewer groups, moving the state between cores is cheaper than moving a batch's rows.
constexpr size_t kMinGroupsToEnqueue = 1024;

// A partition that takes its batches in morsel order.
//
// Every thread interns its own keys, since that mostly reads the table. But accumulators are
// written by every row, and large ones would move between cores' caches with every batch. So they
// have an owner thread, and the other threads add their rows to a PendingBatchQueue for it.
class PartitionStage {
 public:
  PartitionStage(const GroupingSpec& spec, MemoryBudget* budget)
      : spec_(spec),
        partition_(std::make_unique<Partition>(spec, RowOrder::kScan, budget)),
        pending_batches_(budget) {}

  // Passes `stage`. Returns the number of groups so far, or 0 if `batch` is empty. Thread-safe.
  size_t Apply(PreparedBatch batch, size_t stage, const ThreadContext& context) {
    StageSequencer& sequencer = context.sequencer;
    if (batch.row_count == 0) {
      sequencer.Skip(stage);
      return 0;
    }
    sequencer.Enter(stage);
    const GroupedBatch grouped = partition_->Intern(batch, context.scratch, context.host);
    // If keys take their representation from the min or max rows, the accumulator update also
    // writes to the table, so it must run inside the stage.
    const bool updates_representation = grouped.needs_min_max_rows;
    if (!updates_representation && !sequencer.IsOwner(stage) && ShouldEnqueue(grouped)) {
      pending_batches_.Add(grouped);
      sequencer.Leave(stage);
      return grouped.group_count;
    }

    sequencer.WaitUntil([&] { return !accumulating_.load(std::memory_order_acquire); });
    accumulating_.store(true, std::memory_order_relaxed);
    pending_batches_.Claim();
    if (!updates_representation) sequencer.Leave(stage);
    pending_batches_.ApplyClaimed(partition_->accumulators(), context.host);
    partition_->accumulators().Update(grouped, context.scratch, context.host);
    if (updates_representation) partition_->AdoptMinMaxRepresentation(batch, grouped);
    accumulating_.store(false, std::memory_order_release);
    sequencer.NotifyWaiters();
    if (updates_representation) sequencer.Leave(stage);
    return grouped.group_count;
  }

  std::unique_ptr<Partition> Finish(Host& host) {
    assert(!accumulating_);
    pending_batches_.Claim();
    pending_batches_.ApplyClaimed(partition_->accumulators(), host);
    partition_->accumulators().ReleaseSets();
    return std::move(partition_);
  }

 private:
  // A clustered batch touches little state at any group count, so it is not enqueued.
  bool ShouldEnqueue(const GroupedBatch& batch) const {
    return !IsClustered(batch.groups) && batch.group_count >= kMinGroupsToEnqueue &&
           !pending_batches_.full() && PendingBatchQueue::CanHold(spec_);
  }

  const GroupingSpec& spec_;
  std::unique_ptr<Partition> partition_;
  PendingBatchQueue pending_batches_;
  // Guards the accumulators. It is acquired only inside the stage, and so preserves scan order.
  alignas(64) std::atomic<bool> accumulating_ = false;
};

class OrderedAggregation final : public AggregationStrategy {
 public:
  OrderedAggregation(const GroupingSpec& spec, size_t partition_count, MemoryBudget* budget)
      : spec_(spec) {
    while (stages_.size() < partition_count) stages_.emplace_back(spec, budget);
  }

  bool Consume(const Batch& batch, PreparedBatch prepared, const ThreadContext& context) override {
    assert(context.stage_count == stages_.size());
    if (stages_.size() == 1) {
      EncodeKeyRuns(batch, spec_, prepared, context.scratch);
      const size_t group_count =
          stages_[0].Apply(std::move(prepared), context.first_stage, context);
      return spec_.group_limit && group_count >= *spec_.group_limit;
    }
    prepared.keys = HashKeys(batch, spec_.keys, spec_.hasher, context.scratch);
    const auto lists = SplitRows(prepared.keys, stages_.size(), context.scratch);
    for (size_t i = 0; i < lists.size(); ++i) {
      stages_[i].Apply(GatherBatch(prepared, lists[i], context.scratch), context.first_stage + i,
                       context);
    }
    return false;
  }

  PartitionList Finish(Host& host) override {
    PartitionList partitions;
    for (PartitionStage& stage : stages_) partitions.push_back(stage.Finish(host));
    return partitions;
  }

 private:
  const GroupingSpec& spec_;
  std::deque<PartitionStage> stages_;
};

}  // namespace

std::unique_ptr<AggregationStrategy> CreateOrderedAggregation(const GroupingSpec& spec,
                                                              size_t partition_count,
                                                              MemoryBudget* budget) {
  return std::make_unique<OrderedAggregation>(spec, partition_count, budget);
}

}  // namespace hashagg
