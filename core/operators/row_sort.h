// Sorts stored rows into the order in which SQLite's loops would visit them.
#pragma once

#include <span>

#include "core/operators/row_store.h"
#include "core/operators/sort_order_verifier.h"

namespace hashagg {

// Returns the numbers of all rows, stably sorted by the last `keys.size()` columns of `rows`.
// Throws MemoryLimitExceeded.
Buffer<RowNumber> SortRows(const RowStore& rows, std::span<const VerifiedSortKey> keys,
                           int thread_count, MemoryBudget* budget, Host& host);

}  // namespace hashagg
