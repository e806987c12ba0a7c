#include "core/storage/record_decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/common/platform/cpu.h"
#include "core/common/platform/prefetch.h"
#include "core/storage/field_walker.h"
#include "core/storage/serial_type.h"

namespace hashagg {
namespace {

// Records that were mostly too long to locate are tried again after this many batches.
constexpr size_t kLocateRetryInterval = 8;

// The value of the `length` bytes of a varint, at most eight, that begin `word`.
int64_t PackVarint(uint64_t word, int length) {
  uint64_t bits = __builtin_bswap64(word & ~kHighBitOfEachByte) >> (64 - 8 * length);
  bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
  bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
  return static_cast<int64_t>((bits & 0x0fffffff) | (bits >> 32) << 28);
}

void RequireWithinLength(const FieldWalker& walker, size_t max_length) {
  if (walker.stored_size() > max_length)
    ThrowFallback(FallbackCode::kUnreadablePage, "A value of ", walker.stored_size(),
                  " bytes exceeds the connection's length limit of ", max_length, " bytes.");
}

bool NeedsBytes(ColumnAccess access, uint64_t serial_type) {
  return access == ColumnAccess::kBytes || serial_type < kFirstStringSerialType ||
         (access == ColumnAccess::kBlobSize && serial_type % 2 == 1);
}

}  // namespace

RecordDecoder::RecordDecoder(const TreeSpec& tree, Host& host, MemoryBudget* budget)
    : tree_(tree),
      host_(host),
      payload_(*tree.reader, tree.kind),
      eager_(budget),
      deferred_(budget),
      access_(tree.fields.size(), ColumnAccess::kBytes),
      defaults_(tree.fields.size()) {
  for (size_t column = 0; column < tree.fields.size(); ++column) {
    if (tree.fields[column].field == FieldSpec::kRowid) {
      rowid_column_ = column;
    } else {
      stored_columns_.push_back(column);
    }
  }
  std::sort(stored_columns_.begin(), stored_columns_.end(),
            [&](size_t a, size_t b) { return tree.fields[a].field < tree.fields[b].field; });
  SetDeferredColumns(std::vector<bool>(tree.fields.size()));
  if (tree.checks_order && !rowid_column_) rowid_column_ = tree.fields.size();
  batch_.columns.resize(tree.fields.size());
}

void RecordDecoder::SetDeferredColumns(const std::vector<bool>& is_deferred) {
  for (ColumnSet* set : {&eager_, &deferred_}) *set = ColumnSet(set->oversized_overflow.budget());
  for (const size_t column : stored_columns_) {
    ColumnSet& set = is_deferred[column] ? deferred_ : eager_;
    set.columns.push_back(column);
    set.field_count = tree_.fields[column].field + 1;
  }
}

void RecordDecoder::Start(size_t capacity) {
  capacity_ = capacity;
  values_.Reserve((tree_.fields.size() + 1) * capacity + 1);
  batch_.row_count = 0;
  for (size_t column = 0; column < batch_.columns.size(); ++column) {
    batch_.columns[column] = {GetColumnValues(column),
                              column == rowid_column_ ? TypeSet{kInteger} : 0};
  }
  cell_runs_.clear();
  eager_.ClearOverflow();
  deferred_.ClearOverflow();
  overflow_before_ = payload_.overflow_bytes();
  deferred_overflow_bytes_ = 0;
  if (++batch_count_ % kLocateRetryInterval == 0)
    eager_.is_mostly_slow_path = deferred_.is_mostly_slow_path = false;
}

bool RecordDecoder::CanLocate(const ColumnSet& set) const {
  return set.field_count <= kMaxBlocks * kFieldsPerBlock && tree_.max_length >= kOffsetOverflow &&
         !set.is_mostly_slow_path;
}

size_t RecordDecoder::AddCells(const Page& leaf, size_t first) {
  if (!deferred_.columns.empty())
    cell_runs_.push_back({batch_.row_count, leaf, first, nullptr, leaf.end()});
  while (first < leaf.cell_count() && !full()) {
    const size_t last = std::min<size_t>(leaf.cell_count(), first + kMaxLocated - located_count_);
    if (CanLocate(eager_)) {
      first = DispatchByCpuFeatures([&] {
        if (tree_.kind == TreeKind::kIndex)
          return Locate<TreeKind::kIndex, false>(leaf, first, last);
        return rowid_column_ ? Locate<TreeKind::kTable, true>(leaf, first, last)
                             : Locate<TreeKind::kTable, false>(leaf, first, last);
      });
    }
    if (first < last) {
      const uint8_t* const cell = leaf.Cell(first++);
      Prefetch(cell + leaf.size());
      DecodeCell(eager_, cell, leaf.end(), batch_.row_count++);
    }
    if (located_count_ == kMaxLocated) DecodeLocated(eager_);
  }
  return first;
}

// Returns false if the cell has a long varint or is not entirely on its page.
template <TreeKind kKind, bool kRowids>
inline bool RecordDecoder::LocateCell(const uint8_t* cell, const uint8_t* end, uint32_t max_local,
                                      uint32_t row, [[maybe_unused]] Value* rowids, Located& out) {
  const uint8_t* record = cell;
  uint32_t size = *record++;
  if (size >= 0x80) {
    if (*record >= 0x80) return false;
    size = (size & 0x7f) << 7 | *record++;
  }
  if constexpr (kKind == TreeKind::kTable) {
    const auto word = Load<uint64_t>(record);
    const uint64_t last_bytes = ~word & kHighBitOfEachByte;
    if (last_bytes == 0) return false;
    const int length = std::countr_zero(last_bytes) / 8 + 1;
    if constexpr (kRowids) rowids[row] = Value::Integer(PackVarint(word, length));
    record += length;
  }
  if (size > max_local || record + size > end) return false;
  out.record = record;
  out.row = row;
  out.size = static_cast<uint16_t>(size);
  out.cell_header = static_cast<uint8_t>(record - cell);
  return true;
}

// Stops at the first cell that LocateCell() rejects.
template <TreeKind kKind, bool kRowids>
size_t RecordDecoder::Locate(const Page leaf, size_t first, size_t last) {
  const uint32_t max_local = payload_.limits().max_local();
  const size_t page_size = leaf.size();
  Value* const rowids = kRowids ? GetColumnValues(*rowid_column_) : nullptr;
  Located* out = located_.data() + located_count_;
  auto row = static_cast<uint32_t>(batch_.row_count);

  size_t index = first;
  for (; index < last; ++index, ++row, ++out) {
    const uint8_t* const cell = leaf.Cell(index);
    Prefetch(cell + page_size);  // The next leaf follows this one in memory.
    if (!LocateCell<kKind, kRowids>(cell, leaf.end(), max_local, row, rowids, *out)) break;
  }
  located_count_ += index - first;
  batch_.row_count = row;
  return index;
}

// Each step is a loop of its own, since together they form a dependency chain too long for the
// processor to overlap with the next record's.
template <bool kOneBlock>
bool RecordDecoder::FindOffsets(std::span<Located> records, size_t needed_count) {
  uint64_t partial = 0;
  for (Located& located : records) partial |= FindOffsets<kOneBlock>(located, needed_count);
  bool all_fit = (partial & ((uint64_t{1} << needed_count) - 1)) == 0;
  for (const Located& located : records) {
    if (!OffsetsFit(located, needed_count)) [[unlikely]]
      all_fit = false;
  }
  return all_fit;
}

// Returns a bit for each byte of the header that is not a whole serial type.
template <bool kOneBlock>
uint64_t RecordDecoder::FindOffsets(Located& located, size_t needed_count) {
  const uint8_t* const types = located.record + 1;
  uint8_t* const offsets = located.offsets.data();
  const uint8_t header_size = located.record[0];
  uint64_t partial = ComputeFieldEnds(types, header_size, offsets + 1);
  offsets[0] = header_size;
  for (size_t i = kFieldsPerBlock; !kOneBlock && i < needed_count; i += kFieldsPerBlock) {
    partial |= uint64_t{ComputeFieldEnds(types + i, offsets[i], offsets + 1 + i)} << i;
  }
  return partial;
}

// SQLite checks as much of a header as it reads, and that a whole one accounts for every byte.
bool RecordDecoder::OffsetsFit(const Located& located, size_t needed_count) {
  const size_t header_size = located.offsets[0];
  const size_t end = located.offsets[needed_count];
  if (end == kOffsetOverflow) return false;
  if (header_size == needed_count + 1) return end == located.size;
  return header_size > needed_count && header_size < 0x80 && end <= located.size;
}

// Decodes individually each record that is long, has too few fields or is corrupt. Returns the
// others.
std::span<RecordDecoder::Located> RecordDecoder::DecodeSlowPathRecords(ColumnSet& set,
                                                                       std::span<Located> records) {
  const uint64_t needed_bits = (uint64_t{1} << set.field_count) - 1;
  size_t kept_count = 0;
  for (Located& located : records) {
    if ((FindOffsets<false>(located, set.field_count) & needed_bits) == 0 &&
        OffsetsFit(located, set.field_count)) {
      records[kept_count++] = located;
    } else {
      DecodeCell(set, located.record - located.cell_header, located.record + located.size,
                 located.row);
    }
  }
  return records.first(kept_count);
}

// Returns the types of the values.
template <typename Decoder>
TypeSet RecordDecoder::DecodeColumn(size_t column, std::span<const Located> records,
                                    Decoder decode) const {
  const auto field = static_cast<size_t>(tree_.fields[column].field);
  Value* const values = GetColumnValues(column);
  return DispatchByCpuFeatures([=] {
    uint64_t tails = 0;
    const auto decode_value = [&](const Located& located) {
      const Value value =
          decode(located.record[1 + field], located.record + located.offsets[field]);
      tails |= std::bit_cast<std::array<uint64_t, 2>>(value)[1];
      return value;
    };
    if (records.back().row - records.front().row + 1 == records.size()) {
      Value* out = values + records.front().row;
#pragma GCC unroll 4
      for (const Located& located : records) *out++ = decode_value(located);
    } else {
      for (const Located& located : records) values[located.row] = decode_value(located);
    }
    return static_cast<TypeSet>(tails >> 32);
  });
}

// Most columns hold one kind of value, so each is first decoded as the types seen so far.
void RecordDecoder::DecodeLocated(ColumnSet& set) {
  if (located_count_ == 0) return;
  std::span records(located_.data(), std::exchange(located_count_, 0));
  const bool all_fit = !set.has_slow_path_record && DispatchByCpuFeatures([&] {
    return set.field_count <= kFieldsPerBlock ? FindOffsets<true>(records, set.field_count)
                                              : FindOffsets<false>(records, set.field_count);
  });
  if (!all_fit) {
    const size_t located = records.size();
    records = DecodeSlowPathRecords(set, records);
    set.has_slow_path_record = records.size() < located;
    set.is_mostly_slow_path = 2 * records.size() < located;
  }
  if (records.empty()) return;
  for (const size_t column : set.columns) {
    TypeSet& types = batch_.columns[column].types;
    const auto try_as = [&]<TypeSet kExpected>() {
      if ((types & ~kExpected) != 0) return false;
      types |= DecodeColumn(column, records, [](size_t type, const uint8_t* data) {
        return DecodeField<kExpected>(type, data);
      });
      return (types & ~kExpected) == 0;
    };
    if (tree_.fields[column].real) {
      types |= DecodeColumn(column, records, [](size_t type, const uint8_t* data) {
        return DecodeRealField(type, data);
      });
    } else if (types == 0 ||
               !(try_as.operator()<kStrings>() || try_as.operator()<kNull | kNumbers>())) {
      try_as.operator()<kNull | kNumbers | kStrings | kDeferred>();
    }
  }
}

void RecordDecoder::AddCell(const uint8_t* cell, const uint8_t* end) {
  if (!deferred_.columns.empty())
    cell_runs_.push_back({batch_.row_count, std::nullopt, 0, cell, end});
  DecodeCell(eager_, cell, end, batch_.row_count++);
}

void RecordDecoder::DecodeCell(ColumnSet& set, const uint8_t* cell, const uint8_t* end,
                               size_t row) {
  DispatchByCpuFeatures([&] { DecodeFields(set, cell, end, row); });
}

void RecordDecoder::DecodeFields(ColumnSet& set, const uint8_t* cell, const uint8_t* end,
                                 size_t row) {
  const uint8_t* record = cell;
  const uint64_t size = ReadVarint(record);
  const auto rowid = static_cast<int64_t>(tree_.kind == TreeKind::kTable ? ReadVarint(record) : 0);
  if (rowid_column_) GetColumnValues(*rowid_column_)[row] = Value::Integer(rowid);
  FieldWalker walker(payload_, record, size, end,
                     size > kMaxOverflowBytes ? set.oversized_overflow : set.overflow);
  for (const size_t column : set.columns) {
    const FieldSpec& field = tree_.fields[column];
    Value value = Value::Null();
    if (walker.Seek(field.field)) {
      RequireWithinLength(walker, tree_.max_length);
      value = NeedsBytes(access_[column], walker.serial_type()) ? walker.ReadValue()
                                                                : walker.ReadTypeAndSize();
    } else {
      value = defaults_[column] ? *defaults_[column]
                                : ReadDefaultValue(column, record, size, end, rowid);
    }
    if (field.real) value = ApplyRealAffinity(value);
    GetColumnValues(column)[row] = value;
    batch_.columns[column].types |= value.type;
  }

  if (size > payload_.limits().max_local() && &set == &eager_ && !deferred_.columns.empty()) {
    // An upper bound, since a field that is not read may lie before the last deferred one.
    walker.Seek(static_cast<int>(deferred_.field_count) - 1);
    const uint64_t local_size = payload_.limits().GetLocalSize(size);
    deferred_overflow_bytes_ += std::max(walker.end_offset(), local_size) - local_size;
  }
}

// The value of a column in a row that predates it differs between SQLite versions, so the host
// reads it from one such row.
Value RecordDecoder::ReadDefaultValue(size_t column, const uint8_t* record, uint64_t size,
                                      const uint8_t* end, int64_t rowid) {
  Value value = Value::Null();
  if (const auto& read_default = tree_.fields[column].read_default) {
    std::vector<Value> key(std::max<size_t>(tree_.key_fields, 1), Value::Integer(rowid));
    FieldWalker walker(payload_, record, size, end, eager_.overflow);
    for (size_t i = 0; i < tree_.key_fields; ++i) {
      if (!walker.Seek(static_cast<int>(i))) ThrowDamagedPage();
      RequireWithinLength(walker, tree_.max_length);
      key[i] = walker.ReadValue();
    }
    host_.RunOnConnectionThread([&] { value = read_default(key, default_bytes_); });
  }
  defaults_[column] = value;
  return value;
}

template <typename Rows>
void RecordDecoder::FinishColumns(const ColumnSet& set, size_t first_row, const Rows& rows) {
  for (const size_t column : set.columns) {
    TypeSet& types = batch_.columns[column].types;
    if ((types & kDeferred) != 0) ThrowDamagedPage();
    if ((types & kReal) == 0 || tree_.fields[column].real) continue;
    Value* const values = GetColumnValues(column) + first_row;
    for (const size_t row : rows) {
      if (values[row].type == kReal && std::isnan(values[row].real())) [[unlikely]] {
        values[row] = Value::Null();
        types |= kNull;
      }
    }
  }
}

void RecordDecoder::DecodeDeferredColumns(size_t first_row, std::span<const uint32_t> rows) {
  if (deferred_.columns.empty()) return;
  deferred_.ClearOverflow();
  located_count_ = 0;  // The previous call may have thrown MemoryLimitExceeded.
  const uint32_t max_local = payload_.limits().max_local();
  auto run = cell_runs_.begin();
  for (const uint32_t index : rows) {
    const auto row = static_cast<uint32_t>(first_row + index);
    while (run + 1 != cell_runs_.end() && run[1].first_row <= row) ++run;
    const uint8_t* const cell =
        run->leaf ? run->leaf->Cell(run->first_cell + row - run->first_row) : run->cell;
    const auto locate = [&]<TreeKind kKind>() {
      return LocateCell<kKind, false>(cell, run->end, max_local, row, nullptr,
                                      located_[located_count_]);
    };
    const bool is_located = CanLocate(deferred_) && (tree_.kind == TreeKind::kTable
                                                         ? locate.operator()<TreeKind::kTable>()
                                                         : locate.operator()<TreeKind::kIndex>());
    if (!is_located) {
      DecodeCell(deferred_, cell, run->end, row);
    } else if (++located_count_ == kMaxLocated) {
      DecodeLocated(deferred_);
    }
  }
  DecodeLocated(deferred_);
  FinishColumns(deferred_, first_row, rows);
}

const Batch& RecordDecoder::Finish() {
  DecodeLocated(eager_);
  FinishColumns(eager_, 0, std::views::iota(size_t{0}, batch_.row_count));
  if (tree_.checks_order) {
    const Value* rowids = GetColumnValues(*rowid_column_);
    for (size_t row = 1; row < batch_.row_count; ++row) {
      if (rowids[row].integer() <= rowids[row - 1].integer()) ThrowDamagedPage();
    }
  }
  return batch_;
}

}  // namespace hashagg
