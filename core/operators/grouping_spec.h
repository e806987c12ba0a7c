// What one GROUP BY computes.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/aggregates/registry.h"
#include "core/expressions/program.h"
#include "core/hash/hasher.h"
#include "core/hash/key_batch.h"

namespace hashagg {

struct AggregateSpec {
  // Which of a group's rows it is given.
  enum Rows {
    kAll,
    kDistinct,  // The first with each value of its argument.
    kFirst,
    kMinMaxRows,  // Those that the aggregate at min_max_aggregate_index selects.
  };

  const AggregateFunction* function;
  std::vector<int> arguments;  // Columns of the batch.
  Rows rows = kAll;
  Collation collation = Collation::kBinary;

  bool operator==(const AggregateSpec&) const = default;
};

// Drops groups before they are sorted. The program's input is the groups, laid out as
// GroupingSpec says, then a column that identifies each. It outputs that column, then the rank.
struct GroupFilter {
  // Keeps the first `count` groups by rank, and all that tie with them.
  struct Top {
    size_t count;
    bool descending;
    bool nulls_first;
  };

  Program program;
  std::vector<size_t> columns_read;
  std::optional<Top> top;
};

// Groups come out as batches with a column for each key, then for each aggregate. A key column is
// normalised for its collation, so only a BINARY one can be returned to the user.
struct GroupingSpec {
  size_t result_width() const { return keys.size() + aggregates.size(); }

  std::vector<KeyColumn> keys;  // With none there is one group, even of no rows.
  std::vector<AggregateSpec> aggregates;
  // The min or max aggregate whose selected row supplies bare columns and key representations.
  std::optional<size_t> min_max_aggregate_index;
  // Groups come in the order of their first rows, and are not sorted.
  bool preserves_insertion_order = false;
  // The scan may stop once it has this many groups.
  std::optional<size_t> group_limit;
  // Fall back if a group's key has two representations, such as 1 and 1.0.
  bool requires_single_representation = false;
  // Rows are not in SQLite's order, so fall back unless the values prove that it does not matter.
  // Requires IsOrderIndependenceProvable().
  bool out_of_order = false;
  const GroupFilter* filter = nullptr;

  HostTraits host;
  Hasher hasher;
};

}  // namespace hashagg
