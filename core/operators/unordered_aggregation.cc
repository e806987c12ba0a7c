// Each thread aggregates into a partition of its own, and Finish() combines them:
//
//   thread A:  morsels 0, 2, 3  ->  local partition  --+
//   thread B:  morsels 1, 4, 5  ->  local partition  --+--> Combine --> proof --> groups
//
// That would copy the groups too often if there are very many, so the threads then change to shared
// hash partitions with a lock each. DISTINCT uses those from the start, which keeps the copies of
// a (group, value) pair in one set.
#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/common/gather.h"
#include "core/operators/aggregation_strategy.h"
#include "core/operators/combine_partitions.h"
#include "core/operators/order_independence.h"
#include "core/parallel/task_group.h"
#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

constexpr size_t kMinAvailableBytes = size_t{32} << 20;
// Enough that a thread usually finds a partition that is not locked.
constexpr unsigned kPartitionsPerThread = 4;
constexpr unsigned kMaxPartitionCount = 64;
// A row's ordinal is its morsel's number, then its index in the morsel in this many bits.
constexpr int kRowIndexBits = 36;

size_t GetAvailableBytes(const MemoryBudget* budget) {
  return budget != nullptr ? budget->GetAvailableBytes() : SIZE_MAX;
}

ptrdiff_t CountDistinctAggregates(const GroupingSpec& spec) {
  return std::ranges::count(spec.aggregates, AggregateSpec::kDistinct, &AggregateSpec::rows);
}

// Whether at least half of the rows of `sample` repeat an earlier key.
bool HasFewGroups(const GroupingSpec& spec, const Batch& sample) {
  if (spec.keys.empty()) return true;
  Arena scratch;
  const uint64_t* hashes = HashKeys(sample, spec.keys, spec.hasher, scratch).hashes;
  std::vector<uint64_t> sorted(hashes, hashes + sample.row_count);
  std::ranges::sort(sorted);
  return 2 * std::ranges::unique(sorted).size() >= sample.row_count;
}

// With few groups, partitions by key would be unbalanced. Returns the index of the spec's only
// DISTINCT aggregate if its argument should select a row's partition instead.
std::optional<size_t> ChoosePartitioningAggregate(const GroupingSpec& spec, const Batch& sample) {
  if (CountDistinctAggregates(spec) != 1 || !HasFewGroups(spec, sample)) return std::nullopt;
  return std::ranges::find(spec.aggregates, AggregateSpec::kDistinct, &AggregateSpec::rows) -
         spec.aggregates.begin();
}

const uint64_t* NumberRows(size_t row_count, const ThreadContext& context) {
  const uint64_t morsel = context.sequencer.morsel().value_or(0);
  uint64_t& next = context.local_state.next_row_ordinal;
  next = std::max(next, morsel << kRowIndexBits);
  if ((next + row_count) >> kRowIndexBits != morsel) {
    ThrowFallback(FallbackCode::kOrderDependentValues, "The rows of morsel ", morsel,
                  " do not fit in a 64-bit row ordinal.");
  }
  auto* ordinals = context.scratch.AllocateArray<uint64_t>(row_count);
  for (size_t row = 0, ordinal = next; row < row_count; ++row) ordinals[row] = ordinal++;
  next += row_count;
  return ordinals;
}

void AddBatch(Partition& partition, PreparedBatch& batch, const ThreadContext& context) {
  partition.accumulators().Update(partition.Intern(batch, context.scratch, context.host),
                                  context.scratch, context.host);
}

size_t CountGroups(const PartitionList& partitions) {
  size_t count = 0;
  for (const auto& partition : partitions) count += partition->size();
  return count;
}

