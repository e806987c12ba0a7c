#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/common/memory/buffer.h"
#include "core/common/temp_file.h"
#include "core/common/value.h"

namespace hashagg {

// Rows in a temporary file, each of which can be read by its offset. It holds one block and one row
// in memory. Not thread-safe.
//
//   file:  [size, row index, values] [size, row index, values] ...
class SpilledRowStore {
 public:
  // `file` must be empty and outlive the store. Nothing else may append to it before Flush().
  SpilledRowStore(TempFile& file, size_t column_count) : file_(file), row_(column_count) {}

  void AppendRow(std::span<const Value> row);
  // Ends the writing.
  void Flush();

  // Loads the row at `offset` and returns the offset of the next row. The first is at 0.
  uint64_t LoadRow(uint64_t offset);
  uint64_t end_offset() const { return end_offset_; }

  // The loaded row, which is valid until the next call of LoadRow().
  std::span<const Value> row() const { return row_; }
  uint64_t row_index() const { return row_index_; }

 private:
  struct RowHeader {
    uint64_t value_bytes;
    uint64_t row_index;
  };

  const char* ReadBytes(uint64_t offset, size_t size);

  TempFile& file_;
  std::vector<char> write_buffer_;
  uint64_t row_count_ = 0;
  uint64_t end_offset_ = 0;

  Buffer<char> block_;
  uint64_t block_begin_ = 0;
  uint64_t block_end_ = 0;
  std::vector<Value> row_;
  uint64_t row_index_ = 0;
};

}  // namespace hashagg
