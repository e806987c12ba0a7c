#pragma once

namespace hashagg {

// Starts loading the cache line at `address`, which need not be valid.
inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  // Without this, GCC infers that the function has no side effects and removes calls to it.
  asm volatile("");
}

}  // namespace hashagg
