// The sizes at which the engine changes how it divides work between threads. No result depends on
// them.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/common/platform/resources.h"

namespace hashagg {

// Hash partitioning copies each batch. A single partition becomes the larger cost at about this
// many threads.
inline constexpr int kMinThreadsToPartition = 4;

struct ParallelThresholds {
  // Lets small tables and machines with few cores reach every parallel path.
  static constexpr ParallelThresholds CreateForTesting() { return {16, 4, 16}; }

  // Above this estimate of a grouping's size, its threads share one copy of each group.
  size_t max_local_group_count = size_t{1} << 18;
  // A step on finished groups uses one thread for fewer than this many.
  size_t min_parallel_group_count = size_t{1} << 15;
  int core_count = 0;  // 0 means GetAvailableCores().
};

// Only tests assign to this, and never during a query.
inline constinit ParallelThresholds parallel_thresholds;

// Returns how many of `thread_count` threads can run at the same time.
inline int GetConcurrency(int thread_count) {
  if (thread_count <= 1) return 1;
  const int core_count = parallel_thresholds.core_count;
  return std::min(thread_count, core_count > 0 ? core_count : GetAvailableCores());
}

}  // namespace hashagg
