// When columns identify one row of their table. All tests rest on the catalog's indexes.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "extension/planner/access_plan.h"
#include "extension/planner/context.h"

namespace hashagg {

// Given a column of a unique key, or Binding::kRowid, its collation in that key, and whether
// several rows may have NULL in it.
using KeyColumnTest = absl::FunctionRef<bool(int column, Collation collation, bool may_be_null)>;

// Whether `test` accepts every column of some unique key of `table`.
bool CoversUniqueKey(const Relation& table, Context& context, KeyColumnTest test);

// Whether `column`, of an ordinary table, is its rowid or its whole primary key.
bool IsPrimaryKey(const Expr& column, Context& context);

// Returns the layout of the b-tree `index`, or of the table's own if that is empty. Null for a
// table's own b-tree that is in rowid order.
const IndexLayout* FindBtreeIndex(const Relation& table, const std::string& index,
                                  Context& context);
inline const IndexLayout* FindLoopIndex(const AccessPath& loop, const Relation& table,
                                        Context& context) {
  return FindBtreeIndex(table, loop.index, context);
}

// Returns the column of `field`, with Binding::kRowid for the rowid's alias too.
int GetFieldColumn(const IndexField& field, const Relation& table, Context& context);

// Whether `loop` finds at most one row of `table` for each value that it searches for.
bool IsUniqueSearch(const AccessPath& loop, const Relation& table, Context& context);

// Returns the ordinary tables that `loop` may read, of those that `core` reads directly or through
// subqueries in FROM. There are several only if they have the same name or alias.
std::vector<const Relation*> FindLoopTables(const AccessPath& loop, const SelectCore& core,
                                            Context& context);

}  // namespace hashagg
