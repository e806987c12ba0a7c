// The thread-local work on a batch, which needs no table: argument conversion and key encoding.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/hash/key_runs.h"
#include "core/operators/accumulator_set.h"
#include "core/operators/grouping_spec.h"

namespace hashagg {

// Points into a Batch and into an arena.
struct PreparedBatch {
  size_t row_count = 0;
  KeyRuns runs;
  KeyBatch keys;  // One for each run.
  std::vector<AggregateInput> aggregates;
  // Ascending positions in scan order, if a partition that takes rows in any order needs them.
  const uint64_t* row_ordinals = nullptr;
};

// Converts the arguments of a grouping's aggregates. Thread-safe. The spec must outlive it.
class ArgumentConverter {
 public:
  explicit ArgumentConverter(const GroupingSpec& spec);

  // The result has no keys yet.
  PreparedBatch Convert(const Batch& batch, Arena& scratch, Host& host) const;

 private:
  const GroupingSpec& spec_;
  std::map<std::string_view, std::unique_ptr<ScalarFunction>> conversions_;  // By name.
};

// Sets the runs and the keys of `prepared`, in the form that is fastest for one table.
void EncodeKeyRuns(const Batch& batch, const GroupingSpec& spec, PreparedBatch& prepared,
                   Arena& scratch);

// `partition_count` is a power of two, at most 256. The bits of `hash` that select the partition
// are not used to select a slot.
inline size_t GetPartitionIndex(uint64_t hash, size_t partition_count) {
  return hash >> 24 & (partition_count - 1);
}

// The rows of `keys` that belong to each partition.
std::vector<std::span<const uint32_t>> SplitRows(const KeyBatch& keys, size_t partition_count,
                                                 Arena& arena);

// Copies `rows` of `batch`, whose keys are either absent or from HashKeys().
PreparedBatch GatherBatch(const PreparedBatch& batch, std::span<const uint32_t> rows, Arena& arena);

}  // namespace hashagg
