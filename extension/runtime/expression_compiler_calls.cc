// The part of ExpressionCompiler that compiles function calls, in the engine or for the host.
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "core/common/fallback.h"
#include "extension/planner/context.h"
#include "extension/runtime/expression_compiler.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

constexpr std::string_view kArgument(&kArgumentMarker, 1);

// The arguments of the function behind a call or an operator.
std::vector<const Expr*> GetArguments(const Expr& call) {
  std::vector<const Expr*> arguments;
  arguments.reserve(call.operands.size());
  for (const ExprPtr& operand : call.operands) arguments.push_back(operand.get());
  if (call.kind == Expr::kMatch) std::swap(arguments[0], arguments[1]);
  return arguments;
}

bool IsTimeZoneModifier(const std::optional<Value>& argument) {
  if (!argument || argument->type != kText) return false;
  const std::string text = absl::AsciiStrToLower(std::string(argument->bytes()));
  return text == "localtime" || text == "utc";
}

[[noreturn]] void ThrowSubtypeFallback(const std::string& source) {
  ThrowFallback(FallbackCode::kJsonSubtype, "A function may read the subtype of ", source, ".");
}

}  // namespace

// An expression whose inner calls pass subtypes to each other, and so run in one statement.
struct ExpressionCompiler::HostExpression {
  std::string text;
  std::vector<Node> arguments;
  std::vector<Node> subtype_tests;  // If none of these is true, no inner call gives a subtype.
};

Program::Node ExpressionCompiler::CompileCall(const std::string& name, Operands operands) {
  const bool is_builtin = IsBuiltin(name, operands.size());
  if (is_builtin && (name == "iif" || name == "if")) return CompileCase(operands, false);
  if (is_builtin && (name == "likely" || name == "unlikely" || name == "likelihood"))
    return operands[0].node;
  std::vector<Node> arguments;
  std::string collation;  // That of the first argument that has one.
  for (const Operand& operand : operands) {
    arguments.push_back(operand.node);
    if (collation.empty()) collation = operand.type.collation;
  }

  const FunctionProperties properties = GetFunctionProperties(name);
  const CallSite site = program_.DescribeCall(name, arguments, host_);
  const bool lacks_time_zone = is_builtin && properties.has(kReadsTimeZone) &&
                               std::ranges::any_of(site.arguments, IsTimeZoneModifier) &&
                               !IsBuiltin("strftime", 4);
  if (is_builtin && !lacks_time_zone) {
    const bool is_case_sensitive = name == "like" && scope_.IsLikeCaseSensitive();
    if (const std::optional<Node> node =
            program_.TryCall(is_case_sensitive ? std::string(kCaseSensitiveLike) : name, arguments,
                             properties.has(kUsesCollation) ? scope_.RequireCollation(collation)
                                                            : Collation::kBinary,
                             host_))
      return *node;
  }

  RequireHostCall(name);
  std::string text = QuoteName(name) + "(";
  for (size_t i = 0; i < arguments.size(); ++i) text.append(i > 0 ? ", " : "").append(kArgument);
  return program_.CallHost(text + ")", std::move(arguments),
                           !is_builtin || properties.can_fail(site));
}

bool ExpressionCompiler::IsBuiltin(const std::string& name, size_t argument_count) {
  return scope_.ResolveFunction(name, static_cast<int>(argument_count)) == Scope::kBuiltinFunction;
}

void ExpressionCompiler::RequireHostCall(const std::string& name) const {
  if (!scope_.AllowsHostCalls() ||
      GetFunctionProperties(name).has(kUsesCollation | kNeedsOriginalStatement)) {
    ThrowFallback(FallbackCode::kUnsupportedExpression, "The direct scan cannot evaluate ", name,
                  "() with these arguments.");
  }
}

bool ExpressionCompiler::ReadsArgumentSubtype(const Expr& expr) {
  return GetFunctionCall(expr) &&
         (!IsBuiltin(expr.name, expr.operands.size()) ||
          GetFunctionProperties(expr.name).has(kReadsSubtypes)) &&
         std::ranges::any_of(expr.operands, [&](const ExprPtr& operand) {
           return scope_.MayHaveSubtype(*operand);
         });
}

