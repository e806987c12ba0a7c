#pragma once

#include <cstddef>

#include "core/common/memory/buffer.h"
#include "core/common/value.h"

namespace hashagg {

// Fills a batch a row at a time. It does not own the bytes of strings.
class BatchBuilder {
 public:
  // Large enough to amortize per-batch overhead, and small enough to stay in the cache.
  static constexpr size_t kRows = 1024;

  explicit BatchBuilder(size_t column_count) : values_(column_count * kStride) {
    for (size_t i = 0; i < column_count; ++i) batch_.columns.push_back({&values_[i * kStride], 0});
  }

  void Set(size_t column, const Value& value) {
    values_[column * kStride + batch_.row_count] = value;
    batch_.columns[column].types |= value.type;
  }
  void EndRow() { ++batch_.row_count; }
  bool full() const { return batch_.row_count == kRows; }

  void Clear() {
    batch_.row_count = 0;
    for (Vector& column : batch_.columns) column.types = 0;
  }

  const Batch& batch() const { return batch_; }

 private:
  // One more cache line than needed, so that a row's values fall in different cache sets.
  static constexpr size_t kStride = kRows + 4;

  Buffer<Value> values_;
  Batch batch_;
};

}  // namespace hashagg
