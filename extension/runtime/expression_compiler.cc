#include "extension/runtime/expression_compiler.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "core/common/fallback.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/expression_type.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

[[noreturn]] void ThrowUnsupportedExpression(const std::string& what) {
  ThrowFallback(FallbackCode::kUnsupportedExpression,
                "The direct scan cannot evaluate " + what + ".");
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return absl::c_linear_search(names, name);
}

void RequireScalar(const Expr& expr) {
  if (expr.select != nullptr) ThrowUnsupportedExpression("a subquery");
  if (expr.kind == Expr::kRow) ThrowUnsupportedExpression("a row value");
  if (expr.over != nullptr || expr.filter != nullptr || expr.distinct || !expr.order_by.empty()) {
    ThrowUnsupportedExpression(expr.name + "() as an aggregate or window function");
  }
}

// The affinity of a scalar subquery is that of its result.
ExprType GetSubqueryType(const Expr& expr, const HostTraits& host) {
  const Select* select = expr.select.get();
  if (select == nullptr || select->cores.size() > 1 || !select->cores[0]->more_values.empty()) {
    ThrowUnsupportedExpression("a subquery that returns a column");
  }
  return GetType(*select->cores[0]->results[0].expr, host,
                 [&](const Expr& leaf) { return GetSubqueryType(leaf, host); });
}

std::string GetCastFunctionName(Affinity affinity) {
  return "cast " + absl::AsciiStrToLower(GetTypeName(affinity));
}

}  // namespace

Operand ExpressionCompiler::Compile(const Expr& expr) {
  return CompileValue(expr, /*is_condition=*/false);
}

Operand ExpressionCompiler::CompileValue(const Expr& expr, bool is_condition) {
  const DepthLimiter::Level level(depth_);
  if (const Expr& target = SkipAlias(expr); &target != &expr) return Compile(target);
  if ((expr.operands.empty() || !HasVaryingLeaf(expr)) && scope_.IsConstant(expr)) {
    return CompileConstant(expr);
  }
  if (std::optional<Operand> leaf = scope_.Leaf(expr)) {
    leaf->has_subquery |= expr.select != nullptr;
    return std::move(*leaf);
  }
  RequireScalar(expr);
  Operand result{};
  if (ReadsArgumentSubtype(expr)) {
    result = {CompileSubtypeReader(expr), GetUntypedResult(expr),
              Contains(expr, [](const Expr& part) { return part.select != nullptr; })};
  } else {
    std::vector<Operand> operands;
    std::vector<ExprType> types;
    types.reserve(expr.operands.size());
    for (const ExprPtr& operand : expr.operands) {
      operands.push_back(IsConditionOperand(expr, operands.size()) ? CompileTest(*operand, true)
                                                                   : Compile(*operand));
      types.push_back(operands.back().type);
      result.has_subquery |= operands.back().has_subquery;
    }
    result.type = DeriveType(expr, types, host_);
    result.node = expr.kind == Expr::kBetween
                      ? CompileBetween(operands, is_condition && !expr.negated ? kAndThen : "and")
                      : CompileOperator(expr, operands, result.type);
  }
  if (expr.negated) result.node = Not(result.node);
  return result;
}

Program::Node ExpressionCompiler::CompileCondition(const Expr& expr) {
  return CompileTest(expr, true).node;
}

// The result is true where `expr` has the truth value `outcome`. SQLite compiles a condition to
// jumps, which skip the same operands.
Operand ExpressionCompiler::CompileTest(const Expr& expr, bool outcome) {
  std::optional<bool> needs_all;
  std::vector<Operand> tests;
  Operand result{.type = AppendTests(expr, outcome, needs_all, tests)};
  std::vector<Node> nodes;
  // Some versions evaluate an operand with a subquery last, so the ones after it are never skipped.
  bool may_skip = true;
  for (const Operand& test : tests) {
    may_skip = may_skip && !(result.has_subquery && program_.CanFail(test.node));
    result.has_subquery |= test.has_subquery;
    nodes.push_back(test.node);
  }
  result.node = needs_all.value_or(true) ? Fold(may_skip ? kAndThen : "and", std::move(nodes))
                                         : Fold(may_skip ? kOrElse : "or", std::move(nodes));
  return result;
}

// Flattens NOT, AND and OR into `tests`, of which all or any must be true according to `needs_all`.
// The outermost AND or OR sets that. Returns the type of `expr`.
ExprType ExpressionCompiler::AppendTests(const Expr& expr, bool outcome,
                                         std::optional<bool>& needs_all,
                                         std::vector<Operand>& tests) {
  const Expr& target = SkipAlias(expr);
  const bool is_not = target.kind == Expr::kUnary && target.name == "not";
  const bool is_connective = target.kind == Expr::kBinary && IsOneOf(target.name, {"and", "or"});
  if ((!is_not && !is_connective) || !HasVaryingLeaf(target) || scope_.Leaf(target)) {
    Operand& test = tests.emplace_back(CompileValue(target, /*is_condition=*/outcome));
    test.node = outcome ? Condition(test.node) : Not(test.node);
    return test.type;
  }
  if (is_connective) {
    const bool needs_both = (target.name == "and") == outcome;
    if (needs_all == !needs_both) return tests.emplace_back(CompileTest(target, outcome)).type;
    needs_all = needs_both;
  }
  const DepthLimiter::Level level(depth_);
  std::vector<ExprType> types;
  types.reserve(target.operands.size());
  for (const ExprPtr& operand : target.operands)
    types.push_back(AppendTests(*operand, outcome != is_not, needs_all, tests));
  return DeriveType(target, types, host_);
}

