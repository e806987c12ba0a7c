// Syntax tree traversals, valid before or after Resolve(). None follows a binding, and none enters
// a CTE that Resolve() marked unused.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "extension/sql/tree.h"

namespace hashagg {

// Visits the operands, ORDER BY, FILTER and window of `expr` in source order, but not its `select`.
void ForEachOperand(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);
void ForEachOperand(const Window& window, absl::FunctionRef<void(const Expr&)> visit);

// Visits each expression in pre-order, including subqueries and TableRef::equated. If `visit`
// returns false, the descendants of that expression are skipped.
void Walk(const Expr& expr, absl::FunctionRef<bool(const Expr&)> visit);
void Walk(const TableRef& source, absl::FunctionRef<bool(const Expr&)> visit);
void Walk(const SelectCore& core, absl::FunctionRef<bool(const Expr&)> visit);
void Walk(const Select& select, absl::FunctionRef<bool(const Expr&)> visit);

// Returns whether `predicate` is true for `expr` or any descendant that Walk() visits.
bool ContainsExpr(const Expr& expr, absl::FunctionRef<bool(const Expr&)> predicate);

// Visits each select in post-order. CTE bodies come first, and `select` last.
void ForEachSelect(const Select& select, absl::FunctionRef<void(const Select&)> visit);
void ForEachSelect(const SelectCore& core, absl::FunctionRef<void(const Select&)> visit);
void ForEachSelect(const Expr& expr, absl::FunctionRef<void(const Select&)> visit);

// Visits the items of the FROM clause, each kJoin before its own items. Does not enter subqueries.
void ForEachSource(const SelectCore& core, absl::FunctionRef<void(const TableRef&)> visit);

// Returns the AND-connected terms of `expr`, from left to right, or none if `expr` is null.
std::vector<const Expr*> SplitConjuncts(const Expr* expr);

const Expr& SkipCollate(const Expr& expr);

// Returns the aliased result expression if `expr` has a kAlias binding, and otherwise `expr`.
const Expr& SkipAlias(const Expr& expr);

}  // namespace hashagg
