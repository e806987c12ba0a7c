// SQLite's rules for the affinity and the collation of an expression.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "core/common/host.h"
#include "extension/sql/tree.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

// The type of `expr`. `leaf` gives that of a column or a scalar subquery, and is asked only if it
// matters. Every column but the rowid has a collation, which is BINARY unless it names another.
ExprType GetType(const Expr& expr, const HostTraits& host,
                 absl::FunctionRef<ExprType(const Expr&)> leaf);

// One step of GetType(): the type of an operator or a call, given those of its operands.
ExprType DeriveType(const Expr& expr, std::span<const ExprType> operands, const HostTraits& host);

// What a comparison applies to both of its sides. The affinity is kNone, kText or kNumeric.
ExprType GetComparisonType(const ExprType& left, const ExprType& right);

}  // namespace hashagg
