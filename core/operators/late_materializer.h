#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/common/lazy_columns.h"
#include "core/storage/record_decoder.h"

namespace hashagg {

// Decodes a column only for the rows that have passed the filters before it, if few rows of the
// previous batch did. Otherwise it is cheaper to decode it with the filters' columns. The decoder
// must outlive it.
class LateMaterializer final : public LazyColumns {
 public:
  LateMaterializer(RecordDecoder& decoder, size_t column_count)
      : decoder_(decoder), is_deferred_(column_count), read_row_counts_(column_count) {}

  // These replace the decoder's methods of the same names. The result of Finish() has no columns.
  void Start(size_t capacity);
  const Batch& Finish();

  Vector GetColumn(size_t column, size_t first_row, size_t row_count,
                   std::span<const uint32_t> rows) override;
  bool has_shared_strings() const override { return decoder_.has_string_default(); }

 private:
  RecordDecoder& decoder_;
  const Batch* decoded_ = nullptr;
  Batch rows_only_;
  std::vector<bool> is_deferred_;
  std::vector<size_t> read_row_counts_;  // In the current batch.
  // The deferred column that each slice reads first, which decodes the others too.
  std::optional<size_t> first_deferred_column_;
  std::vector<uint32_t> all_rows_;
};

}  // namespace hashagg