class UnorderedAggregation final : public AggregationStrategy {
 public:
  UnorderedAggregation(const GroupingSpec& spec, int thread_count, const Batch& sample,
                       MemoryBudget* budget)
      : spec_(spec),
        budget_(budget),
        concurrency_(GetConcurrency(thread_count)),
        needs_first_rows_(NeedsFirstRows(spec)),
        min_available_bytes_(GetAvailableBytes(budget) / 8 * 7) {
    const bool is_parallel = thread_count > 1 && HasMemoryForLocalGroups(budget);
    const bool splits = is_parallel && concurrency_ >= kMinThreadsToPartition;
    if (splits) partitioning_aggregate_ = ChoosePartitioningAggregate(spec, sample);
    const bool can_split = splits && (!spec.keys.empty() || partitioning_aggregate_);
    shared_ = std::vector<SharedPartition>(
        can_split ? std::min(std::bit_ceil(kPartitionsPerThread * concurrency_), kMaxPartitionCount)
                  : 1);
    uses_shared_partitions_ = !is_parallel || CountDistinctAggregates(spec) > 0;
  }

  bool Consume(const Batch& batch, PreparedBatch prepared, const ThreadContext& context) override {
    context.SkipStages();
    if (needs_first_rows_) prepared.row_ordinals = NumberRows(batch.row_count, context);
    if (uses_shared_partitions_.load(std::memory_order_relaxed)) {
      AddToSharedPartitions(SplitBatch(batch, std::move(prepared), context.scratch), context);
    } else {
      EncodeKeyRuns(batch, spec_, prepared, context.scratch);
      AddToLocalPartition(prepared, context);
    }
    return false;
  }

  PartitionList Finish(Host& host) override {
    PartitionList partitions = CombinePartitions(host);
    ParallelFor(partitions.size(), ChooseThreadCount(CountGroups(partitions)), host,
                [&](size_t i, Host& worker) {
                  partitions[i]->accumulators().VerifyOrderIndependence(worker);
                });
    return partitions;
  }

 private:
  struct alignas(64) SharedPartition {
    // Stays set if an update throws, so that other threads wait until they are cancelled.
    std::atomic<bool> is_locked = false;
    std::unique_ptr<Partition> partition;  // Null until it has rows.
  };

  std::unique_ptr<Partition> CreatePartition() const {
    return std::make_unique<Partition>(spec_, RowOrder::kArbitrary, budget_);
  }

  int ChooseThreadCount(size_t group_count) const {
    return group_count < parallel_thresholds.min_parallel_group_count ? 1 : concurrency_;
  }

  void AddToLocalPartition(PreparedBatch& batch, const ThreadContext& context) {
    Partition*& partition = context.local_state.partition;
    if (partition == nullptr) {
      const std::lock_guard lock(local_mutex_);
      partition = local_.emplace_back(CreatePartition()).get();
    }
    const size_t previous_count = partition->size();
    AddBatch(*partition, batch, context);
    if (ShouldShare(batch, partition->size(), partition->size() - previous_count))
      uses_shared_partitions_.store(true, std::memory_order_relaxed);
  }

  // If keys are uniform, the fraction of rows that hit a known group is the fraction of all groups
  // that are known. Groups whose rows are adjacent are seldom in two local partitions.
  bool ShouldShare(const PreparedBatch& batch, size_t group_count, size_t new_group_count) const {
    if (spec_.keys.empty()) return false;
    if (GetAvailableBytes(budget_) < min_available_bytes_) return true;
    const size_t max_count = parallel_thresholds.max_local_group_count;
    const bool has_runs = batch.keys.row_count < batch.row_count;
    return !has_runs && group_count >= max_count / 32 &&
           group_count * batch.row_count > max_count * (batch.row_count - new_group_count);
  }

