#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/common/host.h"
#include "core/common/lazy_columns.h"
#include "core/common/value.h"
#include "core/storage/field_offsets.h"
#include "core/storage/format.h"
#include "core/storage/payload.h"
#include "core/storage/tree_spec.h"

namespace hashagg {

// Turns cells into a batch, on one thread. Strings point into the pages, which must stay in place
// while the batch is used.
//
// A short record is only located at first, with all of its offsets found at once. Its fields are
// decoded later, a column at a time and without branches. Any other record is decoded individually.
//
// A deferred column is left out of that, and decoded afterwards for some rows only.
class RecordDecoder {
 public:
  // The fields of a record larger than 1 MiB are charged to `budget`, if there is one.
  RecordDecoder(const TreeSpec& tree, Host& host, MemoryBudget* budget = nullptr);

  // These apply from the next Start(). The rowid is never deferred.
  void SetColumnAccess(size_t column, ColumnAccess access) { access_[column] = access; }
  void SetDeferredColumns(const std::vector<bool>& is_deferred);

  // Starts a batch of at most `capacity` rows.
  void Start(size_t capacity);
  // Adds the cells of a leaf from `first` on, until the batch is full. Returns where it stopped.
  size_t AddCells(const Page& leaf, size_t first);
  // Adds one cell that lies before `end`.
  void AddCell(const uint8_t* cell, const uint8_t* end);
  // The values of deferred columns are unspecified.
  const Batch& Finish();

  // After Finish(), decodes the deferred columns of row `first_row` + i, for each i in `rows`,
  // which ascend. Updates those columns' types in the batch, and invalidates the values of the
  // previous call.
  void DecodeDeferredColumns(size_t first_row, std::span<const uint32_t> rows);

  // Overflow pages can make a few rows arbitrarily large. Those of deferred columns count too.
  bool full() const { return overflow_bytes() >= kMaxOverflowBytes; }
  size_t overflow_bytes() const {
    return payload_.overflow_bytes() - overflow_before_ + deferred_overflow_bytes_;
  }
  // Whether rows may share a string, which is the default value of a column.
  bool has_string_default() const { return default_bytes_.capacity() > 0; }

 private:
  static constexpr size_t kMaxOverflowBytes = size_t{1} << 20;
  static constexpr size_t kMaxBlocks = 3;
  // Few enough that their pages are still in the first-level cache when they are decoded.
  static constexpr size_t kMaxLocated = 192;

  // Columns that are decoded together.
  struct ColumnSet {
    explicit ColumnSet(MemoryBudget* budget) : oversized_overflow(budget) {}

    void ClearOverflow() {
      overflow.Clear();
      if (oversized_overflow.capacity() > 0)
        oversized_overflow = Arena(oversized_overflow.budget());
    }

    std::vector<size_t> columns;  // By ascending field.
    size_t field_count = 0;       // One past the last.
    // Among the last records that were located, and so probably among the next.
    bool has_slow_path_record = false;
    bool is_mostly_slow_path = false;
    Arena overflow;
    Arena oversized_overflow;
  };

  // A located record.
  struct Located {
    const uint8_t* record;
    uint32_t row;
    uint16_t size;
    uint8_t cell_header;  // The bytes of the cell before the record.
    // Field i runs from offsets[i] to offsets[i + 1].
    std::array<uint8_t, 1 + kMaxBlocks * kFieldsPerBlock> offsets;
  };

  // Where the rows from `first_row` up to the next run came from.
  struct CellRun {
    size_t first_row;
    std::optional<Page> leaf;  // Without one, the run is the single `cell`.
    size_t first_cell = 0;
    const uint8_t* cell = nullptr;
    const uint8_t* end;
  };

  bool CanLocate(const ColumnSet& set) const;
  template <TreeKind kKind, bool kRowids>
  size_t Locate(Page leaf, size_t first, size_t last);
  template <TreeKind kKind, bool kRowids>
  static bool LocateCell(const uint8_t* cell, const uint8_t* end, uint32_t max_local, uint32_t row,
                         Value* rowids, Located& out);
  template <bool kOneBlock>
  static bool FindOffsets(std::span<Located> records, size_t needed_count);
  template <bool kOneBlock>
  static uint64_t FindOffsets(Located& located, size_t needed_count);
  static bool OffsetsFit(const Located& located, size_t needed_count);
  std::span<Located> DecodeSlowPathRecords(ColumnSet& set, std::span<Located> records);
  void DecodeLocated(ColumnSet& set);
  template <typename Decoder>
  TypeSet DecodeColumn(size_t column, std::span<const Located> records, Decoder decode) const;
  void DecodeCell(ColumnSet& set, const uint8_t* cell, const uint8_t* end, size_t row);
  void DecodeFields(ColumnSet& set, const uint8_t* cell, const uint8_t* end, size_t row);
  [[gnu::noinline]] Value ReadDefaultValue(size_t column, const uint8_t* record, uint64_t size,
                                           const uint8_t* end, int64_t rowid);
  template <typename Rows>
  void FinishColumns(const ColumnSet& set, size_t first_row, const Rows& rows);

  Value* GetColumnValues(size_t column) const { return values_.data() + column * capacity_; }

  const TreeSpec& tree_;
  Host& host_;
  PayloadReader payload_;
  std::vector<size_t> stored_columns_;  // By ascending field.
  ColumnSet eager_;
  ColumnSet deferred_;
  std::vector<ColumnAccess> access_;
  std::optional<size_t> rowid_column_;  // May be past the batch's columns, to check the order.

  Buffer<Value> values_;
  size_t capacity_ = 0;
  Batch batch_;
  std::vector<CellRun> cell_runs_;  // Empty unless a column is deferred.
  size_t overflow_before_ = 0;
  size_t deferred_overflow_bytes_ = 0;
  Buffer<Located> located_{kMaxLocated};
  size_t located_count_ = 0;
  size_t batch_count_ = 0;

  std::vector<std::optional<Value>> defaults_;
  Arena default_bytes_;
};

}  // namespace hashagg
