#pragma once

#include <cstdint>
#include <vector>

#include "core/common/memory/buffer.h"
#include "core/storage/format.h"
#include "core/storage/tree_spec.h"

namespace hashagg {

// A run of leaves, in key order.
struct Morsel {
  std::vector<uint32_t> leaves;
  // In an index, one row lies between each leaf and the next, in an interior page. These are
  // copies of those cells: the one after leaves[i] ends at separator_ends[i].
  std::vector<uint8_t> separators;
  std::vector<size_t> separator_ends;
};

// Walks the interior of a b-tree, and lists its leaves without reading them. Not thread-safe.
class LeafCursor {
 public:
  explicit LeafCursor(const TreeSpec& tree);

  // Replaces `morsel` with the next `leaf_count` leaves, or fewer. Returns false at the end.
  bool Next(size_t leaf_count, Morsel& morsel);

  // An estimate from the first path down the tree, made before any call of Next().
  size_t estimated_leaves() const { return estimated_leaves_; }
  size_t estimated_row_count() const { return estimated_leaves_ * first_leaf_row_count_; }

 private:
  // An interior page on the path to the next leaf.
  struct Level {
    Buffer<uint8_t> bytes;
    Page page;
    size_t child;
    size_t last_child;
  };

  // Reads a page and, unless it is a leaf, adds it to the path.
  bool Descend(uint32_t number);
  void Advance(Morsel& morsel);
  void CopySeparator(const Level& level, Morsel& morsel) const;
  void CountVisit();

  const TreeSpec& tree_;
  std::vector<Level> path_;
  size_t height_ = 0;
  uint32_t next_leaf_ = 0;  // Zero at the end.
  size_t visits_ = 0;
  size_t estimated_leaves_ = 1;
  size_t first_leaf_row_count_ = 0;
};

}  // namespace hashagg
