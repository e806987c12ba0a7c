// Runs a hot loop with the processor's newer instructions, where it has them.
#pragma once

#include <atomic>

namespace hashagg {

#if defined(__x86_64__) && !defined(_WIN32)

// Tests clear this to run the portable code.
inline std::atomic<bool> use_avx2 = [] noexcept {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}();

// Everything that `body` calls is compiled again, into this function. Fused multiply-add is left
// out, since it would round differently.
template <typename Body>
[[gnu::target("avx2,bmi,bmi2,movbe"), gnu::flatten, gnu::noinline]] auto RunWithAvx2(Body body) {
  return body();
}

template <typename Body>
auto DispatchByCpuFeatures(Body body) {
  return use_avx2.load(std::memory_order_relaxed) ? RunWithAvx2(body) : body();
}

#else

inline std::atomic<bool> use_avx2 = false;

template <typename Body>
auto DispatchByCpuFeatures(Body body) {
  return body();
}

#endif

}  // namespace hashagg