  // Returns a batch for each shared partition.
  std::vector<PreparedBatch> SplitBatch(const Batch& batch, PreparedBatch prepared,
                                        Arena& scratch) const {
    std::vector<PreparedBatch> pieces;
    if (shared_.size() == 1) {
      EncodeKeyRuns(batch, spec_, pieces.emplace_back(std::move(prepared)), scratch);
      return pieces;
    }
    if (!partitioning_aggregate_)
      prepared.keys = HashKeys(batch, spec_.keys, spec_.hasher, scratch);
    const KeyBatch& hashed = partitioning_aggregate_
                                 ? prepared.aggregates[*partitioning_aggregate_].distinct_values
                                 : prepared.keys;
    for (const std::span<const uint32_t> rows : SplitRows(hashed, shared_.size(), scratch)) {
      PreparedBatch& piece = pieces.emplace_back(GatherBatch(prepared, rows, scratch));
      if (!partitioning_aggregate_ || rows.empty()) continue;
      Batch keys{rows.size(), batch.columns};
      for (const KeyColumn& key : spec_.keys)
        keys.columns[key.column] = Gather(batch.columns[key.column], rows, scratch);
      EncodeKeyRuns(keys, spec_, piece, scratch);
    }
    return pieces;
  }

  // Only the last pass waits for a partition that is locked.
  void AddToSharedPartitions(std::vector<PreparedBatch> pieces, const ThreadContext& context) {
    // Consecutive morsels start far apart.
    const size_t first = context.sequencer.morsel().value_or(0) * (pieces.size() / 2 + 1);
    for (const bool blocks : {false, false, true}) {
      for (size_t step = 0; step < pieces.size(); ++step) {
        const size_t i = (first + step) % pieces.size();
        if (pieces[i].row_count == 0) continue;
        SharedPartition& shared = shared_[i];
        const auto try_lock = [&] { return !shared.is_locked.exchange(true); };
        if (blocks) {
          while (!try_lock()) context.sequencer.WaitUntil([&] { return !shared.is_locked; });
        } else if (!try_lock()) {
          continue;
        }
        if (shared.partition == nullptr) shared.partition = CreatePartition();
        AddBatch(*shared.partition, pieces[i], context);
        shared.is_locked = false;
        context.sequencer.NotifyWaiters();
        pieces[i].row_count = 0;
      }
    }
  }

  PartitionList CombinePartitions(Host& host) {
    PartitionList sources = std::move(local_);
    bool has_targets = false;
    for (SharedPartition& shared : shared_) {
      if (shared.partition == nullptr) continue;
      shared.partition->accumulators().ReleaseSets();
      has_targets = !partitioning_aggregate_;
      if (partitioning_aggregate_) sources.push_back(std::move(shared.partition));
    }
    const size_t group_count = CountGroups(sources);
    const int thread_count = ChooseThreadCount(group_count);
    PartitionList targets;
    // Combining in parallel inserts every group again, where CombineIntoLargest() keeps one source.
    if (!has_targets && !sources.empty() &&
        (thread_count == 1 || sources.size() <= 2 || spec_.keys.empty())) {
      targets.push_back(CombineIntoLargest(std::move(sources), host));
      return targets;
    }
    for (SharedPartition& shared : shared_)
      targets.push_back(shared.partition ? std::move(shared.partition) : CreatePartition());
    if (!sources.empty()) CombineByKeyHash(sources, targets, thread_count, budget_, host);
    return targets;
  }

  const GroupingSpec& spec_;
  MemoryBudget* const budget_;
  const int concurrency_;
  const bool needs_first_rows_;
  const size_t min_available_bytes_;  // Local partitions grow only while the budget has this much.
  std::optional<size_t> partitioning_aggregate_;

  std::mutex local_mutex_;
  PartitionList local_;
  std::vector<SharedPartition> shared_;
  std::atomic<bool> uses_shared_partitions_ = false;
};

}  // namespace

std::unique_ptr<AggregationStrategy> CreateUnorderedAggregation(const GroupingSpec& spec,
                                                                int thread_count,
                                                                const Batch& sample,
                                                                MemoryBudget* budget) {
  return std::make_unique<UnorderedAggregation>(spec, thread_count, sample, budget);
}

bool HasMemoryForLocalGroups(const MemoryBudget* budget) {
  return GetAvailableBytes(budget) >= kMinAvailableBytes;
}

}  // namespace hashagg
