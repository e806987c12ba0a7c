// Divides a query's memory between its threads and its data.
#pragma once

#include <cstddef>

#include "core/common/platform/resources.h"

namespace hashagg {

// The bound on one thread's buffers: pages, overflow payloads, the evaluator's slice and the sink's
// copy of it. Most scans use about a tenth of this.
inline constexpr size_t kThreadBufferBytes = size_t{12} << 20;
// The buffers of this many threads are outside the memory limit.
inline constexpr int kUnchargedThreadCount = 2;

struct ResourceLimits {
  bool operator==(const ResourceLimits&) const = default;

  int thread_count;
  size_t data_bytes;  // For all that is charged to a MemoryBudget.
};

// Uses at most half of the free address space for memory and a quarter for threads. The buffers of
// threads past kUnchargedThreadCount take at most a quarter of `memory_limit`.
ResourceLimits ComputeResourceLimits(int max_thread_count, size_t memory_limit,
                                     const AddressSpace& address_space);

}  // namespace hashagg
