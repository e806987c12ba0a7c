#include "core/storage/leaf_cursor.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/storage/serial_type.h"

namespace hashagg {
namespace {

constexpr size_t kChildPointerBytes = 4;

// Compares the entry in an interior cell of an index with one end of `range`. Returns 0 if the
// fields that are on the page do not decide it.
int CompareWithBound(const Page& page, size_t cell, std::span<const KeyBound> range,
                     std::optional<Value> KeyBound::* end) {
  const uint8_t* header = page.Cell(cell) + kChildPointerBytes;
  const uint64_t payload_size = ReadVarint(header);
  const uint8_t* const record = header;
  const uint64_t local_size =
      PayloadLimits(TreeKind::kIndex, page.size()).GetLocalSize(payload_size);
  if (std::cmp_greater(local_size, page.end() - record)) ThrowDamagedPage();
  const uint64_t header_size = ReadVarint(header);
  if (header_size > local_size) return 0;
  uint64_t offset = header_size;
  for (const KeyBound& bound : range) {
    if (!(bound.*end) || header >= record + header_size) break;
    const uint64_t serial_type = ReadVarint(header);
    if (GetStoredSize(serial_type) > local_size - offset) break;
    const Value value = DecodeAnyField(serial_type, record + offset);
    if (value.type == kDeferred || (value.type == kReal && std::isnan(value.real())))
      ThrowDamagedPage();
    const int order = Compare(value, *(bound.*end), bound.collation);
    if (order != 0) return bound.descending ? -order : order;
    offset += GetStoredSize(serial_type);
  }
  return 0;
}

}  // namespace

LeafCursor::LeafCursor(const TreeSpec& tree) : tree_(tree), next_leaf_(tree.root_page) {
  while (Descend(next_leaf_)) {
    const Level& level = path_.back();
    if (path_.size() > kMaxTreeDepth) ThrowDamagedPage();
    next_leaf_ = level.page.Child(level.child);
    estimated_leaves_ = std::min<size_t>(estimated_leaves_ * (level.last_child - level.child + 1),
                                         tree.reader->page_count());
  }
  height_ = path_.size();
}

// Bounds the traversal if corrupt pages form a cycle.
void LeafCursor::CountVisit() {
  if (++visits_ > size_t{tree_.reader->page_count()} + 1) ThrowDamagedPage();
}

bool LeafCursor::Descend(uint32_t number) {
  CountVisit();
  const uint32_t page_size = tree_.reader->page_size();
  Buffer<uint8_t> bytes(page_size + kPagePadding);
  ReadPages(*tree_.reader, number, 1, bytes.data());
  std::fill_n(bytes.data() + page_size, kPagePadding, 0);
  const Page page(bytes.data(), page_size, number, tree_.kind);
  if (page.is_leaf()) {
    first_leaf_row_count_ = page.cell_count();
    return false;
  }
  if (page.cell_count() == 0) ThrowDamagedPage();

  // Child i holds the rowids above key i - 1, up to key i.
  size_t first = 0;
  size_t last = page.cell_count();
  if (tree_.checks_order) {
    int64_t previous = 0;
    for (size_t i = 0; i < page.cell_count(); ++i) {
      const uint8_t* at = page.Cell(i) + kChildPointerBytes;
      const auto key = static_cast<int64_t>(ReadVarint(at));
      if (i > 0 && key <= previous) ThrowDamagedPage();
      previous = key;
      if (key < tree_.rowids.first) first = i + 1;
      if (key >= tree_.rowids.last) last = std::min(last, i);
    }
  }
  for (size_t i = 0; !tree_.key_range.empty() && i < last; ++i) {
    if (CompareWithBound(page, i, tree_.key_range, &KeyBound::first) < 0) first = i + 1;
    if (CompareWithBound(page, i, tree_.key_range, &KeyBound::last) > 0) last = i;
  }
  path_.push_back({std::move(bytes), page, first, std::max(first, last)});
  return true;
}

bool LeafCursor::Next(size_t leaf_count, Morsel& morsel) {
  morsel.leaves.clear();
  morsel.separators.clear();
  morsel.separator_ends.clear();
  while (next_leaf_ != 0 && morsel.leaves.size() < leaf_count) {
    CountVisit();
    morsel.leaves.push_back(next_leaf_);
    Advance(morsel);
    morsel.separator_ends.push_back(morsel.separators.size());
  }
  morsel.separators.resize(morsel.separators.size() + kPagePadding);
  return !morsel.leaves.empty();
}

void LeafCursor::Advance(Morsel& morsel) {
  while (!path_.empty() && path_.back().child == path_.back().last_child) path_.pop_back();
  if (path_.empty()) {
    next_leaf_ = 0;
    return;
  }
  if (tree_.kind == TreeKind::kIndex) CopySeparator(path_.back(), morsel);
  next_leaf_ = path_.back().page.Child(++path_.back().child);
  while (path_.size() < height_) {
    if (!Descend(next_leaf_)) ThrowDamagedPage();
    next_leaf_ = path_.back().page.Child(path_.back().child);
  }
  if (next_leaf_ == 0) ThrowDamagedPage();
}

void LeafCursor::CopySeparator(const Level& level, Morsel& morsel) const {
  const uint8_t* cell = level.page.Cell(level.child) + kChildPointerBytes;
  const uint8_t* payload = cell;
  const uint64_t size = ReadVarint(payload);
  const uint32_t local = PayloadLimits(tree_.kind, tree_.reader->page_size()).GetLocalSize(size);
  const ptrdiff_t on_page = local + (local < size ? sizeof(uint32_t) : 0);
  if (on_page > level.page.end() - payload) ThrowDamagedPage();
  morsel.separators.insert(morsel.separators.end(), cell, payload + on_page);
}

}  // namespace hashagg
