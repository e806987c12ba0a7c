// Rows in a temporary file. Many such files share one TempFile, a block at a time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/common/host.h"
#include "core/common/memory/buffer.h"
#include "core/common/temp_file.h"
#include "core/common/value.h"

namespace hashagg {

// Checks for cancellation before it writes each block. Not thread-safe. The file and the budget
// must outlive it.
class RowFile {
 public:
  RowFile(TempFile& file, size_t column_count, size_t block_bytes, MemoryBudget* budget)
      : file_(&file), columns_(column_count), block_bytes_(block_bytes), budget_(budget) {}

  // `rows` is whole rows, in the form of core/common/row_codec.h.
  void Append(std::span<const char> rows, Host& host);
  // Ends the writing.
  void Flush(Host& host);

  bool empty() const { return blocks_.empty(); }
  size_t columns() const { return columns_; }
  size_t largest_block() const { return largest_block_; }

 private:
  friend class RowFileCursor;

  struct Block {
    uint64_t offset;
    size_t size;
  };

  void Write(std::span<const char> rows, Host& host);

  TempFile* file_;
  size_t columns_;
  size_t block_bytes_;
  MemoryBudget* budget_;
  std::vector<Block> blocks_;
  size_t largest_block_ = 0;
  Buffer<char> pending_;
  size_t pending_size_ = 0;
};

// Reads a flushed file from its start, holding one block. Checks for cancellation before it reads
// each block.
class RowFileCursor {
 public:
  RowFileCursor(const RowFile& file, Host& host) : file_(&file), host_(&host) {}

  // Whether the values read so far are invalidated by the next call of ReadRow().
  bool at_end_of_block() const { return next_ == end_; }

  // Writes one value per column, or returns false at the end of the file.
  bool ReadRow(Value* row);

 private:
  const RowFile* file_;
  Host* host_;
  size_t next_block_ = 0;
  Buffer<char> block_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace hashagg