bool ExpressionCompiler::IsConditionOperand(const Expr& expr, size_t index) {
  if (index % 2 == 1 || index + 1 == expr.operands.size()) return false;
  if (expr.kind == Expr::kCase) return !expr.has_base;
  return expr.kind == Expr::kCall && IsOneOf(expr.name, {"iif", "if"}) &&
         IsBuiltin(expr.name, expr.operands.size());
}

// The type of `expr`, disregarding the types of its columns.
ExprType ExpressionCompiler::GetUntypedResult(const Expr& expr) const {
  return GetType(expr, host_, [](const Expr&) { return ExprType(); });
}

// Spares the scope a walk of the whole subtree at every level.
bool ExpressionCompiler::HasVaryingLeaf(const Expr& expr) {
  if (expr.operands.empty()) return !scope_.IsConstant(SkipAlias(expr));
  const auto found = has_varying_leaf_.find(&expr);
  if (found != has_varying_leaf_.end()) return found->second;
  const bool varies = absl::c_any_of(
      expr.operands, [&](const ExprPtr& operand) { return HasVaryingLeaf(*operand); });
  return has_varying_leaf_[&expr] = varies;
}

Operand ExpressionCompiler::CompileConstant(const Expr& expr) {
  if (expr.kind == Expr::kRow) ThrowUnsupportedExpression("a row value");
  ExprType type = GetType(expr, host_, [&](const Expr& leaf) {
    if (leaf.kind == Expr::kSubquery) return GetSubqueryType(leaf, host_);
    const std::optional<Operand> column = scope_.Leaf(leaf);
    if (!column) ThrowUnsupportedExpression("the name " + leaf.name);
    return column->type;
  });
  return {program_.Constant(scope_.Evaluate(expr)), std::move(type)};
}

Program::Node ExpressionCompiler::CompileOperator(const Expr& expr, Operands operands,
                                                  const ExprType& type) {
  switch (expr.kind) {
    case Expr::kUnary:
      return CompileUnary(expr.name, operands[0].node);
    case Expr::kBinary:
      return CompileBinary(expr, operands[0], operands[1]);
    case Expr::kMatch: {
      std::vector<Operand> arguments(operands.begin(), operands.end());
      std::swap(arguments[0], arguments[1]);
      return CompileCall(expr.name, arguments);
    }
    case Expr::kIn:
      return CompileIn(expr, operands);
    case Expr::kCase:
      return CompileCase(operands, expr.has_base);
    case Expr::kCast:
      return Call(GetCastFunctionName(type.affinity), {operands[0].node});
    case Expr::kCollate:
      return operands[0].node;
    case Expr::kCall:
      return CompileCall(expr.name, operands);
    default:
      ThrowUnsupportedExpression(expr.name.empty() ? "one of the expressions" : expr.name);
  }
}

Program::Node ExpressionCompiler::CompileUnary(const std::string& name, Node operand) {
  if (name == "+") return operand;
  if (name == "-") return Call(name, {program_.Constant(Value::Integer(0)), operand});
  return name == "not" ? Not(operand) : Call(name, {operand});
}

Program::Node ExpressionCompiler::CompileBinary(const Expr& expr, const Operand& left,
                                                const Operand& right) {
  const std::string& name = expr.name;
  if (IsOneOf(name, {"and", "or"}))
    return Call(name, {Condition(left.node), Condition(right.node)});
  if (IsOneOf(name, {"=", "!=", "<", "<=", ">", ">="})) return Compare(name, left, right);
  if (IsOneOf(name, {"is", "is not"})) return CompileIs(expr, left, right);
  if (name.starts_with("->")) return CompileCall(name, std::array{left, right});
  return Call(name, {left.node, right.node});
}

Program::Node ExpressionCompiler::CompileIs(const Expr& expr, const Operand& left,
                                            const Operand& right) {
  const bool negated = expr.name == "is not";
  const std::optional<Value> constant = program_.GetConstantValue(right.node);
  if (constant && constant->type == kNull) return Call(negated ? "notnull" : "isnull", {left.node});

  const Expr& target = SkipAlias(SkipCollate(*expr.operands[1]));
  // SQLite may have turned an empty list into the word TRUE or FALSE.
  if (target.kind == Expr::kIn && target.operands.size() == 1)
    ThrowUnsupportedExpression("IS before an empty IN list");
  if (target.kind != Expr::kName || target.binding.kind != Binding::kBoolean) {
    return Compare(expr.name, left, right);
  }
  const Node is_false = Not(left.node);
  return Call(expr.name, {is_false, program_.Constant(Value::Integer(target.binding.index == 0))});
}

