#include "core/operators/join_hash_table.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/common/batch_builder.h"
#include "core/common/platform/prefetch.h"
#include "core/expressions/rows.h"
#include "core/hash/key_runs.h"

namespace hashagg {
namespace {

// An array has a slot for each integer from the least key to the greatest. It is used if that
// takes at most this many slots for each row, plus a fixed number.
constexpr uint64_t kMaxSlotsPerRow = 32;
constexpr uint64_t kMaxFreeSlotCount = uint64_t{1} << 17;
constexpr size_t kRowsPerInterruptCheck = size_t{1} << 16;

template <typename Body>
std::shared_ptr<const ScalarFunction> MakeSharedFunction(Body body) {
  struct Function final : ScalarFunction {
    explicit Function(Body function_body) : body(function_body) {}
    Vector Evaluate(const Invocation& call) const override { return body(call); }
    Body body;
  };
  return std::make_shared<Function>(body);
}

template <typename GetMatch>
Vector MapMatches(const Invocation& call, GetMatch get_match) {
  for (size_t row = 0; row < call.row_count; ++row) {
    const RowNumber match = get_match(row);
    call.results[row] = {match, 0, match != kNoRow ? kInteger : kNull};
  }
  return {call.results, kInteger | kNull};
}

}  // namespace

JoinHashTable::JoinHashTable(const std::vector<Collation>& key_collations) {
  for (const Collation collation : key_collations)
    keys_.push_back({static_cast<int>(keys_.size()), collation});
}

// Also sets `min_key`.
std::optional<size_t> JoinHashTable::FindDenseSlotCount() {
  const size_t row_count = rows().row_count();
  if (keys_.size() != 1 || !rows().GetColumn(0).only(kInteger | kNull)) return std::nullopt;
  int64_t min_key = std::numeric_limits<int64_t>::max();
  int64_t max_key = std::numeric_limits<int64_t>::min();
  for (const Value& key : std::span(rows().GetColumn(0).values + 1, row_count)) {
    if (key.type == kNull) continue;
    min_key = std::min(min_key, key.integer());
    max_key = std::max(max_key, key.integer());
  }
  if (min_key > max_key) return 0;
  const uint64_t range = static_cast<uint64_t>(max_key) - static_cast<uint64_t>(min_key);
  if (range >= kMaxFreeSlotCount + kMaxSlotsPerRow * row_count) return std::nullopt;
  index_->min_key = min_key;
  return range + 1;
}

// Links from the last row back, so that each chain is in the order of the rows.
template <typename GetSlot>
void JoinHashTable::LinkRows(size_t slot_count, GetSlot get_slot, MemoryBudget* budget,
                             Host& host) {
  Index& index = *index_;
  index.first_rows = Buffer<RowNumber>(slot_count + 1, budget);
  std::ranges::fill(index.first_rows, kNoRow);
  std::vector<Vector> nullable_keys;
  for (const KeyColumn& key : keys_) {
    if (const Vector column = rows().GetColumn(key.column); (column.types & kNull) != 0)
      nullable_keys.push_back(column);
  }
  for (auto row = static_cast<RowNumber>(rows().row_count()); row != kNoRow; --row) {
    if (row % kRowsPerInterruptCheck == 0) host.CheckInterrupt();
    if (std::ranges::any_of(nullable_keys,
                            [&](const Vector& key) { return key[row].type == kNull; })) {
      index.has_null_key = true;
      continue;
    }
    const RowNumber next_row = std::exchange(index.first_rows[get_slot(row)], row);
    if (next_row == kNoRow) continue;
    if (is_unique()) {
      index.next_rows = Buffer<RowNumber>(rows().row_count() + 1, budget);
      std::ranges::fill(index.next_rows, kNoRow);
    }
    index.next_rows[row] = next_row;
  }
}

void JoinHashTable::Build(RowStore stored_rows, MemoryBudget* budget, Host& host) {
  Index& index = index_.emplace(std::move(stored_rows), budget);
  if (keys_.empty()) return LinkRows(1, [](RowNumber) { return 0; }, budget, host);
  if (const std::optional<size_t> slot_count = FindDenseSlotCount()) {
    const auto get_slot = [keys = rows().GetColumn(0), min_key = index.min_key](RowNumber row) {
      return keys[row].bits - min_key;
    };
    return LinkRows(*slot_count, get_slot, budget, host);
  }
  GroupTable& table = index.table.emplace(keys_.size(), hasher_, index.keys);
  const Buffer<GroupId> slots(rows().row_count() + 1, budget);
  Arena scratch;
  RowList new_rows;
  for (size_t first = 1; first < slots.size(); first += BatchBuilder::kRows) {
    host.CheckInterrupt();
    scratch.Clear();
    const Batch slice = rows().GetSlice(static_cast<RowNumber>(first), BatchBuilder::kRows);
    table.Intern(HashKeys(slice, keys_, hasher_, scratch), &slots[first], new_rows, host);
  }
  LinkRows(table.size(), [&](RowNumber row) { return slots[row]; }, budget, host);
}

Vector JoinHashTable::Probe(const Invocation& call) const {
  const RowNumber* const first_rows = index_->first_rows.data();
  const uint64_t no_slot = index_->first_rows.size() - 1;
  if (keys_.empty()) return MapMatches(call, [=](size_t) { return first_rows[0]; });
  if (index_->table) {
    const Batch keys{call.row_count, {call.arguments.begin(), call.arguments.end()}};
    const KeyRuns runs(keys, keys_, call.arena);
    auto* run_slots = call.arena.AllocateArray<GroupId>(call.row_count);
    index_->table->Find(runs.Encode(keys, keys_, hasher_, call.arena), run_slots);
    const GroupId* slots = runs.ExpandToRows(run_slots, call.row_count, call.arena);
    return MapMatches(
        call, [=](size_t row) { return first_rows[std::min<uint64_t>(slots[row], no_slot)]; });
  }
  const Vector keys = call.arguments[0];
  const auto find = [=, min_key = index_->min_key](uint64_t key) {
    return first_rows[std::min(key - min_key, no_slot)];
  };
  if (keys.only(kInteger))
    return MapMatches(call, [=](size_t row) { return find(keys[row].bits); });
  return MapMatches(call, [=](size_t row) {
    const Value& key = keys[row];
    if (key.type == kInteger) return find(key.bits);
    const bool is_whole = key.type == kReal && key.real() >= -0x1p63 && key.real() < 0x1p63 &&
                          key.real() == std::trunc(key.real());
    return is_whole ? find(static_cast<int64_t>(key.real())) : kNoRow;
  });
}

std::shared_ptr<const ScalarFunction> JoinHashTable::CreateProbeFunction() const {
  return MakeSharedFunction([this](const Invocation& call) { return Probe(call); });
}

std::shared_ptr<const ScalarFunction> JoinHashTable::CreateFetchFunction(size_t column) const {
  return MakeSharedFunction([this, column](const Invocation& call) {
    return MapRows(call,
                   [values = rows().GetColumn(column), matches = call.arguments[0]](size_t row) {
                     const Value value = values[matches[row].bits];
                     if (value.is(kStrings)) Prefetch(value.data());
                     return value;
                   });
  });
}

std::shared_ptr<const ScalarFunction> JoinHashTable::CreateInFunction() const {
  return MakeSharedFunction([this](const Invocation& call) {
    const Value null_result = rows().row_count() == 0 ? Value::Integer(0) : Value::Null();
    const Value absent_result = has_null_key() ? Value::Null() : Value::Integer(0);
    return MapRows(call, [=, matches = call.arguments[0], values = call.arguments[1]](size_t row) {
      if (values[row].type == kNull) return null_result;
      return matches[row].type != kNull ? Value::Integer(1) : absent_result;
    });
  });
}

}  // namespace hashagg
