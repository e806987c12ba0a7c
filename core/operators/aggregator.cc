#include "core/operators/aggregator.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

#include "core/common/invariants.h"
#include "core/operators/order_independence.h"
#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

size_t ChooseStageCount(size_t thread_count) {
  constexpr size_t kMaxStageCount = 32;
  return thread_count < kMinThreadsToPartition
             ? 1
             : std::min(std::bit_floor(thread_count), kMaxStageCount);
}

// Whether `spec` is faster in order unless it is hash partitioned. Its threads would share one set
// of DISTINCT values, or sort the groups by first row.
bool NeedsPartitionsToGain(const GroupingSpec& spec) {
  return spec.preserves_insertion_order ||
         std::ranges::contains(spec.aggregates, AggregateSpec::kDistinct, &AggregateSpec::rows);
}

// Whether ordered aggregation could succeed where `aggregator` failed with `code`. It needs less
// memory too, which matters to a grouping without keys, since that cannot spill.
bool ShouldRetryInOrder(const Aggregator& aggregator, FallbackCode code) {
  return aggregator.is_speculating() &&
         (code == FallbackCode::kOrderDependentValues ||
          (code == FallbackCode::kMemoryLimit && aggregator.spec().keys.empty()));
}

}  // namespace

Aggregator::Aggregator(const GroupingSpec& spec, MemoryBudget* budget, bool may_speculate)
    : spec_(spec), budget_(budget), may_speculate_(may_speculate), converter_(spec) {}

size_t Aggregator::Start(int thread_count, size_t aggregator_count) {
  thread_count_ = thread_count;
  const bool splits = !spec_.keys.empty() && !spec_.preserves_insertion_order;
  // Each aggregator is a stage already, so several need fewer partitions each.
  stage_count_ = splits ? ChooseStageCount(GetConcurrency(thread_count) / aggregator_count) : 1;
  return stage_count_;
}

bool Aggregator::ShouldSpeculate(const PreparedBatch& prepared,
                                 const StageSequencer& sequencer) const {
  if (!may_speculate_ || thread_count_ == 1 || !sequencer.morsel() ||
      !CanAggregateUnordered(spec_) || !HasMemoryForLocalGroups(budget_))
    return false;
  if (NeedsPartitionsToGain(spec_) && GetConcurrency(thread_count_) < kMinThreadsToPartition)
    return false;
  for (size_t i = 0; i < spec_.aggregates.size(); ++i) {
    const auto is_proof_likely = spec_.aggregates[i].function->order.is_proof_likely;
    if (is_proof_likely == nullptr) continue;
    const Vector argument = prepared.aggregates[i].arguments[0];
    if (!is_proof_likely({{argument.values, prepared.row_count}, spec_.host, !spec_.keys.empty()}))
      return false;
  }
  return true;
}

void Aggregator::ChooseStrategy(const Batch& batch, const PreparedBatch& prepared,
                                const StageSequencer& sequencer) {
  const std::lock_guard lock(strategy_mutex_);
  if (has_strategy_) return;
  if (spec_.out_of_order && !IsOrderIndependenceProvable(spec_)) {
    ThrowFallback(FallbackCode::kOrderDependentValues,
                  "An aggregate needs its rows in the order of SQLite's own plan.");
  }
  is_speculating_ = !spec_.out_of_order && ShouldSpeculate(prepared, sequencer);
  strategy_ = spec_.out_of_order || is_speculating_
                  ? CreateUnorderedAggregation(spec_, thread_count_, batch, budget_)
                  : CreateOrderedAggregation(spec_, stage_count_, budget_);
  has_strategy_ = true;
}

void Aggregator::Consume(const Batch& batch, const ThreadContext& context) {
  assert(stage_count_ > 0 && "Start() must precede Consume()");
  assert(IsValidBatch(batch));
  if (batch.row_count == 0) return context.SkipStages();
  PreparedBatch prepared = converter_.Convert(batch, context.scratch, context.host);
  if (!has_strategy_) ChooseStrategy(batch, prepared, context.sequencer);
  if (strategy_->Consume(batch, std::move(prepared), context)) is_limit_reached_ = true;
}

void Aggregator::Finish(Host& host) {
  if (!partitions_.empty()) return;
  if (strategy_ == nullptr) strategy_ = CreateOrderedAggregation(spec_, 1, budget_);
  partitions_ = std::exchange(strategy_, nullptr)->Finish(host);
}

size_t Aggregator::group_count() const {
  size_t count = 0;
  for (const auto& partition : partitions_) count += partition->size();
  return count;
}

class AggregatorSink::LocalAggregatorSink final : public LocalSink {
 public:
  LocalAggregatorSink(const AggregatorSink& sink, Host& host)
      : sink_(sink), host_(host), states_(sink.aggregators_.size()) {}

  void Consume(const Batch& batch, StageSequencer& sequencer) override {
    for (size_t i = 0, first_stage = 0; i < states_.size(); ++i) {
      if (i > 0) host_.CheckInterrupt();
      scratch_.Clear();
      Aggregator& aggregator = *sink_.aggregators_[i];
      aggregator.Consume(
          batch, {sequencer, first_stage, aggregator.stage_count(), states_[i], scratch_, host_});
      first_stage += aggregator.stage_count();
    }
  }

 private:
  const AggregatorSink& sink_;
  Host& host_;
  std::vector<LocalAggregationState> states_;
  Arena scratch_;
};

size_t AggregatorSink::Start(int thread_count) {
  size_t stage_count = 0;
  for (Aggregator* aggregator : aggregators_)
    stage_count += aggregator->Start(thread_count, aggregators_.size());
  return stage_count;
}

std::unique_ptr<Sink::LocalSink> AggregatorSink::CreateLocalSink(Host& host) {
  return std::make_unique<LocalAggregatorSink>(*this, host);
}

bool AggregatorSink::is_limit_reached() const {
  return std::all_of(aggregators_.begin(), aggregators_.end(),
                     [](const Aggregator* aggregator) { return aggregator->is_limit_reached(); });
}

AggregationResult AggregateRows(RowSource& source, std::span<const GroupingSpec* const> specs,
                                int thread_count, MemoryBudget* budget, Host& host) {
  for (bool may_speculate = true;; may_speculate = false) {
    AggregationResult result;
    std::vector<Aggregator*> aggregators;
    for (const GroupingSpec* spec : specs) {
      result.aggregators.push_back(std::make_unique<Aggregator>(*spec, budget, may_speculate));
      aggregators.push_back(result.aggregators.back().get());
    }
    try {
      AggregatorSink sink(aggregators);
      result.totals = source.ScanInto(sink, thread_count, host);
      for (Aggregator* aggregator : aggregators) aggregator->Finish(host);
      return result;
    } catch (const FallbackError& error) {
      const FallbackCode code = error.GetReason().code;
      if (std::ranges::none_of(aggregators, [&](const Aggregator* aggregator) {
            return ShouldRetryInOrder(*aggregator, code);
          }))
        throw;
    }
  }
}

}  // namespace hashagg
