#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/common/memory/arena.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {

// A growing list of words in an arena, small enough to keep one per group. Unlike a ByteList it
// never copies, so a long one takes less than half the memory.
//
//   [link | words 0-1]  <-  [link | words 2-3]  <-  [link | words 4-7]  <-  ...
class WordChain {
 public:
  void Append(int64_t word, Arena& arena) {
    if (is_full()) [[unlikely]] {
      AddChunk(arena);
    }
    *next_++ = word;
    ++size_;
  }

  void PrefetchEnd() const { Prefetch(next_); }

  size_t size() const { return size_; }

  // `out` needs room for size() words.
  void CopyTo(int64_t* out) const {
    const int64_t* chunk_end = next_;
    for (size_t end = size_, begin = 0; end > 0; end = begin) {
      begin = GetChunkStart(end - 1);
      const int64_t* chunk = chunk_end - (end - begin);
      std::copy(chunk, chunk_end, out + begin);
      chunk_end = reinterpret_cast<const int64_t*>(chunk[-1]);
    }
  }

 private:
  static constexpr size_t kMinChunkSize = 2;
  static constexpr size_t kMaxChunkSize = 128;

  // Chunks double up to the largest size, so an index tells where its chunk starts.
  static size_t GetChunkStart(size_t index) {
    return index < kMaxChunkSize ? std::bit_floor(index & -kMinChunkSize) : index & -kMaxChunkSize;
  }
  bool is_full() const { return GetChunkStart(size_) == size_; }

  void AddChunk(Arena& arena) {
    auto* chunk = arena.AllocateArray<int64_t>(1 + std::clamp(size_, kMinChunkSize, kMaxChunkSize));
    chunk[0] = reinterpret_cast<intptr_t>(next_);
    next_ = chunk + 1;
  }

  int64_t* next_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hashagg
