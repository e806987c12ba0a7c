// SQLite's file format: pages, cells and varints. Nothing read from a page is trusted.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/common/bytes.h"
#include "core/common/fallback.h"
#include "core/storage/page_reader.h"

namespace hashagg {

// A page in memory is followed by this many readable bytes, so that a read which starts inside it
// may run over before it is checked.
inline constexpr size_t kPagePadding = 128;

inline constexpr size_t kMaxTreeDepth = 19;  // SQLite's own limit.

// After the fallback, SQLite reads the file itself and reports any corruption.
[[noreturn, gnu::noinline, gnu::cold]] inline void ThrowDamagedPage() {
  ThrowFallback(FallbackCode::kDamagedPage, "The table has a page that looks damaged.");
}

// Reads at most nine bytes, and advances `in`.
inline uint64_t ReadVarint(const uint8_t*& in) {
  uint64_t value = 0;
  for (int i = 0; i < 8; ++i) {
    const uint8_t byte = *in++;
    value = value << 7 | (byte & 0x7f);
    if (byte < 0x80) return value;
  }
  return value << 8 | *in++;
}

inline void ReadPages(const PageReader& reader, uint32_t first, uint32_t count, uint8_t* out) {
  if (first == 0 || uint64_t{first} + count - 1 > reader.page_count()) ThrowDamagedPage();
  reader.Read(first, count, out);
}

// A table's b-tree keeps rows in its leaves, under a rowid. An index, or a WITHOUT ROWID table,
// keeps them in all of its cells.
enum class TreeKind { kTable, kIndex };

// How much of a cell's payload is on its page. The rest is in a chain of overflow pages.
class PayloadLimits {
 public:
  PayloadLimits(TreeKind kind, uint32_t page_size)
      : overflow_bytes_(page_size - 4),
        min_local_((page_size - 12) * 32 / 255 - 23),
        max_local_(kind == TreeKind::kTable ? page_size - 35 : (page_size - 12) * 64 / 255 - 23) {}

  uint32_t max_local() const { return max_local_; }

  uint32_t GetLocalSize(uint64_t payload) const {
    if (payload <= max_local_) return static_cast<uint32_t>(payload);
    const auto local = static_cast<uint32_t>(min_local_ + (payload - min_local_) % overflow_bytes_);
    return local <= max_local_ ? local : min_local_;
  }

 private:
  uint32_t overflow_bytes_;
  uint32_t min_local_;
  uint32_t max_local_;
};

// A view of one b-tree page, whose header has been checked.
class Page {
 public:
  Page(const uint8_t* data, uint32_t size, uint32_t number, TreeKind kind)
      : data_(data), size_(size), header_(data + (number == 1 ? kFileHeaderBytes : 0)) {
    if ((header_[0] & ~kLeafFlag) != (kind == TreeKind::kTable ? kTableFlags : kIndexFlags))
      ThrowDamagedPage();
    cell_count_ = LoadBigEndian16(header_ + 3);
    pointers_ = header_ + (is_leaf() ? 8 : 12);
    first_cell_ = static_cast<uint32_t>(pointers_ - data) + 2 * cell_count_;
    if (cell_count_ > (size - 8) / 6) ThrowDamagedPage();
  }

  bool is_leaf() const { return (header_[0] & kLeafFlag) != 0; }
  uint32_t cell_count() const { return cell_count_; }
  uint32_t size() const { return size_; }
  const uint8_t* end() const { return data_ + size_; }

  // At least four bytes before end().
  const uint8_t* Cell(size_t index) const {
    const uint32_t offset = LoadBigEndian16(pointers_ + 2 * index);
    if (offset - first_cell_ > size_ - 4 - first_cell_) ThrowDamagedPage();
    return data_ + offset;
  }

  // An interior page has one more child than it has cells.
  uint32_t Child(size_t index) const {
    return LoadBigEndian32(index == cell_count_ ? header_ + 8 : Cell(index));
  }

 private:
  static constexpr size_t kFileHeaderBytes = 100;
  static constexpr int kLeafFlag = 8;
  static constexpr int kTableFlags = 5;
  static constexpr int kIndexFlags = 2;

  const uint8_t* data_;
  uint32_t size_;
  const uint8_t* header_;
  const uint8_t* pointers_;
  uint32_t cell_count_;
  uint32_t first_cell_;
};

}  // namespace hashagg
