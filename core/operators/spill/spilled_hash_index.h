#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/common/temp_file.h"
#include "core/hash/key_batch.h"
#include "core/operators/spill/spilled_groups.h"
#include "core/operators/spill/spilled_row_store.h"

namespace hashagg {

// Finds the rows of a SpilledRowStore by the hash of some columns. The file holds (hash, row
// offset) entries in sorted order, and memory holds only the first hash of each block of entries,
// so a lookup usually reads one block. Not thread-safe.
class SpilledHashIndex {
 public:
  // Reads all of `rows`, and sorts the entries within `options.memory`. `file` must outlive this.
  SpilledHashIndex(SpilledRowStore& rows, std::span<const KeyColumn> keys, TempFile& file,
                   const SpillOptions& options, Host& host);

  // Starts a lookup. `key` is one row, with a column for each key of the index.
  void Seek(const Batch& key);
  // The offset of the next row whose key has the same hash, in ascending order.
  std::optional<uint64_t> FindNextOffset();

 private:
  struct Entry {
    int64_t hash;
    uint64_t row_offset;
  };
  struct Block {
    int64_t first_hash;
    uint64_t file_offset;
    size_t entry_count;
  };

  void WriteBlock();
  void LoadBlock(size_t block_index);

  TempFile& file_;
  const Hasher hasher_;
  std::vector<KeyColumn> probe_keys_;
  std::vector<Block> blocks_;
  Arena scratch_;

  std::vector<Entry> entries_;  // Of the block that is being written or read.
  size_t next_block_index_ = 0;
  size_t next_entry_index_ = 0;
  int64_t probe_hash_ = 0;
};

}  // namespace hashagg
