#include "core/operators/accumulator_set.h"

#include <algorithm>
#include <cassert>
#include <numeric>

#include "core/common/gather.h"
#include "core/common/invariants.h"

namespace hashagg {
namespace {

void UpdateWithRows(Accumulator& accumulator, const RowList& rows, std::span<const GroupId> groups,
                    std::span<const Vector> arguments, Arena& scratch) {
  if (rows.empty()) return;
  if (rows.size() == groups.size()) return accumulator.Update(groups, arguments);
  auto* gathered = scratch.AllocateArray<Vector>(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) gathered[i] = Gather(arguments[i], rows, scratch);
  accumulator.Update({Gather(groups.data(), rows, scratch), rows.size()},
                     {gathered, arguments.size()});
}

std::span<const GroupId> ListNewGroups(size_t count, size_t total, Arena& scratch) {
  const std::span groups(scratch.AllocateArray<GroupId>(count), count);
  std::iota(groups.begin(), groups.end(), total - count);
  return groups;
}

}  // namespace

AccumulatorSet::AccumulatorSet(const GroupingSpec& spec, RowOrder order, MemoryBudget* budget)
    : spec_(spec), arena_(budget) {
  for (const AggregateSpec& aggregate : spec.aggregates) {
    accumulators_.push_back(
        aggregate.function->make({arena_, aggregate.collation, spec.host, order}));
    if (spec.keys.empty()) accumulators_.back()->Grow(1);
    distinct_sets_.push_back(aggregate.rows == AggregateSpec::kDistinct
                                 ? std::make_unique<DistinctSet>(spec.hasher, arena_)
                                 : nullptr);
  }
}

void AccumulatorSet::Update(const GroupedBatch& batch, Arena& scratch, Host& host) {
  assert(batch.aggregates.size() == accumulators_.size());
  assert(AreValidGroupIds(batch.groups, batch.group_count));
  for (const auto& accumulator : accumulators_) accumulator->Grow(batch.group_count);
  const auto uses_min_max_rows = [](const AggregateSpec& aggregate) {
    return aggregate.rows == AggregateSpec::kMinMaxRows;
  };
  const bool selects_rows =
      spec_.min_max_aggregate_index &&
      (batch.needs_min_max_rows ||
       std::any_of(spec_.aggregates.begin(), spec_.aggregates.end(), uses_min_max_rows));
  if (selects_rows) {
    accumulators_[*spec_.min_max_aggregate_index]->UpdateAndSelectRows(
        batch.groups, batch.aggregates[*spec_.min_max_aggregate_index].arguments[0], min_max_rows_);
  }
  for (size_t i = 0; i < accumulators_.size(); ++i) {
    if (selects_rows && i == spec_.min_max_aggregate_index) continue;
    Accumulator& accumulator = *accumulators_[i];
    const AggregateInput& input = batch.aggregates[i];
    assert(std::ranges::all_of(input.arguments, [&](const Vector& argument) {
      return IsValidVector(argument, input.row_count);
    }));
    switch (spec_.aggregates[i].rows) {
      case AggregateSpec::kAll:
        accumulator.Update(batch.groups, input.arguments);
        break;
      case AggregateSpec::kDistinct:
        distinct_sets_[i]->Insert(input.distinct_values, batch.groups.data(), distinct_rows_, host);
        UpdateWithRows(accumulator, distinct_rows_, batch.groups, input.arguments, scratch);
        break;
      case AggregateSpec::kFirst:
        accumulator.Update(batch.first_row_groups != nullptr
                               ? std::span(batch.first_row_groups, input.row_count)
                               : ListNewGroups(input.row_count, batch.group_count, scratch),
                           input.arguments);
        break;
      case AggregateSpec::kMinMaxRows:
        UpdateWithRows(accumulator, min_max_rows_, batch.groups, input.arguments, scratch);
        break;
    }
  }
}

void AccumulatorSet::Combine(std::span<const GroupId> groups, size_t group_count,
                             const AccumulatorSet& source, std::span<const GroupId> source_groups,
                             const RowList& first_rows, Arena& scratch) {
  const auto gather_first_rows = [&](std::span<const GroupId> all) {
    return std::span(Gather(all.data(), first_rows, scratch), first_rows.size());
  };
  for (size_t i = 0; i < accumulators_.size(); ++i) {
    Accumulator& accumulator = *accumulators_[i];
    accumulator.Grow(group_count);
    if (spec_.aggregates[i].rows == AggregateSpec::kFirst) {
      accumulator.Combine(gather_first_rows(groups), *source.accumulators_[i],
                          gather_first_rows(source_groups));
    } else {
      accumulator.Combine(groups, *source.accumulators_[i], source_groups);
    }
  }
}

void AccumulatorSet::VerifyOrderIndependence(Host& host) const {
  for (const auto& accumulator : accumulators_) accumulator->VerifyOrderIndependence(host);
}

void AccumulatorSet::ReleaseSets() {
  for (const auto& set : distinct_sets_) {
    if (set != nullptr) set->ReleaseSlots();
  }
}

}  // namespace hashagg
