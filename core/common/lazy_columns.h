// Lets the source of a batch decode only what its consumer reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/common/value.h"

namespace hashagg {

// What a consumer reads of a column's strings. Each level includes those before it.
enum class ColumnAccess : uint8_t {
  kType,
  kBlobSize,  // And the bytes of text, whose length is in characters.
  kBytes,
};

class LazyColumns {
 public:
  virtual ~LazyColumns() = default;

  // Returns `column` from `first_row` on. Of the next `row_count` values, those at the ascending
  // indexes `rows` are valid, or all of them if `rows` is empty.
  //
  // The consumer reads a slice's columns once each, always in the same order, and each for a subset
  // of the rows of the one before.
  virtual Vector GetColumn(size_t column, size_t first_row, size_t row_count,
                           std::span<const uint32_t> rows) = 0;

  // Whether rows may share a string, so that the source's memory does not bound their total size.
  virtual bool has_shared_strings() const = 0;
};

}  // namespace hashagg
