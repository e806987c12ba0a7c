// Raw memory from the operating system.
#pragma once

#include <cstddef>

namespace hashagg {

// Blocks of at least this size ask for huge pages, which cuts page faults and TLB misses.
inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Uninitialised memory, aligned to a cache line. Throws std::bad_alloc.
void* AllocateBlock(size_t bytes);
void FreeBlock(void* block, size_t bytes) noexcept;

}  // namespace hashagg
