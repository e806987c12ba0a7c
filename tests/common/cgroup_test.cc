#include "core/common/platform/cgroup.h"

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {
namespace {

using CoresAndMemory = std::pair<uint64_t, uint64_t>;

constexpr uint64_t kUnlimited = CgroupLimits::kUnlimited;
constexpr char kVersion2Mount[] = "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

// Reads the limits from a mock file system, in which `files` are under /cg.
CoresAndMemory ReadMockLimits(const std::string& mountinfo, const std::string& memberships,
                              const std::map<std::string, std::string>& files) {
  const TempDirectory directory;
  const auto write_file = [&](const std::string& name, const std::string& text) {
    const std::filesystem::path path = directory.File(name);
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << text << '\n';
  };
  write_file("proc/self/mountinfo", mountinfo);
  write_file("proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write_file("cg/" + name, text);
  const CgroupLimits limits = ReadCgroupLimits(directory.File(""));
  return {limits.cores, limits.memory};
}

TEST_CASE("The lowest limits of a version 2 cgroup and its ancestors apply", "[cgroup]") {
  CHECK(ReadMockLimits(kVersion2Mount, "0::/a/b",
                       {{"a/b/cpu.max", "max 100000"},
                        {"a/cpu.max", "250000 100000"},
                        {"a/b/memory.max", "5000"},
                        {"memory.max", "9000"}}) == CoresAndMemory(3, 5000));
  CHECK(
      ReadMockLimits(kVersion2Mount, "0::/", {{"cpu.max", "1000 100000"}, {"memory.max", "max"}}) ==
      CoresAndMemory(1, kUnlimited));
}

TEST_CASE("A cgroup limit of 0 is a limit", "[cgroup]") {
  CHECK(ReadMockLimits(kVersion2Mount, "0::/",
                       {{"cpu.max", "0 100000"}, {"memory.high", "0"}, {"memory.max", "9000"}}) ==
        CoresAndMemory(1, 0));
  CHECK(ReadMockLimits("31 25 0:27 / /cg rw - cgroup cgroup rw,memory", "4:memory:/",
                       {{"memory.limit_in_bytes", "0"}}) == CoresAndMemory(kUnlimited, 0));
}

TEST_CASE("A version 1 cgroup is found below the root of a container's mount", "[cgroup]") {
  std::string mountinfo;
  while (mountinfo.size() < 10'000) mountinfo += "20 1 8:1 / /data rw - ext4 /dev/sda1 rw\n";
  mountinfo +=
      "31 25 0:27 /docker/1 /cg/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
      "32 25 0:28 /docker/1 /cg/my\\040memory ro - cgroup cgroup rw,memory\n";
  const std::map<std::string, std::string> files = {
      {"cpu,cpuacct/cpu.cfs_quota_us", "400000"},
      {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
      {"cpu,cpuacct/job/cpu.cfs_quota_us", "200000"},
      {"cpu,cpuacct/job/cpu.cfs_period_us", "100000"},
      {"my memory/memory.limit_in_bytes", "9223372036854771712"},
      {"my memory/memory.stat",
       "cache 1\nhierarchical_memory_limit 8000\nhierarchical_memsw_limit 2"},
      {"my memory/job/memory.limit_in_bytes", "7000"},
      {"my memory/docker/memory.limit_in_bytes", "10"}};
  const auto read_limits = [&](const std::string& group) {
    return ReadMockLimits(mountinfo, "5:memory:" + group + "\n4:cpu,cpuacct:" + group, files);
  };
  CHECK(read_limits("/docker/1") == CoresAndMemory(4, 8000));
  CHECK(read_limits("/docker/1/job") == CoresAndMemory(2, 7000));
  CHECK(read_limits("/docker/12") == CoresAndMemory(kUnlimited, kUnlimited));
}

TEST_CASE("A version 1 ancestor's memory limit applies only with use_hierarchy", "[cgroup]") {
  const std::string use_hierarchy = GENERATE("0", "1");
  CHECK(ReadMockLimits("31 25 0:27 / /cg rw - cgroup cgroup rw,memory", "4:memory:/a/b",
                       {{"a/b/memory.limit_in_bytes", "9000"},
                        {"a/memory.limit_in_bytes", "5000"},
                        {"a/memory.use_hierarchy", use_hierarchy}})
            .second == (use_hierarchy == "1" ? 5000 : 9000));
}

TEST_CASE("A hybrid hierarchy has limits in both cgroup versions", "[cgroup]") {
  CHECK(ReadMockLimits("30 25 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                       "31 25 0:27 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
                       "32 25 0:28 / /cg/systemd rw - cgroup cgroup rw,name=systemd",
                       "4:cpu:/a\n1:name=systemd:/\n0::/b",
                       {{"cpu/a/cpu.cfs_quota_us", "200000"},
                        {"cpu/a/cpu.cfs_period_us", "100000"},
                        {"cpu/cpu.cfs_quota_us", "-1"},
                        {"cpu/cpu.cfs_period_us", "100000"},
                        {"unified/b/memory.max", "7000"}}) == CoresAndMemory(2, 7000));
}

TEST_CASE("Malformed files and cgroups outside the namespace set no limit", "[cgroup]") {
  const CoresAndMemory unlimited(kUnlimited, kUnlimited);
  CHECK(ReadMockLimits(kVersion2Mount, "nonsense\n0::x\n0::/",
                       {{"cpu.max", "5 0"}, {"memory.max", ""}}) == unlimited);
  CHECK(ReadMockLimits("nonsense - cgroup2", "0::/", {{"memory.max", "5000"}}) == unlimited);
  CHECK(ReadMockLimits(kVersion2Mount, "0::/../other", {{"memory.max", "5000"}}) == unlimited);
}

}  // namespace
}  // namespace hashagg::test
