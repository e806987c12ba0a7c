#include "core/operators/row_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/common/batch_builder.h"
#include "core/hash/group_table.h"
#include "core/hash/key_sort.h"

namespace hashagg {
namespace {

constexpr int kDigitBits = 11;
constexpr size_t kDigitCount = size_t{1} << kDigitBits;

// Writes to ranks[row] a number that orders the rows as the values of `column` do.
void RankValues(const RowStore& rows, size_t column, Collation collation, std::span<uint64_t> ranks,
                int thread_count, MemoryBudget* budget, Host& host) {
  if (const Vector values = rows.GetColumn(column); values.only(kInteger)) {
    for (size_t row = 1; row < ranks.size(); ++row)
      ranks[row] = values[row].bits ^ uint64_t{1} << 63;
    return;
  }
  const Hasher hasher;
  Arena keys(budget);
  GroupTable table(1, hasher, keys);
  const KeyColumn key{static_cast<int>(column), collation};
  Arena scratch;
  RowList new_rows;
  std::array<GroupId, BatchBuilder::kRows> groups{};
  for (size_t first = 1; first < ranks.size(); first += groups.size()) {
    host.CheckInterrupt();
    scratch.Clear();
    const Batch slice = rows.GetSlice(static_cast<RowNumber>(first), groups.size());
    table.Intern(HashKeys(slice, {&key, 1}, hasher, scratch), groups.data(), new_rows, host);
    std::copy_n(groups.begin(), slice.row_count, &ranks[first]);
  }
  const Buffer<GroupRef> sorted(table.size(), budget);
  for (GroupId group = 0; group < sorted.size(); ++group) sorted[group] = {.group = group};
  const GroupTable* const tables = &table;
  SortGroups(sorted, {&tables, 1}, {{0}}, thread_count, budget, host);
  const Buffer<uint32_t> rank_by_group(table.size(), budget);
  for (uint32_t rank = 0; rank < sorted.size(); ++rank) rank_by_group[sorted[rank].group] = rank;
  for (uint64_t& rank : ranks.subspan(1)) rank = rank_by_group[rank];
}

}  // namespace

// A least-significant-digit radix sort, over the keys from last to first.
Buffer<RowNumber> SortRows(const RowStore& rows, std::span<const VerifiedSortKey> keys,
                           int thread_count, MemoryBudget* budget, Host& host) {
  Buffer<RowNumber> order(rows.row_count(), budget);
  if (rows.row_count() == 0) return order;
  std::iota(order.begin(), order.end(), 1);
  Buffer<RowNumber> next_order(rows.row_count(), budget);
  const Buffer<uint64_t> ranks(rows.row_count() + 1, budget);
  const std::span row_ranks = std::span(ranks).subspan(1);
  size_t column = rows.column_count();
  for (const VerifiedSortKey& key : keys | std::views::reverse) {
    RankValues(rows, --column, key.collation, ranks, thread_count, budget, host);
    const auto [min_rank, max_rank] = std::ranges::minmax(row_ranks);
    for (uint64_t& rank : row_ranks) rank = key.descending ? max_rank - rank : rank - min_rank;
    for (int shift = 0; shift < std::bit_width(max_rank - min_rank); shift += kDigitBits) {
      host.CheckInterrupt();
      std::array<uint32_t, kDigitCount> starts{};
      for (const uint64_t rank : row_ranks) ++starts[(rank >> shift) % kDigitCount];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), uint32_t{0});
      for (const RowNumber row : order)
        next_order[starts[(ranks[row] >> shift) % kDigitCount]++] = row;
      std::swap(order, next_order);
    }
  }
  return order;
}

}  // namespace hashagg
