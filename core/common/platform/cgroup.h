// The limits that Linux control groups, version 1 or 2, put on this process.
#pragma once

#include <cstdint>
#include <string>

namespace hashagg {

struct CgroupLimits {
  static constexpr uint64_t kUnlimited = UINT64_MAX;

  uint64_t cores = kUnlimited;   // The CPU quota, rounded up. At least 1.
  uint64_t memory = kUnlimited;  // In bytes. May be 0.
};

// The tightest limits of the process's groups and their ancestors. `root` is put before /proc and
// the mount points that it lists. A file that is missing or malformed sets no limit.
CgroupLimits ReadCgroupLimits(const std::string& root);

}  // namespace hashagg
