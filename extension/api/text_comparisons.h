// A computed column of a view has no affinity, so a comparison with a TEXT column converts its
// numbers to text. A virtual table can declare nothing weaker than BLOB affinity, which converts
// nothing, so the same comparison would silently fail to match.
#pragma once

#include <string>
#include <vector>

#include "extension/runtime/connection_state.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

// Returns the indexes of the columns of temp.`table_name` that have no affinity in `types`, and
// that the statement `sql` compares with an expression of TEXT affinity. Finds none if `sql` cannot
// be parsed. Throws only fatal errors.
std::vector<int> FindColumnsComparedWithText(ConnectionState& state, const std::string& table_name,
                                             const std::vector<ExprType>& types,
                                             std::string_view sql);

}  // namespace hashagg
