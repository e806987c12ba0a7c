// Merges partitions that may have groups in common. All must have RowOrder::kArbitrary.
#pragma once

#include "core/operators/partition.h"

namespace hashagg {

// Merges `sources` into one of them, on the calling thread. There must be at least one.
std::unique_ptr<Partition> CombineIntoLargest(PartitionList sources, Host& host);

// Adds each group of `sources` to the target that GetPartitionIndex() selects for its key.
void CombineByKeyHash(const PartitionList& sources, const PartitionList& targets, int thread_count,
                      MemoryBudget* budget, Host& host);

}  // namespace hashagg
