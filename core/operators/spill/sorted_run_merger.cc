#include "core/operators/spill/sorted_run_merger.h"

#include <utility>

#include "core/common/compare.h"

namespace hashagg {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;

}  // namespace

SortedRunMerger::SortedRunMerger(std::span<const RowFile> files, size_t column_count,
                                 SortOrder order, Host& host)
    : order_(std::move(order)), losers_(files.size()), builder_(column_count) {
  for (const RowFile& file : files) {
    inputs_.push_back({RowFileCursor(file, host), std::vector<Value>(file.columns())});
    Advance(inputs_.size() - 1);
  }
  if (!files.empty()) losers_[0] = BuildLoserTree(1);
}

void SortedRunMerger::Advance(size_t input) {
  inputs_[input].ended = !inputs_[input].cursor.ReadRow(inputs_[input].row.data());
}

bool SortedRunMerger::Precedes(size_t a, size_t b) const {
  if (inputs_[a].ended || inputs_[b].ended) return !inputs_[a].ended;
  for (const SortKey& term : order_) {
    const int sign =
        Compare(inputs_[a].row[term.key], inputs_[b].row[term.key], Collation::kBinary);
    if (sign != 0) return (sign < 0) != term.descending;
  }
  return false;
}

size_t SortedRunMerger::BuildLoserTree(size_t node) {
  if (node >= inputs_.size()) return node - inputs_.size();
  size_t winner = BuildLoserTree(2 * node);
  losers_[node] = BuildLoserTree(2 * node + 1);
  if (Precedes(losers_[node], winner)) std::swap(losers_[node], winner);
  return winner;
}

const Batch& SortedRunMerger::Next() {
  builder_.Clear();
  strings_.Clear();
  size_t bytes = 0;
  while (!builder_.full() && bytes < kBatchBytes && !inputs_.empty() &&
         !inputs_[losers_[0]].ended) {
    size_t winner = losers_[0];
    const std::vector<Value>& row = inputs_[winner].row;
    for (size_t column = 0; column < builder_.batch().columns.size(); ++column) {
      builder_.Set(column, strings_.CopyPaddedValue(row[column]));
      bytes += row[column].size;
    }
    builder_.EndRow();
    Advance(winner);
    for (size_t node = (winner + inputs_.size()) / 2; node > 0; node /= 2) {
      if (Precedes(losers_[node], winner)) std::swap(losers_[node], winner);
    }
    losers_[0] = winner;
  }
  return builder_.batch();
}

}  // namespace hashagg
