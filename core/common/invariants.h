// Predicates for assert() at the engine's interfaces. Each reads every row, so release builds must
// not call them.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <span>

#include "core/common/memory/segmented_array.h"
#include "core/common/value.h"

namespace hashagg {

// Whether each of the first `row_count` values has a type in `vector.types` and is not deferred.
inline bool IsValidVector(const Vector& vector, size_t row_count) {
  return std::all_of(vector.values, vector.values + row_count,
                     [&](const Value& value) { return value.is(vector.types & ~kDeferred); });
}

inline bool IsValidBatch(const Batch& batch) {
  return std::ranges::all_of(
      batch.columns, [&](const Vector& column) { return IsValidVector(column, batch.row_count); });
}

inline bool AreValidGroupIds(std::span<const GroupId> groups, size_t group_count) {
  return std::ranges::all_of(groups, [=](GroupId group) { return group < group_count; });
}

}  // namespace hashagg
