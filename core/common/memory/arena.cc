#include "core/common/memory/arena.h"

#include <algorithm>
#include <bit>

namespace hashagg {
namespace {

constexpr size_t kMinChunkSize = 4096;
constexpr size_t kMaxRetainedChunkBytes = 2 * kHugePageBytes;

}  // namespace

char* Arena::AllocateInNewChunk(size_t bytes) {
  // Chunks double up to one huge page, so a small query stays small and a large one wastes little.
  const size_t usual =
      std::clamp(std::bit_ceil(std::max(capacity_, 4 * bytes)), kMinChunkSize, kHugePageBytes);
  const bool oversized = bytes > usual / 2;
  const Buffer<char>& chunk =
      chunks_.emplace_back(oversized ? bytes + kStringPadding : usual, budget_);
  capacity_ += chunk.size();
  if (!oversized) {
    StartChunk(chunk);
    next_ += bytes;
  }
  return chunk.data();
}

void Arena::StartChunk(const Buffer<char>& chunk) {
  next_ = reinterpret_cast<uintptr_t>(chunk.begin());
  end_ = reinterpret_cast<uintptr_t>(chunk.end()) - kStringPadding;
}

void Arena::Clear() {
  if (chunks_.empty()) return;
  if (chunks_.size() > 1 || capacity_ > kMaxRetainedChunkBytes) {
    // The next use probably needs the same capacity, so allocate it as one chunk.
    const size_t needed = std::min(capacity_, kMaxRetainedChunkBytes);
    chunks_.clear();
    capacity_ = next_ = end_ = 0;
    capacity_ = chunks_.emplace_back(needed, budget_).size();
  }
  StartChunk(chunks_.back());
}

}  // namespace hashagg
