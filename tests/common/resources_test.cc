#include "core/common/platform/resources.h"

#include <sched.h>
#include <sys/resource.h>

#include "core/parallel/resource_limits.h"
#include "tests/support/catch.h"

namespace hashagg::test {
namespace {

TEST_CASE("The thread count follows the memory limit and the address space", "[resources]") {
  constexpr size_t kMebibyte = size_t{1} << 20;
  CHECK(ComputeResourceLimits(32, 1, {}) == ResourceLimits{2, 1});
  CHECK(ComputeResourceLimits(1, 96 * kMebibyte, {}) == ResourceLimits{1, 96 * kMebibyte});
  CHECK(ComputeResourceLimits(32, 96 * kMebibyte, {}) == ResourceLimits{4, 72 * kMebibyte});
  CHECK(ComputeResourceLimits(32, 2000 * kMebibyte, {}) == ResourceLimits{32, 1640 * kMebibyte});
  CHECK(ComputeResourceLimits(32, SIZE_MAX, {400 * kMebibyte, 72 * kMebibyte}) ==
        ResourceLimits{2, 200 * kMebibyte});
  CHECK(ComputeResourceLimits(32, SIZE_MAX, {0, 72 * kMebibyte}) == ResourceLimits{1, 0});
}

#ifdef __linux__
TEST_CASE("Available resources follow the process's own limits", "[resources]") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  cpu_set_t single_core;
  CPU_ZERO(&single_core);
  CPU_SET(sched_getcpu(), &single_core);
  REQUIRE(sched_setaffinity(0, sizeof single_core, &single_core) == 0);
  const int core_count = GetAvailableCores();
  sched_setaffinity(0, sizeof allowed, &allowed);
  CHECK(core_count == 1);

  rlimit original{};
  REQUIRE(getrlimit(RLIMIT_DATA, &original) == 0);
  const rlimit reduced_limit{GetAvailableMemory() - 1, original.rlim_max};
  REQUIRE(setrlimit(RLIMIT_DATA, &reduced_limit) == 0);
  const size_t memory = GetAvailableMemory();
  setrlimit(RLIMIT_DATA, &original);
  CHECK(memory == reduced_limit.rlim_cur);
}
#endif

}  // namespace
}  // namespace hashagg::test
