// Estimates from a few evenly spaced leaves of a b-tree. Each function throws FallbackError if a
// page is corrupt.
#pragma once

#include "core/expressions/program.h"
#include "core/operators/row_store.h"
#include "core/storage/tree_spec.h"

namespace hashagg {

// Returns the fraction of the tree's rows that pass the filters of `program`.
double EstimateSelectivity(const TreeSpec& tree, const Program& program, Host& host);

// The same for stored rows.
double EstimateSelectivity(const RowStore& rows, const Program& program, Host& host);

// Whether the integers that `program` outputs for adjacent rows mostly differ by `max_distance` at
// most. For the rowids of an index, that means that adjacent entries lead to the same pages of the
// table.
bool HasClusteredValues(const TreeSpec& tree, const Program& program, uint64_t max_distance,
                        Host& host);

// Returns how many distinct values `program` outputs, given that the tree's `row_count` rows are
// sorted by them. It errs toward too many.
double EstimateDistinctCount(const TreeSpec& tree, const Program& program, double row_count,
                             Host& host);

}  // namespace hashagg