Program::Node ExpressionCompiler::CompileBetween(Operands operands, std::string_view conjunction) {
  const Comparands low = Coerce(operands[0], operands[1]);
  const Comparands high = Coerce(operands[0], operands[2]);
  const auto known = [&](Node bound) {
    return program_.GetConstantValue(bound).value_or(Value::Null()).type != kNull;
  };
  if (low.left == high.left && low.collation == high.collation && known(low.right) &&
      known(high.right)) {
    return Call("between", {low.left, low.right, high.right}, low.collation);
  }
  return Call(conjunction, {Call(">=", {low.left, low.right}, low.collation),
                            Call("<=", {high.left, high.right}, high.collation)});
}

// Only the left side has a say in the affinity and the collation.
Program::Node ExpressionCompiler::CompileIn(const Expr& expr, Operands operands) {
  // Some versions read a list of one as an equality, or as a subquery.
  if (operands.size() == 2 && (operands[1].type.explicit_collation || expr.operands[1]->select)) {
    ThrowUnsupportedExpression("IN with one item that is a subquery or has COLLATE");
  }
  std::vector<Operand> items;
  for (const Operand& item : operands.subspan(1)) items.push_back({item.node, {}});
  return In(operands[0], items);
}

Program::Node ExpressionCompiler::In(const Operand& sought, Operands items) {
  if (items.empty()) return program_.Constant(Value::Integer(0));
  Comparands sides{};
  std::vector<Node> constants;
  std::vector<Node> tests;
  const auto flush_constants = [&] {
    if (constants.empty()) return;
    constants.insert(constants.begin(), sides.left);
    tests.push_back(Call("in", std::exchange(constants, {}), sides.collation));
  };
  for (const Operand& item : items) {
    sides = Coerce(sought, item);
    if (program_.GetConstantValue(sides.right)) {
      constants.push_back(sides.right);
      continue;
    }
    // SQLite stops at the first item that matches.
    if (program_.CanFail(sides.right)) flush_constants();
    tests.push_back(Call("=", {sides.left, sides.right}, sides.collation));
  }
  flush_constants();
  return Fold(kOrElse, std::move(tests));
}

Program::Node ExpressionCompiler::Fold(std::string_view name, std::vector<Node> conditions) {
  return conditions.size() == 1 ? conditions[0] : Call(name, std::move(conditions));
}

Program::Node ExpressionCompiler::CompileCase(Operands operands, bool has_base) {
  std::vector<Node> arguments;
  Operands rest = operands.subspan(has_base ? 1 : 0);
  for (; rest.size() >= 2; rest = rest.subspan(2)) {
    arguments.push_back(has_base ? Compare("=", operands[0], rest[0]) : Condition(rest[0].node));
    arguments.push_back(rest[1].node);
  }
  arguments.push_back(rest.empty() ? program_.Constant(Value::Null()) : rest[0].node);
  return Call("case", std::move(arguments));
}

ExpressionCompiler::Comparands ExpressionCompiler::Coerce(const Operand& left,
                                                          const Operand& right) {
  const ExprType type = GetComparisonType(left.type, right.type);
  const auto convert = [&](Node node) {
    if (type.affinity == Affinity::kNone) return node;
    return Call(type.affinity == Affinity::kText ? kTextAffinity : kNumericAffinity, {node});
  };
  return {convert(left.node), convert(right.node), scope_.RequireCollation(type.collation)};
}

Program::Node ExpressionCompiler::And(Node left, Node right) {
  return Call("and", {Condition(left), Condition(right)});
}

Program::Node ExpressionCompiler::Not(Node node) { return Call("not", {Condition(node)}); }

Program::Node ExpressionCompiler::IsNotNull(Node node) { return Call("notnull", {node}); }

Program::Node ExpressionCompiler::When(Node condition, Node value) {
  return Call("case", {Condition(condition), value, program_.Constant(Value::Null())});
}

Operand ExpressionCompiler::ApplyAffinity(const Operand& operand, Affinity affinity) {
  Operand stored = operand;
  stored.type.affinity = affinity;
  if (affinity == Affinity::kText) stored.node = Call(kTextAffinity, {stored.node});
  if (IsNumeric(affinity))
    stored.node = Call("prefer integer", {Call(kNumericAffinity, {stored.node})});
  if (affinity == Affinity::kReal) stored.node = Call("prefer real", {stored.node});
  return stored;
}

Program::Node ExpressionCompiler::Compare(const std::string& name, const Operand& left,
                                          const Operand& right) {
  const Comparands sides = Coerce(left, right);
  return Call(name, {sides.left, sides.right}, sides.collation);
}

Program::Node ExpressionCompiler::Call(std::string_view name, std::vector<Node> arguments,
                                       Collation collation) {
  return program_.Call(std::string(name), std::move(arguments), collation, host_);
}

}  // namespace hashagg
