#include "core/common/platform/blocks.h"

#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace hashagg {
namespace {

constexpr std::align_val_t kCacheLine{64};

#ifdef __linux__
// Larger blocks are mapped: malloc would keep them after the statement, in the user's process.
constexpr size_t kMinMappingBytes = size_t{1} << 20;

// No system page is larger, so trimming a mapping to a multiple of this is always allowed.
size_t RoundUpMappingSize(size_t bytes) { return (bytes + 0xffff) & ~size_t{0xffff}; }

void* MapAligned(size_t bytes) {
  const size_t padded = bytes + kHugePageBytes;
  void* mapping = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) & (kHugePageBytes - 1);
  char* block = static_cast<char*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(block + bytes, kHugePageBytes - lead);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}
#endif

}  // namespace

void* AllocateBlock(size_t bytes) {
#ifdef __linux__
  if (bytes >= kMinMappingBytes) return MapAligned(RoundUpMappingSize(bytes));
#endif
  return ::operator new(bytes, kCacheLine);
}

void FreeBlock(void* block, [[maybe_unused]] size_t bytes) noexcept {
#ifdef __linux__
  if (bytes >= kMinMappingBytes) {
    munmap(block, RoundUpMappingSize(bytes));
    return;
  }
#endif
  ::operator delete(block, kCacheLine);
}

}  // namespace hashagg
