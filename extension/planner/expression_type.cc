#include "extension/planner/expression_type.h"

#include <vector>

#include "extension/planner/expression_facts.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// Whether the collation of the first operand, even a column's, is also that of `expr`.
bool PassesCollation(const Expr& expr) {
  return expr.kind == Expr::kCast || expr.kind == Expr::kRow ||
         (expr.kind == Expr::kUnary && expr.name == "+");
}

// SQLite marks the operators above a COLLATE while it parses, before it replaces aliases.
bool HasCollateBeneath(const Expr& expr, std::span<const ExprType> operands,
                       const HostTraits& host) {
  if (expr.kind == Expr::kBetween && !host.between_bound_propagates_collation)
    operands = operands.first(1);
  if (expr.kind == Expr::kIn && operands.size() == 1 && expr.select == nullptr) return false;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].explicit_collation && !IsAlias(*expr.operands[i])) return true;
  }
  return false;
}

std::string FindFirstExplicitCollation(const Expr& expr, std::span<const ExprType> operands) {
  // LIKE is a call whose first argument is the pattern.
  if (expr.kind == Expr::kMatch && operands[1].explicit_collation) return operands[1].collation;
  for (const ExprType& operand : operands) {
    if (operand.explicit_collation) return operand.collation;
  }
  return "";
}

}  // namespace

ExprType DeriveType(const Expr& expr, std::span<const ExprType> operands, const HostTraits& host) {
  if (expr.kind == Expr::kCollate) return {operands[0].affinity, expr.name, true};
  ExprType type;
  if (expr.kind == Expr::kCast)
    type.affinity = expr.name.empty() ? Affinity::kNumeric : GetDeclaredAffinity(expr.name);
  if (expr.kind == Expr::kRow) type.affinity = operands[0].affinity;
  type.explicit_collation = HasCollateBeneath(expr, operands, host);
  if (PassesCollation(expr)) {
    type.collation = operands[0].collation;
  } else if (type.explicit_collation) {
    type.collation = FindFirstExplicitCollation(expr, operands);
  }
  return type;
}

ExprType GetType(const Expr& expr, const HostTraits& host,
                 absl::FunctionRef<ExprType(const Expr&)> leaf) {
  if (IsAlias(expr)) return GetType(SkipAlias(expr), host, leaf);
  if (expr.kind == Expr::kSubquery) return {.affinity = leaf(expr).affinity};
  if (expr.kind == Expr::kName) {
    const bool literal =
        expr.binding.kind == Binding::kString || expr.binding.kind == Binding::kBoolean;
    return literal ? ExprType() : leaf(expr);
  }
  const bool leaves_matter = expr.kind == Expr::kCollate || PassesCollation(expr);
  const auto untyped = [](const Expr&) { return ExprType(); };
  std::vector<ExprType> operands;
  operands.reserve(expr.operands.size());
  for (const ExprPtr& operand : expr.operands) {
    operands.push_back(leaves_matter ? GetType(*operand, host, leaf)
                                     : GetType(*operand, host, untyped));
  }
  return DeriveType(expr, operands, host);
}

ExprType GetComparisonType(const ExprType& left, const ExprType& right) {
  const bool right_wins =
      !left.explicit_collation && (right.explicit_collation || left.collation.empty());
  ExprType type = right_wins ? right : left;
  const auto converts_to_text = [](const ExprType& a, const ExprType& b) {
    return a.affinity == Affinity::kText && b.affinity == Affinity::kNone;
  };
  if (IsNumeric(left.affinity) || IsNumeric(right.affinity)) {
    type.affinity = Affinity::kNumeric;
  } else if (converts_to_text(left, right) || converts_to_text(right, left)) {
    type.affinity = Affinity::kText;
  } else {
    type.affinity = Affinity::kNone;
  }
  return type;
}

}  // namespace hashagg
