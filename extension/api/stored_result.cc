#include "extension/api/stored_result.h"

#include <absl/strings/numbers.h>

#include <new>

#include "extension/sqlite/encoding.h"
#include "extension/sqlite/spill_file.h"

namespace hashagg {
namespace {

// Returns false if `allocate` exceeds its budget or the system's memory.
bool TryAllocate(absl::FunctionRef<void()> allocate) {
  try {
    allocate();
    return true;
  } catch (const MemoryLimitExceeded&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void CopyRow(std::span<const Value> row, size_t row_index, SegmentedArray<Value>& values,
             Arena& arena) {
  values.Grow(row_index + 1);
  Value* copy = values.Row(row_index, row.size());
  for (const Value& value : row) *copy++ = arena.CopyValue(value);
}

}  // namespace

StoredResult::StoredResult(QueryRun& run, std::span<const ExprType> types)
    : context_(run.context()),
      host_(context_.host),
      types_(types),
      encoding_(run.context().encoding()),
      types_seen_(types.size()),
      has_numeric_text_(types.size()) {
  for (const ExprType& type : types)
    collations_.push_back(run.context().collations.FindBuiltin(type.collation));
  run.Rewind();
  // The first row computes the groups, so the memory that remains is known only after it.
  bool has_row = run.Next();
  memory_ =
      std::make_unique<MemoryRows>(types.size(), context_.GetFreeBytes(), &context_.memory_budget);
  std::vector<Value> row(types.size());
  for (; has_row; has_row = run.Next()) {
    if (size_ % SegmentedArray<Value>::kSegmentSize == 0) host_.CheckInterrupt();
    for (size_t column = 0; column < types.size(); ++column) {
      row[column] = ReadColumn(run, static_cast<int>(column));
      types_seen_[column] |= row[column].type;
      if (!has_numeric_text_[column]) has_numeric_text_[column] = MayBeNumericText(row[column]);
    }
    if (spilled_ != nullptr) {
      AppendRow(row);
    } else if (size_ + 1 == kEnd || !TryAllocate([&] { AppendRow(row); })) {
      Spill();
      AppendRow(row);
    }
  }
  if (spilled_ != nullptr) spilled_->store.Flush();
}

Value StoredResult::ReadColumn(const QueryRun& run, int column) {
  if (const Expected<Value> value = CatchFallback([&] { return run.Column(column, encoding_); }))
    return *value;
  host_values_.emplace(std::pair(size_, column), run.CopyColumn(column));
  // The row stores a placeholder, so a lookup on this column could miss it.
  collations_[column].reset();
  return Value::Text("");
}

void StoredResult::AppendRow(std::span<const Value> row) {
  if (spilled_ != nullptr) {
    spilled_->store.AppendRow(row);
  } else {
    CopyRow(row, size_, memory_->values, memory_->arena);
  }
  ++size_;
}

// Moves the rows out of the memory budget.
void StoredResult::Spill() {
  const size_t column_count = types_.size();
  std::unique_ptr<SpilledRows> spilled;
  std::unique_ptr<MemoryRows> unlimited;
  try {
    bool thread_safe = false;
    spilled =
        std::make_unique<SpilledRows>(OpenSpillFile(context_.db(), &thread_safe), column_count);
  } catch (const FallbackError&) {
    // With no temporary file the rows stay in memory, as SQLite's own materialized subquery does
    // under temp_store=MEMORY. Computing them again for each row of a join would be quadratic.
    if (size_ + 1 == kEnd) throw std::bad_alloc();
    unlimited = std::make_unique<MemoryRows>(column_count, SIZE_MAX, nullptr);
  }
  for (size_t row_index = 0; row_index < size_; ++row_index) {
    if (row_index % SegmentedArray<Value>::kSegmentSize == 0) host_.CheckInterrupt();
    const std::span<const Value> row(memory_->values.Row(row_index, column_count), column_count);
    if (spilled != nullptr) {
      spilled->store.AppendRow(row);
    } else {
      CopyRow(row, row_index, unlimited->values, unlimited->arena);
    }
  }
  if (spilled != nullptr) spilled->store.Flush();
  spilled_ = std::move(spilled);
  memory_ = std::move(unlimited);
}

bool StoredResult::MayBeNumericText(const Value& value) const {
  if (value.type != kText) return false;
  if (encoding_ != SQLITE_UTF8) return true;
  // Some hosts stop reading a number at a NUL.
  const std::string_view text = value.bytes().substr(0, value.bytes().find('\0'));
  double number = 0;
  return absl::SimpleAtod({text.data(), text.size()}, &number);
}

// SQLite does not say which affinity it will compare with, so a lookup is only used where none
// could make more values equal.
std::optional<Value> StoredResult::ProbeValue(const Constraint& equality) {
  const ExprType& type = types_[equality.column];
  const std::optional<Collation> collation = collations_[equality.column];
  if (!collation || (encoding_ != SQLITE_UTF8 && collation != Collation::kBinary))
    return std::nullopt;
  const Expected<Value> view = CatchFallback([&] { return ViewValue(equality.value, encoding_); });
  if (!view) return std::nullopt;
  Value value = scratch_.CopyValue(*view);
  if (IsNumeric(type.affinity) && value.type == kText) {
    if (encoding_ != SQLITE_UTF8) return std::nullopt;
    const Value text = std::exchange(value, Value::Deferred());
    const Vector argument{&text, kText};
    host_.EvaluateDeferred(kNumericAffinity, {&argument, 1}, {&value, 1}, scratch_);
  }
  if (value.is(kNumbers) && has_numeric_text_[equality.column]) return std::nullopt;
  if ((types_seen_[equality.column] & kNumbers) != 0 && MayBeNumericText(value))
    return std::nullopt;
  return value;
}

KeyBatch StoredResult::HashKeyColumns(const Batch& batch, const std::vector<int>& columns,
                                      Arena& arena) {
  std::vector<KeyColumn> keys;
  keys.reserve(columns.size());
  for (const int column : columns)
    keys.push_back({static_cast<int>(keys.size()), GetCollation(column)});
  return HashKeys(batch, keys, hasher_, arena);
}

const StoredResult::Index& StoredResult::GetIndex(const std::vector<int>& columns) {
  if (const auto known = memory_->indexes.find(columns); known != memory_->indexes.end())
    return *known->second;
  auto index = std::make_unique<Index>(columns.size(), hasher_, memory_->arena);
  index->next = Buffer<uint32_t>(size_, &memory_->budget);
  constexpr uint32_t kRows = 1024;
  std::vector<Value> values(columns.size() * kRows);
  std::vector<GroupId> groups(kRows);
  RowList new_rows;
  Arena key_arena(&memory_->budget);
  // From the last row back, so that each chain is built in the result's order.
  for (auto end = static_cast<uint32_t>(size_); end > 0; end -= std::min(end, kRows)) {
    host_.CheckInterrupt();
    Batch batch{std::min(end, kRows)};
    for (size_t i = 0; i < columns.size(); ++i) {
      for (size_t row = 0; row < batch.row_count; ++row)
        values[i * kRows + row] = memory_->values.Row(end - 1 - row, types_.size())[columns[i]];
      batch.columns.push_back({&values[i * kRows], types_seen_[columns[i]]});
    }
    key_arena.Clear();
    index->table.Intern(HashKeyColumns(batch, columns, key_arena), groups.data(), new_rows, host_);
    index->first.Grow(index->table.size());
    for (const uint32_t row : new_rows) index->first[groups[row]] = kEnd;
    for (uint32_t row = 0; row < batch.row_count; ++row)
      index->next[end - 1 - row] = std::exchange(index->first[groups[row]], end - 1 - row);
  }
  return *(memory_->indexes[columns] = std::move(index));
}

void StoredResult::Seek(std::span<const Constraint> equalities) {
  index_ = nullptr;
  row_ = 0;
  scratch_.Clear();
  std::vector<int> columns;
  std::vector<Value> values;
  for (const Constraint& equality : equalities) {
    if (const std::optional<Value> value = ProbeValue(equality)) {
      columns.push_back(equality.column);
      values.push_back(*value);
    }
  }
  Batch key{1};
  for (const Value& value : values) key.columns.push_back({&value, value.type});
  if (spilled_ == nullptr && !columns.empty() && !memory_->indexes.contains(columns) &&
      !TryAllocate([&] { GetIndex(columns); })) {
    Spill();
  }
  spilled_ != nullptr ? SeekSpilled(columns, key) : SeekInMemory(columns, key);
}

void StoredResult::SeekInMemory(const std::vector<int>& columns, const Batch& key) {
  if (columns.empty()) return;
  index_ = &GetIndex(columns);
  GroupId group = 0;
  index_->table.Find(HashKeyColumns(key, columns, scratch_), &group);
  row_ = group == GroupTable::kNoGroup ? kEnd : index_->first[group];
}

void StoredResult::SeekSpilled(const std::vector<int>& columns, const Batch& key) {
  spilled_->current_index = nullptr;
  spilled_->next_offset = 0;
  if (!columns.empty()) {
    std::vector<KeyColumn> keys;
    keys.reserve(columns.size());
    for (const int column : columns) keys.push_back({column, GetCollation(column)});
    const SpillOptions options{context_.GetFreeBytes(), 1, &context_.memory_usage};
    spilled_->current_index =
        &spilled_->indexes
             .try_emplace(columns, spilled_->store, keys, *spilled_->file, options, host_)
             .first->second;
    spilled_->current_index->Seek(key);
  }
  LoadNextSpilledRow();
}

void StoredResult::LoadNextSpilledRow() {
  SpilledRowStore& store = spilled_->store;
  const uint64_t offset =
      spilled_->current_index != nullptr
          ? spilled_->current_index->FindNextOffset().value_or(store.end_offset())
          : spilled_->next_offset;
  row_ = size_;
  if (offset == store.end_offset()) return;
  spilled_->next_offset = store.LoadRow(offset);
  row_ = store.row_index();
}

}  // namespace hashagg
