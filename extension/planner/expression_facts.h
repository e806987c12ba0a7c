// Questions that the planner asks about resolved expressions.
#pragma once

#include <absl/functional/function_ref.h>

#include "extension/planner/context.h"
#include "extension/sql/tree.h"

namespace hashagg {

inline bool IsColumn(const Expr& expr) {
  return expr.kind == Expr::kName && expr.binding.kind == Binding::kColumn;
}

inline bool IsAlias(const Expr& expr) {
  return expr.kind == Expr::kName && expr.binding.kind == Binding::kAlias;
}

// Whether `test` holds anywhere in `expr`, in its subqueries, or behind its aliases. What lies
// beneath a node that `skip` accepts is not looked at.
bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> test);
bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> test,
              absl::FunctionRef<bool(const Expr&)> skip);

// Whether a FROM item is an ordinary table.
bool IsTable(const TableRef& source, Context& context);

// The one core behind a FROM item that is a subquery or a CTE. Null for a table or a compound.
const SelectCore* FindInnerCore(const TableRef& source);

// The result that a column of such a core stands for, or null for any other column.
const Expr* FindDefinition(const Expr& column);

// The column of a table or a compound that `expr` is, behind aliases and subqueries, or null.
const Expr* FindTableColumn(const Expr& expr);

// The stored column that `expr` is, behind any aliases and subqueries. Null if it is computed, or
// comes from a virtual table.
const Expr* FindStoredColumn(const Expr& expr, Context& context);

// Whether `expr` is a column of a compound, whose values need not have its affinity; or of a view
// that could not be written out, and so may hide one.
bool MayDefyAffinity(const Expr& expr, Context& context);

// Whether this node calls a function that may give another result when called again.
bool IsVolatileCall(const Expr& expr, Context& context);

// Whether this node could give another value for the same operands in another row.
bool VariesByRow(const Expr& expr, Context& context);

// Whether SQLite could raise an error in `expr`, outside its aggregates. It errs toward yes.
bool MayFail(const Expr& expr, Context& context);

// Whether this node calls a function that may look at the subtypes of its arguments.
bool ReadsSubtypes(const Expr& expr, Context& context);

// Whether the value of `expr` may have a subtype, such as that of JSON. It errs toward yes.
bool MayHaveSubtype(const Expr& expr, Context& context);

}  // namespace hashagg
