// Finds the CTEs needed to prepare a core as a standalone query.
#pragma once

#include <vector>

#include "extension/sql/tree.h"

namespace hashagg {

// Returns the CTEs of enclosing selects that resolved `core` uses, directly or transitively, in
// source order. Throws FallbackError if merging them into one WITH clause would change a binding.
std::vector<const Cte*> CollectVisibleCtes(const SelectCore& core);

}  // namespace hashagg
