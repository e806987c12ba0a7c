#include "core/common/platform/resources.h"

#include <algorithm>
#include <cstdint>
#include <thread>

#ifdef __linux__
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "core/common/platform/cgroup.h"
#include "core/common/platform/text_file.h"
#elif defined(_WIN32)
#include <windows.h>
#endif

namespace hashagg {
namespace {

// Used if the operating system does not report the size of physical memory.
constexpr uint64_t kAssumedMemory = uint64_t{2} << 30;

int GetInstalledCores() {
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

#ifdef __linux__
constexpr uint64_t kNoLimit = UINT64_MAX;
// glibc sizes a thread's stack by RLIMIT_STACK, and uses at most this much if that is unlimited.
constexpr uint64_t kDefaultStackBytes = uint64_t{8} << 20;
// glibc reserves this much address space for a thread's malloc arena, and never unmaps it.
constexpr uint64_t kMallocArenaBytes = uint64_t{64} << 20;

uint64_t GetSoftLimit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                             : kNoLimit;
}

// Read once, as that takes longer than a small query.
const CgroupLimits& GetProcessCgroupLimits() {
  static const CgroupLimits limits = ReadCgroupLimits("");
  return limits;
}

uint64_t GetInstalledMemory() {
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages * sysconf(_SC_PAGESIZE) : kAssumedMemory;
}
#elif defined(_WIN32)
uint64_t GetInstalledMemory() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : kAssumedMemory;
}
#else
uint64_t GetInstalledMemory() { return kAssumedMemory; }
#endif

}  // namespace

#ifdef __linux__
int GetAvailableCores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const uint64_t cores = known ? CPU_COUNT(&allowed) : GetInstalledCores();
  return static_cast<int>(std::min(cores, GetProcessCgroupLimits().cores));
}

size_t GetAvailableMemory() {
  static const uint64_t installed = GetInstalledMemory();
  return std::min<uint64_t>({installed, GetProcessCgroupLimits().memory, GetSoftLimit(RLIMIT_AS),
                             GetSoftLimit(RLIMIT_DATA), SIZE_MAX});
}

AddressSpace MeasureAddressSpace() {
  const uint64_t address_limit = GetSoftLimit(RLIMIT_AS);
  const uint64_t data_limit = GetSoftLimit(RLIMIT_DATA);
  if (address_limit == kNoLimit && data_limit == kNoLimit) return {};

  // The fields, in pages: size, resident, shared, text, lib, data and dt.
  const std::vector<std::string> fields = absl::StrSplit(ReadTextFile("/proc/self/statm"), ' ');
  const auto get_free_bytes = [&](uint64_t limit, size_t field) {
    uint64_t page_count = 0;
    if (field >= fields.size() || !absl::SimpleAtoi(fields[field], &page_count)) return limit;
    return limit - std::min<uint64_t>(limit, page_count * sysconf(_SC_PAGESIZE));
  };
  const uint64_t stack_limit = GetSoftLimit(RLIMIT_STACK);
  return {.free_bytes = std::min<uint64_t>(
              {get_free_bytes(address_limit, 0), get_free_bytes(data_limit, 5), SIZE_MAX}),
          .bytes_per_thread = (stack_limit == kNoLimit ? kDefaultStackBytes : stack_limit) +
                              (address_limit == kNoLimit ? 0 : kMallocArenaBytes)};
}
#else
AddressSpace MeasureAddressSpace() { return {}; }

int GetAvailableCores() { return GetInstalledCores(); }

size_t GetAvailableMemory() { return std::min<uint64_t>(GetInstalledMemory(), SIZE_MAX); }
#endif

}  // namespace hashagg
