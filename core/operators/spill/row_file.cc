#include "core/operators/spill/row_file.h"

#include <algorithm>
#include <cassert>

#include "core/common/row_codec.h"

namespace hashagg {

void RowFile::Append(std::span<const char> rows, Host& host) {
  if (pending_size_ + rows.size() > block_bytes_) {
    Write({pending_.data(), std::exchange(pending_size_, 0)}, host);
    if (rows.size() > block_bytes_) return Write(rows, host);
  }
  if (rows.empty()) return;
  if (pending_.size() == 0) pending_ = Buffer<char>(block_bytes_, budget_);
  std::copy(rows.begin(), rows.end(), pending_.data() + pending_size_);
  pending_size_ += rows.size();
}

void RowFile::Flush(Host& host) {
  Write({pending_.data(), std::exchange(pending_size_, 0)}, host);
  pending_ = {};
}

void RowFile::Write(std::span<const char> rows, Host& host) {
  if (rows.empty()) return;
  host.CheckInterrupt();
  blocks_.push_back({file_->Append(rows), rows.size()});
  largest_block_ = std::max(largest_block_, rows.size());
}

bool RowFileCursor::ReadRow(Value* row) {
  if (at_end_of_block()) {
    assert(file_->pending_size_ == 0 && "Flush() must precede ReadRow()");
    if (next_block_ == file_->blocks_.size()) return false;
    host_->CheckInterrupt();
    const RowFile::Block& block = file_->blocks_[next_block_++];
    if (block_.size() < block.size + kStringPadding) {
      block_ = {};
      block_ = Buffer<char>(block.size + block.size / 8 + kStringPadding, file_->budget_);
    }
    file_->file_->Read(block.offset, {block_.data(), block.size});
    next_ = block_.data();
    end_ = next_ + block.size;
  }
  for (size_t column = 0; column < file_->columns_; ++column) row[column] = DecodeValue(next_);
  return true;
}

}  // namespace hashagg
