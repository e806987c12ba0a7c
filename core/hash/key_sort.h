// Sorts groups by key, in the output order of SQLite's sorter.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/common/host.h"
#include "core/common/memory/budget.h"
#include "core/hash/group_table.h"

namespace hashagg {

// One term of a sort order.
struct SortKey {
  size_t key;  // Which of the grouping's keys.
  bool descending = false;

  bool operator==(const SortKey&) const = default;
};
using SortOrder = std::vector<SortKey>;

// One group of one of several tables.
struct GroupRef {
  uint64_t digit;  // Scratch space for the sort or the top-N filter.
  GroupId group;
  uint32_t table;
};

// `order` must name every key, so that no two groups tie.
void SortGroups(std::span<GroupRef> groups, std::span<const GroupTable* const> tables,
                const SortOrder& order, int thread_count, MemoryBudget* budget, Host& host);

// Sorts by GroupRef::digit, which must be unique.
void SortGroupsByDigit(std::span<GroupRef> groups, int thread_count, MemoryBudget* budget,
                       Host& host);

}  // namespace hashagg
