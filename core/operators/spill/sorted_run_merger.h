#pragma once

#include <span>
#include <vector>

#include "core/common/batch_builder.h"
#include "core/common/memory/arena.h"
#include "core/hash/key_sort.h"
#include "core/operators/groups.h"
#include "core/operators/spill/row_file.h"

namespace hashagg {

// Reads files that are each sorted by `order` as one sorted stream. The files must outlive it.
class SortedRunMerger final : public BatchReader {
 public:
  // Outputs the first `column_count` columns. `order` may refer to later ones.
  SortedRunMerger(std::span<const RowFile> files, size_t column_count, SortOrder order, Host& host);

  const Batch& Next() override;

 private:
  struct Input {
    RowFileCursor cursor;
    std::vector<Value> row;
    bool ended = false;
  };

  bool Precedes(size_t a, size_t b) const;
  void Advance(size_t input);
  size_t BuildLoserTree(size_t node);

  const SortOrder order_;
  std::vector<Input> inputs_;
  // A loser tree: each inner node holds the input that lost there, and node 0 the winner.
  std::vector<size_t> losers_;
  BatchBuilder builder_;
  Arena strings_;
};

}  // namespace hashagg
