#include "core/operators/partition.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "core/common/fallback.h"
#include "core/common/gather.h"
#include "core/common/invariants.h"
#include "core/operators/order_independence.h"

namespace hashagg {

Partition::Partition(const GroupingSpec& spec, RowOrder order, MemoryBudget* budget)
    : spec_(spec),
      order_(order),
      tracks_first_rows_(order == RowOrder::kArbitrary && NeedsFirstRows(spec)),
      key_arena_(budget),
      table_(spec.keys.size(), spec.hasher, key_arena_),
      first_row_ordinals_(key_arena_),
      accumulators_(spec, order, budget) {}

const GroupId* Partition::InternKeys(const KeyBatch& keys, Arena& scratch, Host& host) {
  auto* groups = scratch.AllocateArray<GroupId>(keys.row_count);
  if (spec_.keys.empty()) {
    std::fill_n(groups, keys.row_count, 0);
    first_rows_.assign(std::exchange(has_rows_, true) ? 0 : 1, 0);
    return groups;
  }
  table_.Intern(keys, groups, first_rows_, host);
  const bool is_final = spec_.requires_single_representation || spec_.out_of_order;
  if ((is_final || order_ == RowOrder::kArbitrary) && table_.HasOtherRepresentation(keys, groups)) {
    ThrowFallback(
        is_final ? FallbackCode::kKeyRepresentation : FallbackCode::kOrderDependentValues,
        "A key is stored both as an integer and as a real, and the query can tell them apart.");
  }
  return groups;
}

void Partition::SelectFirstRows(std::span<const GroupId> groups, const uint64_t* ordinals) {
  first_rows_.clear();
  first_row_ordinals_.Grow(size());
  first_row_ordinals_.ForEach(groups, [&](RowOrdinal& first, size_t row) {
    if (ordinals[row] >= first.value) return;
    first.value = ordinals[row];
    first_rows_.push_back(static_cast<uint32_t>(row));
  });
}

GroupedBatch Partition::Intern(PreparedBatch& batch, Arena& scratch, Host& host) {
  assert(batch.row_count > 0);
  const GroupId* const run_groups = InternKeys(batch.keys, scratch, host);
  GroupedBatch grouped{
      .groups = {batch.runs.ExpandToRows(run_groups, batch.row_count, scratch), batch.row_count},
      .group_count = size(),
      .aggregates = std::move(batch.aggregates),
      .needs_min_max_rows =
          order_ == RowOrder::kScan && spec_.min_max_aggregate_index && table_.saw_real()};
  if (tracks_first_rows_) {
    SelectFirstRows(grouped.groups, batch.row_ordinals);
    grouped.first_row_groups = Gather(grouped.groups.data(), first_rows_, scratch);
  } else {
    for (uint32_t& row : first_rows_) row = batch.runs.GetFirstRow(row);
  }
  for (size_t i = 0; i < grouped.aggregates.size(); ++i) {
    if (spec_.aggregates[i].rows != AggregateSpec::kFirst) continue;
    AggregateInput& input = grouped.aggregates[i];
    input.row_count = first_rows_.size();
    for (Vector& argument : input.arguments) argument = Gather(argument, first_rows_, scratch);
  }
  return grouped;
}

void Partition::AdoptMinMaxRepresentation(const PreparedBatch& batch, const GroupedBatch& grouped) {
  for (const uint32_t row : accumulators_.min_max_rows())
    table_.SetKeyRepresentation(grouped.groups[row], batch.keys, batch.runs.GetRunIndex(row));
}

// Stored keys are already normalised for their collations.
KeyBatch Partition::HashStoredKeys(std::span<const GroupId> groups, Arena& scratch) const {
  Batch batch{groups.size()};
  std::vector<KeyColumn> columns;
  for (size_t key = 0; key < spec_.keys.size(); ++key) {
    auto* values = scratch.AllocateArray<Value>(groups.size());
    Emit(key, groups, values);
    batch.columns.push_back(MakeVector({values, groups.size()}));
    columns.push_back({static_cast<int>(key)});
  }
  return HashKeys(batch, columns, spec_.hasher, scratch);
}

void Partition::Combine(const Partition& source, std::span<const GroupId> source_groups,
                        Arena& scratch, Host& host) {
  assert(order_ == RowOrder::kArbitrary && source.order_ == RowOrder::kArbitrary);
  const std::span groups(InternKeys(source.HashStoredKeys(source_groups, scratch), scratch, host),
                         source_groups.size());
  if (tracks_first_rows_) {
    auto* ordinals = scratch.AllocateArray<uint64_t>(groups.size());
    source.first_row_ordinals_.ForEach(
        source_groups, [=](const RowOrdinal& first, size_t i) { ordinals[i] = first.value; });
    SelectFirstRows(groups, ordinals);
  }
  accumulators_.Combine(groups, size(), source.accumulators_, source_groups, first_rows_, scratch);
}

void Partition::Emit(size_t column, std::span<const GroupId> groups, Value* results) const {
  assert(column < spec_.result_width());
  assert(AreValidGroupIds(groups, size()));
  if (column >= spec_.keys.size())
    return accumulators_.Emit(column - spec_.keys.size(), groups, results);
  for (size_t i = 0; i < groups.size(); ++i)
    results[i] = table_.GetKey(groups[i])[column].ToValue();
}

}  // namespace hashagg
