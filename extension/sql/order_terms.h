// Binds GROUP BY and ORDER BY terms that refer to a result column. Each becomes a kName with a
// kAlias binding, and keeps its COLLATE operator, if any.
#pragma once

#include "extension/sql/lookup.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Each returns whether it replaced `term`.
bool BindOrdinal(Expr& term, const SelectCore& core);
bool BindOrdinalOrAlias(Expr& term, const SelectCore& core, Lookup& lookup);

// Binds every ORDER BY term to a result column of the first core. The cores must be resolved.
void BindCompoundOrderBy(Select& select, Lookup& lookup);

}  // namespace hashagg