Program::Node ExpressionCompiler::CompileSubtypeReader(const Expr& call) {
  HostExpression expression;
  const std::optional<std::vector<Operand>> plain_arguments = AppendCall(call, expression);
  const Node with_subtypes =
      program_.CallHost(expression.text, std::move(expression.arguments), /*can_fail=*/true);
  if (!plain_arguments) return with_subtypes;
  // Most extracted values are scalars, which repeat more often than their documents do.
  return Call("case", {Fold(kOrElse, std::move(expression.subtype_tests)), with_subtypes,
                       CompileCall(call.name, *plain_arguments)});
}

// Returns the arguments as the engine computes them, if `subtype_tests` covers all of them.
std::optional<std::vector<Operand>> ExpressionCompiler::AppendCall(const Expr& call,
                                                                   HostExpression& expression) {
  RequireHostCall(call.name);
  const bool takes_subtypes = !IsBuiltin(call.name, call.operands.size()) ||
                              GetFunctionProperties(call.name).has(kReadsSubtypes | kPassesSubtype);
  std::optional<std::vector<Operand>> values(std::in_place);
  expression.text += QuoteName(call.name) + "(";
  const char* separator = "";
  for (const Expr* argument : GetArguments(call)) {
    expression.text += std::exchange(separator, ", ");
    const std::optional<Node> value = takes_subtypes
                                          ? AppendValueWithSubtype(*argument, expression)
                                          : AppendArgument(Compile(*argument).node, expression);
    if (!value) values.reset();
    if (values) values->push_back({*value});
  }
  expression.text += ")";
  return values;
}

Program::Node ExpressionCompiler::AppendArgument(Node node, HostExpression& expression) {
  expression.text += kArgument;
  expression.arguments.push_back(node);
  return node;
}

// Returns the value as the engine computes it, if `subtype_tests` covers it.
std::optional<Program::Node> ExpressionCompiler::AppendValueWithSubtype(
    const Expr& value, HostExpression& expression) {
  const DepthLimiter::Level level(depth_);
  const Expr& expr = SkipAlias(value);
  if (!scope_.MayHaveSubtype(expr)) return AppendArgument(Compile(expr).node, expression);
  const bool is_hint = expr.kind == Expr::kCall && expr.name == "likelihood" &&
                       IsBuiltin(expr.name, expr.operands.size());
  if (is_hint || expr.kind == Expr::kCollate || expr.kind == Expr::kUnary)
    return AppendValueWithSubtype(*expr.operands[0], expression);
  if (expr.kind == Expr::kCast) {
    expression.text += "CAST(";
    AppendValueWithSubtype(*expr.operands[0], expression);
    absl::StrAppend(&expression.text, " AS ", GetTypeName(GetUntypedResult(expr).affinity), ")");
    return std::nullopt;
  }
  if (expr.kind == Expr::kCase) {
    AppendCase(expr, expression);
    return std::nullopt;
  }
  if (!GetFunctionCall(expr))
    ThrowSubtypeFallback(expr.select != nullptr ? "a subquery" : "the column " + expr.name);

  const std::optional<std::vector<Operand>> arguments = AppendCall(expr, expression);
  const bool extracts = (expr.name == "json_extract" || expr.name == "->>") &&
                        IsBuiltin(expr.name, expr.operands.size());
  if (!extracts || !arguments) return std::nullopt;
  const Node extracted = CompileCall(expr.name, *arguments);
  expression.subtype_tests.push_back(Call(kMayBeJsonContainer, {extracted}));
  return extracted;
}

void ExpressionCompiler::AppendCase(const Expr& expr, HostExpression& expression) {
  std::span<const ExprPtr> rest = expr.operands;
  const Operand base = expr.has_base ? Compile(*rest[0]) : Operand();
  expression.text += "CASE";
  for (rest = rest.subspan(expr.has_base ? 1 : 0); rest.size() >= 2; rest = rest.subspan(2)) {
    expression.text += " WHEN ";
    AppendArgument(
        expr.has_base ? Compare("=", base, Compile(*rest[0])) : CompileCondition(*rest[0]),
        expression);
    expression.text += " THEN ";
    AppendValueWithSubtype(*rest[1], expression);
  }
  if (!rest.empty()) {
    expression.text += " ELSE ";
    AppendValueWithSubtype(*rest[0], expression);
  }
  expression.text += " END";
}

}  // namespace hashagg
