#include "extension/snapshot/wal_overlay.h"

#include <algorithm>
#include <cstring>

#include "core/common/fallback.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/file_header.h"

namespace hashagg {
namespace {

constexpr uint64_t kWalHeaderBytes = 32;
constexpr size_t kFrameHeaderBytes = 24;
constexpr size_t kFrameSaltOffset = 8;

constexpr const char* kWalChanged = "The WAL changed during the scan.";

}  // namespace

WalOverlay::WalOverlay(const WalIndex& index, const WalHeader& commit, uint32_t backfilled)
    : index_(index), salt_(commit.salt), page_size_(DecodePageSize(commit.page_size)) {
  for (uint32_t frame = backfilled; frame < commit.last_frame;) {
    const auto pages = index.PagesFrom(frame + 1);
    for (size_t i = 0; i < pages.size() && frame < commit.last_frame; ++i) {
      const uint32_t page = pages[i];
      if (page == 0) ThrowFallback(FallbackCode::kWalUnavailable, kWalChanged);
      ++frame;
      if (page <= commit.page_count) Add(page, frame);
    }
  }
}

void WalOverlay::Add(uint32_t page, uint32_t frame) {
  const size_t chunk = page / kChunkPages;
  if (chunk >= frames_.size()) frames_.resize(chunk + 1);
  if (frames_[chunk] == nullptr) frames_[chunk] = std::make_unique<Chunk>();
  (*frames_[chunk])[page % kChunkPages] = frame;
}

void WalOverlay::Patch(uint32_t first, uint32_t count, uint8_t* out) const {
  const size_t longest_run = kMaxFileCallBytes / (kFrameHeaderBytes + page_size_);
  for (uint32_t i = 0, run = 0; i < count; i += run) {
    const uint32_t frame = FindFrame(first + i);
    run = 1;
    if (frame == 0) continue;
    while (run < longest_run && i + run < count && FindFrame(first + i + run) == frame + run) ++run;
    ReadRun(first + i, run, out + size_t{i} * page_size_);
  }
}

void WalOverlay::ReadRun(uint32_t first, uint32_t count, uint8_t* out) const {
  const size_t frame_bytes = kFrameHeaderBytes + page_size_;
  const size_t size = count * frame_bytes;
  const auto frames = std::make_unique_for_overwrite<uint8_t[]>(size);
  const uint64_t offset = kWalHeaderBytes + uint64_t{FindFrame(first) - 1} * frame_bytes;
  if (ReadFile(index_.wal(), offset, {frames.get(), size}) != SQLITE_OK) {
    ThrowFallback(FallbackCode::kUnreadablePage, "A page could not be read from the WAL.");
  }
  for (uint32_t i = 0; i < count; ++i) {
    const uint8_t* frame = &frames[i * frame_bytes];
    if (ReadBigEndianWord(frame) != first + i ||
        !std::equal(salt_.begin(), salt_.end(), frame + kFrameSaltOffset)) {
      ThrowFallback(FallbackCode::kWalUnavailable, kWalChanged);
    }
    std::memcpy(out + size_t{i} * page_size_, frame + kFrameHeaderBytes, page_size_);
  }
}

void WalOverlay::Verify() const {
  if (index_.ReadSalt() != salt_) ThrowFallback(FallbackCode::kWalUnavailable, kWalChanged);
}

}  // namespace hashagg
