#include "core/common/platform/cgroup.h"

#include <absl/algorithm/container.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/common/platform/text_file.h"

namespace hashagg {
namespace {

// A mounted cgroup hierarchy.
struct Mount {
  // The version 2 hierarchy has one controller, "", as it has in /proc/self/cgroup.
  std::vector<std::string> controllers;
  std::string root_group;  // The cgroup that appears at the mount point.
  std::string mount_point;
};

// See proc_pid_mountinfo(5). Optional fields precede the `-`, and paths have octal escapes:
//   37 36 0:33 /docker/1 /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct
std::vector<Mount> ParseMounts(const std::string& mountinfo) {
  std::vector<Mount> mounts;
  for (const absl::string_view line : absl::StrSplit(mountinfo, '\n')) {
    const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(line, " - ");
    const std::vector<absl::string_view> fields = absl::StrSplit(halves.first, ' ');
    const std::vector<absl::string_view> filesystem = absl::StrSplit(halves.second, ' ');
    if (fields.size() < 5 || filesystem.size() < 3) continue;
    if (filesystem[0] != "cgroup" && filesystem[0] != "cgroup2") continue;
    Mount mount;
    mount.controllers = absl::StrSplit(filesystem[0] == "cgroup" ? filesystem[2] : "", ',');
    if (absl::CUnescape(fields[3], &mount.root_group) &&
        absl::CUnescape(fields[4], &mount.mount_point))
      mounts.push_back(std::move(mount));
  }
  return mounts;
}

// The path of `group` below the mount point: "" or "/a/b". Empty if the mount does not contain it.
std::optional<std::string> GetRelativePath(const Mount& mount, absl::string_view group) {
  if (!absl::ConsumePrefix(&group, absl::StripSuffix(mount.root_group, "/"))) return std::nullopt;
  std::string path(absl::StripSuffix(group, "/"));
  // The path of a cgroup outside the process's cgroup namespace starts with "/..".
  if ((!path.empty() && !path.starts_with('/')) || (path + "/").starts_with("/../"))
    return std::nullopt;
  return path;
}

// "No limit" is written as `max` or -1. Zero is a limit.
uint64_t ParseLimit(absl::string_view text) {
  uint64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : CgroupLimits::kUnlimited;
}

void LimitCores(const std::string& quota_text, const std::string& period_text,
                CgroupLimits& limits) {
  const uint64_t quota = ParseLimit(quota_text);
  const uint64_t period = ParseLimit(period_text);
  if (quota == CgroupLimits::kUnlimited || period == CgroupLimits::kUnlimited || period == 0)
    return;
  limits.cores = std::min(limits.cores, (std::max<uint64_t>(quota, 1) - 1) / period + 1);
}

void LimitMemory(absl::string_view text, CgroupLimits& limits) {
  limits.memory = std::min(limits.memory, ParseLimit(text));
}

void ReadVersion1Memory(const std::string& directory, bool is_ancestor, CgroupLimits& limits) {
  // Before Linux 5.11, a cgroup's limit may exclude its descendants.
  if (is_ancestor && ParseLimit(ReadTextFile(directory + "/memory.use_hierarchy")) == 0) return;
  LimitMemory(ReadTextFile(directory + "/memory.limit_in_bytes"), limits);
  if (is_ancestor) return;
  // This statistic includes the ancestors above a container's mount.
  const std::string statistics = ReadTextFile(directory + "/memory.stat");
  for (absl::string_view line : absl::StrSplit(statistics, '\n')) {
    if (absl::ConsumePrefix(&line, "hierarchical_memory_limit ")) LimitMemory(line, limits);
  }
}

void ReadGroup(const std::string& controller, const std::string& directory, bool is_ancestor,
               CgroupLimits& limits) {
  if (controller.empty()) {
    const std::pair<std::string, std::string> cpu =
        absl::StrSplit(ReadTextFile(directory + "/cpu.max"), ' ');
    LimitCores(cpu.first, cpu.second, limits);
    LimitMemory(ReadTextFile(directory + "/memory.max"), limits);
    LimitMemory(ReadTextFile(directory + "/memory.high"), limits);
  } else if (controller == "cpu") {
    LimitCores(ReadTextFile(directory + "/cpu.cfs_quota_us"),
               ReadTextFile(directory + "/cpu.cfs_period_us"), limits);
  } else if (controller == "memory") {
    ReadVersion1Memory(directory, is_ancestor, limits);
  }
}

void ReadGroupAndAncestors(const std::string& controller, const std::string& mount_point,
                           std::string path, CgroupLimits& limits) {
  ReadGroup(controller, mount_point + path, /*is_ancestor=*/false, limits);
  while (!path.empty()) {
    path.resize(path.rfind('/'));
    ReadGroup(controller, mount_point + path, /*is_ancestor=*/true, limits);
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  const std::vector<Mount> mounts = ParseMounts(ReadTextFile(root + "/proc/self/mountinfo"));
  const std::string memberships = ReadTextFile(root + "/proc/self/cgroup");
  // Each line is like `4:cpu,cpuacct:/group`, or `0::/group` for version 2.
  for (const absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    for (const std::string& controller : controllers) {
      for (const Mount& mount : mounts) {
        if (!absl::c_linear_search(mount.controllers, controller)) continue;
        if (const std::optional<std::string> path = GetRelativePath(mount, fields[2]))
          ReadGroupAndAncestors(controller, root + mount.mount_point, *path, limits);
      }
    }
  }
  return limits;
}

}  // namespace hashagg
