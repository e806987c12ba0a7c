// Rows often come in runs with the same key, as when a log is grouped by day. Then only the first
// row of each run needs to be hashed.
#pragma once

#include <cstdint>
#include <span>

#include "core/common/memory/segmented_array.h"
#include "core/hash/key_batch.h"

namespace hashagg {

class KeyRuns {
 public:
  // No runs: every row has a key of its own.
  KeyRuns() = default;

  // Finds the runs of `batch`, unless its first rows show that they are short.
  KeyRuns(const Batch& batch, std::span<const KeyColumn> columns, Arena& arena);

  // A key for each run.
  KeyBatch Encode(const Batch& batch, std::span<const KeyColumn> columns, const Hasher& hasher,
                  Arena& arena) const;

  // Expands `groups`, which has one id per run, to one id for each of `row_count` rows.
  const GroupId* ExpandToRows(const GroupId* groups, size_t row_count, Arena& arena) const;

  uint32_t GetFirstRow(uint32_t run) const { return starts_.empty() ? run : starts_[run]; }
  uint32_t GetRunIndex(uint32_t row) const;

 private:
  std::span<const uint32_t> starts_;
};

}  // namespace hashagg
