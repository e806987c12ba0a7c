#pragma once

#include <memory>
#include <utility>

#include "core/operators/groups.h"
#include "core/operators/row_store.h"

namespace hashagg {

// The result of a query with no grouping, in which each row is a group.
class StoredGroups final : public Groups {
 public:
  explicit StoredGroups(RowStore rows) : rows_(std::move(rows)) {}

  std::unique_ptr<BatchReader> Read() const override { return std::make_unique<Reader>(rows_); }
  size_t count() const override { return rows_.row_count(); }

 private:
  class Reader final : public BatchReader {
   public:
    explicit Reader(const RowStore& rows) : rows_(rows) {}

    const Batch& Next() override {
      constexpr size_t kBatchRowCount = 1024;
      batch_ = rows_.GetSlice(next_row_, kBatchRowCount);
      next_row_ += static_cast<RowNumber>(batch_.row_count);
      return batch_;
    }

   private:
    const RowStore& rows_;
    RowNumber next_row_ = 1;
    Batch batch_;
  };

  const RowStore rows_;
};

}  // namespace hashagg
