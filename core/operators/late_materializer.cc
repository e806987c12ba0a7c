#include "core/operators/late_materializer.h"

#include <numeric>
#include <utility>

namespace hashagg {
namespace {

// Decoding a row later costs about this many times as much, since its record is parsed again.
constexpr size_t kDeferredCostFactor = 4;

}  // namespace

void LateMaterializer::Start(size_t capacity) {
  bool has_changed = false;
  for (size_t column = 0; column < is_deferred_.size(); ++column) {
    const bool should_defer =
        kDeferredCostFactor * std::exchange(read_row_counts_[column], 0) < rows_only_.row_count;
    has_changed |= should_defer != is_deferred_[column];
    is_deferred_[column] = should_defer;
  }
  if (has_changed) decoder_.SetDeferredColumns(is_deferred_);
  first_deferred_column_.reset();
  decoder_.Start(capacity);
}

const Batch& LateMaterializer::Finish() {
  decoded_ = &decoder_.Finish();
  rows_only_.row_count = decoded_->row_count;
  return rows_only_;
}

Vector LateMaterializer::GetColumn(size_t column, size_t first_row, size_t row_count,
                                   std::span<const uint32_t> rows) {
  read_row_counts_[column] += rows.empty() ? row_count : rows.size();
  if (is_deferred_[column] && first_deferred_column_.value_or(column) == column) {
    first_deferred_column_ = column;
    if (rows.empty()) {
      all_rows_.resize(row_count);
      std::iota(all_rows_.begin(), all_rows_.end(), 0);
      rows = all_rows_;
    }
    decoder_.DecodeDeferredColumns(first_row, rows);
  }
  const Vector& decoded = decoded_->columns[column];
  return {decoded.values + first_row, decoded.types};
}

}  // namespace hashagg
