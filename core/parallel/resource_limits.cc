#include "core/parallel/resource_limits.h"

#include <algorithm>

namespace hashagg {

ResourceLimits ComputeResourceLimits(int max_thread_count, size_t memory_limit,
                                     const AddressSpace& address_space) {
  const size_t total_bytes = std::min(memory_limit, address_space.free_bytes / 2);
  const auto thread_count = static_cast<int>(std::min(
      {static_cast<size_t>(max_thread_count),
       kUnchargedThreadCount + total_bytes / 4 / kThreadBufferBytes,
       1 + address_space.free_bytes / 4 / (address_space.bytes_per_thread + kThreadBufferBytes)}));
  const size_t charged_thread_count = std::max(thread_count - kUnchargedThreadCount, 0);
  return {thread_count, total_bytes - charged_thread_count * kThreadBufferBytes};
}

}  // namespace hashagg
