#include "core/operators/spill/spilled_row_store.h"

#include <algorithm>

#include "core/common/bytes.h"
#include "core/common/row_codec.h"

namespace hashagg {
namespace {

constexpr size_t kWriteBlockBytes = size_t{64} << 10;
// Small, since a lookup reads a block for each matching row.
constexpr size_t kReadBlockBytes = size_t{4} << 10;

}  // namespace

void SpilledRowStore::AppendRow(std::span<const Value> row) {
  size_t max_bytes = sizeof(RowHeader);
  for (const Value& value : row) max_bytes += kEncodingOverhead + value.size;
  const size_t start = write_buffer_.size();
  write_buffer_.resize(start + max_bytes);
  char* const values = write_buffer_.data() + start + sizeof(RowHeader);
  char* end = values;
  for (const Value& value : row) end = EncodeValue(value, end);
  Store(&write_buffer_[start], RowHeader{static_cast<uint64_t>(end - values), row_count_++});
  write_buffer_.resize(end - write_buffer_.data());
  if (write_buffer_.size() < kWriteBlockBytes) return;
  file_.Append(write_buffer_);
  write_buffer_.clear();
}

void SpilledRowStore::Flush() {
  if (!write_buffer_.empty()) file_.Append(write_buffer_);
  write_buffer_ = std::vector<char>();
  end_offset_ = file_.size();
}

uint64_t SpilledRowStore::LoadRow(uint64_t offset) {
  const auto header = Load<RowHeader>(ReadBytes(offset, sizeof(RowHeader)));
  const char* input = ReadBytes(offset + sizeof header, header.value_bytes);
  for (Value& value : row_) value = DecodeValue(input);
  row_index_ = header.row_index;
  return offset + sizeof header + header.value_bytes;
}

const char* SpilledRowStore::ReadBytes(uint64_t offset, size_t size) {
  if (offset < block_begin_ || offset + size > block_end_) {
    const size_t block_size =
        std::min<uint64_t>(std::max(size, kReadBlockBytes), end_offset_ - offset);
    block_begin_ = block_end_ = offset;
    file_.Read(offset, {block_.Reserve(block_size + kStringPadding), block_size});
    block_end_ += block_size;
  }
  return block_.data() + (offset - block_begin_);
}

}  // namespace hashagg
