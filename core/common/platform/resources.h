// How much of the machine this process may use.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hashagg {

// At least 1. Follows the calling thread's CPU affinity and the cgroup's quota.
int GetAvailableCores();

// In bytes: the least of the machine's RAM, the cgroup's limit, and the process's limits on its
// address space and data. Memory that is already in use is not subtracted.
size_t GetAvailableMemory();

// What remains of the process's limits on its address space and data, RLIMIT_AS and RLIMIT_DATA.
struct AddressSpace {
  size_t free_bytes = SIZE_MAX;  // SIZE_MAX if neither limit is set.
  size_t bytes_per_thread = 0;   // What a new thread maps: its stack and its malloc arena.
};
AddressSpace MeasureAddressSpace();

}  // namespace hashagg
