#include "core/operators/order_independence.h"

#include <algorithm>

namespace hashagg {
namespace {

// Under another collation than BINARY, different strings often tie for min or max.
bool IsProvable(const AggregateSpec& aggregate) {
  const OrderProperties& order = aggregate.function->order;
  if (aggregate.rows == AggregateSpec::kDistinct) return order.ignores_representation;
  return order.is_combinable && aggregate.rows == AggregateSpec::kAll &&
         aggregate.collation == Collation::kBinary;
}

bool ReadsFirstRow(const AggregateSpec& aggregate) {
  return aggregate.rows == AggregateSpec::kFirst;
}

}  // namespace

bool IsOrderIndependenceProvable(const GroupingSpec& spec) {
  return std::ranges::all_of(spec.aggregates, IsProvable);
}

bool CanAggregateUnordered(const GroupingSpec& spec) {
  return !spec.group_limit &&
         std::ranges::all_of(spec.aggregates, [](const AggregateSpec& aggregate) {
           return IsProvable(aggregate) || ReadsFirstRow(aggregate);
         });
}

bool NeedsFirstRows(const GroupingSpec& spec) {
  return spec.preserves_insertion_order || std::ranges::any_of(spec.aggregates, ReadsFirstRow);
}

}  // namespace hashagg
