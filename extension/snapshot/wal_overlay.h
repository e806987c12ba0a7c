#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "extension/snapshot/wal_index.h"

namespace hashagg {

// The pages of one commit that must be read from the WAL and not from the database file. The
// connection's read lock must keep the WAL from restarting. Reads are thread-safe.
class WalOverlay {
 public:
  // Covers the frames of `commit` after the first `backfilled`. Throws FallbackError.
  WalOverlay(const WalIndex& index, const WalHeader& commit, uint32_t backfilled);

  uint32_t page_size() const { return page_size_; }

  // Zero if the page is to come from the file.
  uint32_t FindFrame(uint32_t page) const {
    const size_t chunk = page / kChunkPages;
    if (chunk >= frames_.size() || frames_[chunk] == nullptr) return 0;
    return (*frames_[chunk])[page % kChunkPages];
  }

  // `out` holds `count` pages from `first` on. Overwrites those that have a frame. Throws
  // FallbackError.
  void Patch(uint32_t first, uint32_t count, uint8_t* out) const;

  // Throws FallbackError if the WAL has restarted after all. For the calling thread.
  void Verify() const;

 private:
  // Chunks exist only near changed pages, so the cost follows the WAL's size and not the file's.
  static constexpr uint32_t kChunkPages = 256;
  using Chunk = std::array<uint32_t, kChunkPages>;

  void Add(uint32_t page, uint32_t frame);
  // Reads adjacent pages that are in adjacent frames.
  void ReadRun(uint32_t first, uint32_t count, uint8_t* out) const;

  WalIndex index_;
  WalSalt salt_;
  uint32_t page_size_;
  std::vector<std::unique_ptr<Chunk>> frames_;
};

}  // namespace hashagg
