// What a grouping needs from the order of its rows, as its aggregates' registry entries state it.
#pragma once

#include "core/operators/grouping_spec.h"

namespace hashagg {

// Whether the values alone can prove that no order of rows changes an aggregate of `spec`.
// GroupingSpec::out_of_order requires this.
bool IsOrderIndependenceProvable(const GroupingSpec& spec);

// Whether threads may aggregate the rows of `spec` in any order, given each row's ordinal.
bool CanAggregateUnordered(const GroupingSpec& spec);

// Whether the result depends on which row of a group comes first.
bool NeedsFirstRows(const GroupingSpec& spec);

}  // namespace hashagg
