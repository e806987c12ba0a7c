#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

#include "core/storage/tree_spec.h"
#include "extension/planner/operator_tree.h"
#include "extension/sqlite/catalog.h"

namespace hashagg {

// Returns the value of a bound under the comparison's affinity, if it is known. It must outlive the
// scan.
using BoundEvaluator = absl::FunctionRef<std::optional<Value>(const ColumnComparison&)>;

// Limits `tree` to the pages in the key range of `scan`. `index` is the layout of the b-tree, or
// null for rowid order. Returns false if no row can be in the range.
bool ApplyKeyRange(const PageScan& scan, const IndexLayout* index, BoundEvaluator evaluate,
                   TreeSpec& tree);

}  // namespace hashagg
