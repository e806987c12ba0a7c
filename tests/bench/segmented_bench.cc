// Measures the engine's two hand-written containers against the ones that they replace:
// SegmentedArray against std::vector, and GroupTable against absl::flat_hash_map.
#include <cstdint>
// Abseil 20220623 uses uintptr_t without including <cstdint>, so it must come second.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "core/aggregates/sum.h"
#include "core/common/batch_builder.h"
#include "core/common/no_op_host.h"
#include "core/hash/group_table.h"

namespace hashagg {
namespace {

constexpr size_t kRows = BatchBuilder::kRows;
constexpr size_t kMinRows = 10'000'000;
constexpr int kRepeats = 3;

using State = CompensatedSum<SumResult::kSum>;

// Lets a standard container's memory be counted as the engine's is.
template <typename T>
struct BudgetAllocator {
  using value_type = T;

  explicit BudgetAllocator(MemoryBudget* to) : budget(to) {}
  template <typename U>
  // NOLINTNEXTLINE(google-explicit-constructor)
  BudgetAllocator(const BudgetAllocator<U>& other) : budget(other.budget) {}

  T* allocate(size_t count) {
    budget->ReserveBytes(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* data, size_t count) {
    budget->ReleaseBytes(count * sizeof(T));
    std::allocator<T>().deallocate(data, count);
  }
  bool operator==(const BudgetAllocator&) const = default;

  MemoryBudget* budget;
};

// Each row's group. New ones keep appearing, and are numbered as they do.
std::vector<GroupId> GenerateGroups(size_t group_count) {
  std::mt19937_64 random(1);
  std::vector<GroupId> rows(std::max(kMinRows, 2 * group_count));
  GroupId seen = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const bool is_new = seen < group_count && row % 2 == 0;
    rows[row] = is_new ? seen++ : static_cast<GroupId>(random() % seen);
  }
  return rows;
}

template <typename Visitor>
void ForEachBatch(std::span<const GroupId> rows, Visitor visit) {
  for (size_t first = 0; first < rows.size(); first += kRows) {
    visit(rows.subspan(first, std::min(kRows, rows.size() - first)));
  }
}

size_t GetRequiredSize(std::span<const GroupId> batch) {
  GroupId largest = 0;
  for (const GroupId group : batch) largest = std::max(largest, group);
  return size_t{largest} + 1;
}

// Far apart, so that the group table cannot use its array for small integers.
int64_t GetKey(GroupId group) { return (int64_t{group} + 1) * 1'000'000'007; }

// Each implementation returns a digest of its result, which must equal the baseline's.
using Implementation = uint64_t (*)(std::span<const GroupId> rows, MemoryBudget& budget);

uint64_t SumInSegments(std::span<const GroupId> rows, MemoryBudget& budget) {
  Arena arena(&budget);
  SegmentedArray<State> states(arena);
  ForEachBatch(rows, [&](std::span<const GroupId> batch) {
    states.Grow(GetRequiredSize(batch));
    states.ForEach(batch, [](State& state, size_t row) { state.Add(static_cast<double>(row)); });
  });
  return states[rows.back()].GetResult({}).bits;
}

uint64_t SumInVector(std::span<const GroupId> rows, MemoryBudget& budget) {
  std::vector<State, BudgetAllocator<State>> states{BudgetAllocator<State>(&budget)};
  ForEachBatch(rows, [&](std::span<const GroupId> batch) {
    states.resize(std::max(states.size(), GetRequiredSize(batch)));
    for (size_t row = 0; row < batch.size(); ++row)
      states[batch[row]].Add(static_cast<double>(row));
  });
  return states[rows.back()].GetResult({}).bits;
}

uint64_t InternInGroupTable(std::span<const GroupId> rows, MemoryBudget& budget) {
  const Hasher hasher;
  const KeyColumn column{0};
  Arena arena(&budget);
  GroupTable table(1, hasher, arena);
  NoOpHost host;
  Arena scratch;
  std::vector<Value> keys(kRows);
  std::vector<GroupId> groups(kRows);
  RowList new_rows;
  uint64_t digest = 0;
  ForEachBatch(rows, [&](std::span<const GroupId> batch) {
    for (size_t row = 0; row < batch.size(); ++row) keys[row] = Value::Integer(GetKey(batch[row]));
    scratch.Clear();
    const Batch input{batch.size(), {{keys.data(), kInteger}}};
    table.Intern(EncodeKeys(input, {&column, 1}, hasher, scratch), groups.data(), new_rows, host);
    for (size_t row = 0; row < batch.size(); ++row) digest += groups[row];
  });
  return digest;
}

// The map does less work: its key is a bare integer, where the table's may be of any type.
uint64_t InternInFlatMap(std::span<const GroupId> rows, MemoryBudget& budget) {
  using Allocator = BudgetAllocator<std::pair<const int64_t, GroupId>>;
  absl::flat_hash_map<int64_t, GroupId, absl::Hash<int64_t>, std::equal_to<>, Allocator> map{
      Allocator(&budget)};
  uint64_t digest = 0;
  for (const GroupId group : rows) {
    digest += map.try_emplace(GetKey(group), static_cast<GroupId>(map.size())).first->second;
  }
  return digest;
}

struct Measurement {
  double seconds = 1e9;
  double peak_bytes = 0;
  uint64_t digest = 0;
};

Measurement Measure(Implementation implementation, std::span<const GroupId> rows) {
  Measurement best;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    MemoryBudget budget(SIZE_MAX);
    const auto start = std::chrono::steady_clock::now();
    const uint64_t digest = implementation(rows, budget);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = {std::min(best.seconds, elapsed.count()), static_cast<double>(budget.peak()), digest};
  }
  return best;
}

void CompareImplementations(const char* title, Implementation candidate, Implementation baseline) {
  std::printf("%s\n%10s %10s %8s %12s %8s\n", title, "groups", "ns a row", "ratio", "peak KiB",
              "ratio");
  for (size_t group_count = 100; group_count <= 10'000'000; group_count *= 10) {
    const std::vector<GroupId> rows = GenerateGroups(group_count);
    const Measurement candidate_result = Measure(candidate, rows);
    const Measurement baseline_result = Measure(baseline, rows);
    if (candidate_result.digest != baseline_result.digest) {
      std::fprintf(stderr, "The results differ.\n");
      std::exit(EXIT_FAILURE);
    }
    std::printf("%10zu %10.1f %8.2f %12.0f %8.2f\n", group_count,
                1e9 * candidate_result.seconds / static_cast<double>(rows.size()),
                candidate_result.seconds / baseline_result.seconds,
                candidate_result.peak_bytes / 1024,
                candidate_result.peak_bytes / baseline_result.peak_bytes);
  }
}

}  // namespace
}  // namespace hashagg

int main() {
  using namespace hashagg;
  CompareImplementations("SegmentedArray, over std::vector (below 1 is better)", SumInSegments,
                         SumInVector);
  CompareImplementations("\nGroupTable, over absl::flat_hash_map (below 1 is better)",
                         InternInGroupTable, InternInFlatMap);
}
