// Expands `*`, USING and NATURAL to explicit column references. TableRef::columns must already be
// set for the sources involved.
#pragma once

#include <span>

#include "extension/sql/lookup.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Sets TableRef::equated for `items`, which are the FROM clause of `core` or a join within it.
void EquateColumns(const SelectCore& core, std::span<TableRef> items, Lookup& lookup);

// Replaces each star among the results by a bound kName for each of its columns.
void ExpandStars(SelectCore& core, Lookup& lookup);

}  // namespace hashagg
