#include "core/operators/combine_partitions.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "core/parallel/task_group.h"

namespace hashagg {
namespace {

constexpr size_t kChunkSize = 1024;

// Calls visit(groups, scratch) for consecutive chunks of the ids below `group_count`.
template <typename Visitor>
void ForEachChunk(size_t group_count, Host& host, Visitor visit) {
  Arena scratch;
  std::vector<GroupId> groups;
  for (size_t first = 0; first < group_count; first += kChunkSize) {
    host.CheckInterrupt();
    scratch.Clear();
    groups.resize(std::min(kChunkSize, group_count - first));
    std::iota(groups.begin(), groups.end(), first);
    visit(std::span<const GroupId>(groups), scratch);
  }
}

// The ids of one source's groups, sorted by target.
struct GroupsByTarget {
  std::span<const GroupId> GetGroups(size_t target) const {
    return {groups.data() + (target == 0 ? 0 : ends[target - 1]), groups.data() + ends[target]};
  }

  Buffer<GroupId> groups;
  std::vector<size_t> ends;
};

GroupsByTarget SortByTarget(const Partition& source, size_t target_count, MemoryBudget* budget,
                            Host& host) {
  const Buffer<uint8_t> targets(source.size(), budget);
  GroupsByTarget sorted{Buffer<GroupId>(source.size(), budget), std::vector<size_t>(target_count)};
  ForEachChunk(source.size(), host, [&](std::span<const GroupId> groups, Arena& scratch) {
    const uint64_t* hashes = source.HashStoredKeys(groups, scratch).hashes;
    for (size_t i = 0; i < groups.size(); ++i) {
      targets[groups[i]] = static_cast<uint8_t>(GetPartitionIndex(hashes[i], target_count));
      ++sorted.ends[targets[groups[i]]];
    }
  });
  std::exclusive_scan(sorted.ends.begin(), sorted.ends.end(), sorted.ends.begin(), size_t{0});
  for (GroupId group = 0; group < source.size(); ++group)
    sorted.groups[sorted.ends[targets[group]]++] = group;
  return sorted;
}

}  // namespace

std::unique_ptr<Partition> CombineIntoLargest(PartitionList sources, Host& host) {
  std::unique_ptr<Partition> target = std::move(
      *std::ranges::max_element(sources, {}, [](const auto& source) { return source->size(); }));
  for (std::unique_ptr<Partition>& source : sources) {
    if (source == nullptr) continue;
    ForEachChunk(source->size(), host, [&](std::span<const GroupId> groups, Arena& scratch) {
      target->Combine(*source, groups, scratch, host);
    });
    source = nullptr;
  }
  return target;
}

void CombineByKeyHash(const PartitionList& sources, const PartitionList& targets, int thread_count,
                      MemoryBudget* budget, Host& host) {
  std::vector<GroupsByTarget> sorted(sources.size());
  ParallelFor(sources.size(), thread_count, host, [&](size_t source, Host& worker) {
    sources[source]->ReleaseSlots();
    sorted[source] = SortByTarget(*sources[source], targets.size(), budget, worker);
  });
  ParallelFor(targets.size(), thread_count, host, [&](size_t target, Host& worker) {
    Arena scratch;
    for (size_t source = 0; source < sources.size(); ++source) {
      for (auto groups = sorted[source].GetGroups(target); !groups.empty();) {
        worker.CheckInterrupt();
        scratch.Clear();
        const size_t count = std::min(kChunkSize, groups.size());
        targets[target]->Combine(*sources[source], groups.first(count), scratch, worker);
        groups = groups.subspan(count);
      }
    }
  });
}

}  // namespace hashagg
