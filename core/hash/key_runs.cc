#include "core/hash/key_runs.h"

#include <algorithm>

#include "core/common/gather.h"

namespace hashagg {
namespace {

constexpr size_t kSampledRows = 32;
constexpr size_t kMaxSampledRuns = 4;

// Sets `changes` for each row, after the first, that is not identical to the one before.
void MarkChanges(const Vector column, size_t row_count, uint8_t* changes) {
  const auto mark = [=](auto differs) {
    for (size_t row = 1; row < row_count; ++row)
      changes[row] |= differs(column[row - 1], column[row]);
  };
  if (column.only(kInteger)) {
    mark([](const Value& a, const Value& b) { return a.bits != b.bits; });
  } else {
    mark([](const Value& a, const Value& b) {
      if (a.type != b.type || a.size != b.size) return true;
      return a.bits != b.bits && !(a.is(kStrings) && AreBytesEqual(a.bytes(), b.bytes()));
    });
  }
}

std::span<const uint32_t> FindStarts(const Batch& batch, size_t row_count,
                                     std::span<const KeyColumn> columns, Arena& arena) {
  auto* changes = arena.AllocateArray<uint8_t>(row_count);
  std::fill_n(changes, row_count, 0);
  for (const KeyColumn& key : columns) MarkChanges(batch.columns[key.column], row_count, changes);
  const std::string_view marks(reinterpret_cast<const char*>(changes), row_count);
  auto* starts = arena.AllocateArray<uint32_t>(row_count);
  size_t count = 0;
  for (size_t row = 0; row < row_count; row = marks.find('\1', row + 1))
    starts[count++] = static_cast<uint32_t>(row);
  return {starts, count};
}

}  // namespace

KeyRuns::KeyRuns(const Batch& batch, std::span<const KeyColumn> columns, Arena& arena) {
  const size_t sampled = std::min(batch.row_count, kSampledRows);
  if (!columns.empty() && FindStarts(batch, sampled, columns, arena).size() <= kMaxSampledRuns)
    starts_ = FindStarts(batch, batch.row_count, columns, arena);
}

KeyBatch KeyRuns::Encode(const Batch& batch, std::span<const KeyColumn> columns,
                         const Hasher& hasher, Arena& arena) const {
  if (starts_.empty()) return EncodeKeys(batch, columns, hasher, arena);
  Batch firsts{starts_.size(), batch.columns};
  for (const KeyColumn& key : columns)
    firsts.columns[key.column] = Gather(batch.columns[key.column], starts_, arena);
  return EncodeKeys(firsts, columns, hasher, arena);
}

const GroupId* KeyRuns::ExpandToRows(const GroupId* groups, size_t row_count, Arena& arena) const {
  if (starts_.empty()) return groups;
  auto* spread = arena.AllocateArray<GroupId>(row_count);
  for (size_t run = 0; run < starts_.size(); ++run) {
    const size_t end = run + 1 < starts_.size() ? starts_[run + 1] : row_count;
    std::fill(spread + starts_[run], spread + end, groups[run]);
  }
  return spread;
}

uint32_t KeyRuns::GetRunIndex(uint32_t row) const {
  if (starts_.empty()) return row;
  return std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
}

}  // namespace hashagg
