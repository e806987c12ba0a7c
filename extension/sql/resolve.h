// Binds every name in a query by SQLite's name resolution rules.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "extension/sql/canonical.h"
#include "extension/sql/lookup.h"
#include "extension/sql/names.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Sets the fields that tree.h marks as set by Resolve(), or throws FallbackError if a name cannot
// be bound with certainty. `get_columns` is called for each kTable source that is not a CTE.
//
// - A name in a join in parentheses binds to the table or subquery within.
// - Each column of a star becomes a result with the span of the star, and a kName with none.
// - A term of GROUP BY or ORDER BY that is an ordinal, or in ORDER BY a plain alias, is replaced by
//   a kName with the same span and a kAlias binding. Any COLLATE around it stays. In a compound,
//   that happens to every term of ORDER BY, and the binding is to the first core.
void Resolve(Query& query,
             absl::FunctionRef<std::vector<SourceColumn>(const TableRef&)> get_columns,
             RowidPredicate has_rowid = AssumeRowid);

// Whether `core` refers to a column or an alias of an enclosing query. That includes the CTEs that
// it uses and, if it is the only core of its select, the ORDER BY and LIMIT.
inline bool IsCorrelated(const SelectCore& core) { return core.correlated; }

}  // namespace hashagg
