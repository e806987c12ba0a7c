#pragma once

#include <cstdint>

#include "core/common/memory/arena.h"
#include "core/common/memory/buffer.h"
#include "core/storage/format.h"

namespace hashagg {

// Reads a cell's payload from front to back, following its overflow chain only as far as requested.
class PayloadReader {
 public:
  PayloadReader(const PageReader& reader, TreeKind kind)
      : reader_(reader), limits_(kind, reader.page_size()) {}

  // Starts on the `size` bytes whose first part is at `local`, on a page that ends at `page_end`.
  void Open(const uint8_t* local, uint64_t size, const uint8_t* page_end) {
    local_ = local;
    local_size_ = limits_.GetLocalSize(size);
    const bool overflows = local_size_ < size;
    if (static_cast<ptrdiff_t>(local_size_ + (overflows ? sizeof(uint32_t) : 0)) >
        page_end - local) {
      ThrowDamagedPage();
    }
    if (overflows) OpenChain(size);
  }

  // The bytes at `offset`, followed by padding: on the page if they are all there, or else copied
  // to `arena`. They must lie within the payload, and not before those of the last call.
  const uint8_t* Read(uint64_t offset, size_t size, Arena& arena) {
    return offset + size <= local_size_ ? local_ + offset : Assemble(offset, size, arena);
  }

  const PayloadLimits& limits() const { return limits_; }
  // A running total of the overflow pages passed, in bytes.
  size_t overflow_bytes() const { return overflow_bytes_; }

 private:
  void OpenChain(uint64_t size);
  const uint8_t* Assemble(uint64_t offset, size_t size, Arena& arena);
  void ReadNextPage(uint64_t requested_end);

  const PageReader& reader_;
  const PayloadLimits limits_;
  const uint8_t* local_ = nullptr;
  uint32_t local_size_ = 0;

  // The part of the payload that is in memory: the local bytes at first, then each page's.
  const uint8_t* piece_ = nullptr;
  uint64_t piece_begin_ = 0;
  uint64_t piece_end_ = 0;
  uint32_t next_page_ = 0;

  // Chains mostly run through adjacent pages, so several are read at once.
  Buffer<uint8_t> window_;
  uint32_t window_first_ = 0;
  uint32_t window_count_ = 0;
  size_t overflow_bytes_ = 0;
};

}  // namespace hashagg
