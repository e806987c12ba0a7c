#include "core/storage/payload.h"

#include <algorithm>

namespace hashagg {
namespace {

constexpr uint32_t kWindowBytes = 64 << 10;
constexpr uint32_t kLinkBytes = 4;

}  // namespace

void PayloadReader::OpenChain(uint64_t size) {
  if (size > INT32_MAX || size > uint64_t{reader_.page_count()} * reader_.page_size())
    ThrowDamagedPage();
  piece_ = local_;
  piece_begin_ = 0;
  piece_end_ = local_size_;
  next_page_ = LoadBigEndian32(local_ + local_size_);
}

const uint8_t* PayloadReader::Assemble(uint64_t offset, size_t size, Arena& arena) {
  auto* const copy = arena.AllocateArray<uint8_t>(size);
  const uint64_t end = offset + size;
  for (uint64_t at = offset; at < end; at = std::min(end, piece_end_)) {
    while (at >= piece_end_) ReadNextPage(end);
    std::copy_n(piece_ + (at - piece_begin_), std::min(end, piece_end_) - at, copy + (at - offset));
  }
  return copy;
}

void PayloadReader::ReadNextPage(uint64_t requested_end) {
  const uint32_t page_size = reader_.page_size();
  const uint32_t content = page_size - kLinkBytes;
  if (next_page_ - window_first_ >= window_count_) {
    if (next_page_ < 2 || next_page_ > reader_.page_count()) ThrowDamagedPage();
    const uint64_t needed_page_count = (requested_end - piece_end_ + content - 1) / content;
    window_first_ = next_page_;
    window_count_ = static_cast<uint32_t>(std::min<uint64_t>(
        {needed_page_count, kWindowBytes / page_size, reader_.page_count() - next_page_ + 1}));
    ReadPages(reader_, window_first_, window_count_, window_.Reserve(kWindowBytes));
  }
  const uint8_t* page = window_.data() + size_t{next_page_ - window_first_} * page_size;
  next_page_ = LoadBigEndian32(page);
  piece_ = page + kLinkBytes;
  piece_begin_ = piece_end_;
  piece_end_ += content;
  overflow_bytes_ += page_size;
}

}  // namespace hashagg
