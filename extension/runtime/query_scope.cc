#include "extension/runtime/query_scope.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "extension/planner/expression_facts.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {

QueryScope::QueryScope(Context& context, const Query& query, Program& program, LeafFunction leaf,
                       HostCalls host_calls)
    : context_(context),
      printer_(query, {.expr = [this](const Expr& expr) { return PrintName(expr); }}),
      leaf_(std::move(leaf)),
      host_calls_(host_calls),
      compiler_(program, *this, context.traits()) {
  if (AllowsHostCalls()) program.EnableCallCache(context.host, context.GetMemoryBudget());
}

// With nothing to look for, old hosts return a value that is a number and text at once.
void QueryScope::RequirePlainReplace(const Expr& expr) {
  if (expr.kind != Expr::kCall || expr.name != "replace" || expr.operands.size() != 3) return;
  const std::optional<Value> sought = EvaluateIfConstant(*expr.operands[1]);
  if (!sought || (sought->is(kStrings) && (sought->size == 0 || *sought->data() == 0))) {
    ThrowCompatibilityFallback(FallbackCode::kEmptyReplace, printer_.Print(expr));
  }
}

std::optional<Operand> QueryScope::Leaf(const Expr& expr) {
  RequirePlainReplace(expr);
  return leaf_(expr);
}

bool QueryScope::IsConstant(const Expr& expr) {
  RequirePlainReplace(expr);
  return expr.kind != Expr::kRow &&
         !Contains(expr, [&](const Expr& node) { return VariesByRow(node, context_); });
}

Value QueryScope::Evaluate(const Expr& expr) {
  // A long IN list should not cost a statement for each plain literal.
  if (expr.kind == Expr::kLiteral) {
    if (int64_t integer = 0; absl::SimpleAtoi(expr.name, &integer)) return Value::Integer(integer);
    if (expr.name.starts_with('\'')) return constants_.CopyValue(Value::Text(Unquote(expr.name)));
  }
  return Evaluate(printer_.Print(expr));
}

Value QueryScope::Evaluate(const std::string& sql) {
  return RunMetadataQuery("the value of a constant", [&] {
    Statement statement(context_.db(), absl::StrCat("SELECT ", sql));
    statement.Bind(context_.arguments);
    statement.Step();
    return constants_.CopyValue(statement.Column(0));
  });
}

QueryScope::FunctionOrigin QueryScope::ResolveFunction(const std::string& name,
                                                       int argument_count) {
  const FunctionInfo function = context_.functions().Find(name, argument_count);
  // PRAGMA case_sensitive_like registers like() again, without marking it as deterministic.
  if (function.aggregate || !(function.deterministic || (function.builtin && name == "like"))) {
    ThrowFallback(FallbackCode::kApplicationFunction, "The function ", name,
                  "() is not marked as deterministic, so only SQLite can call it.");
  }
  context_.RequireAuthorized(name, argument_count);
  return function.builtin ? kBuiltinFunction : kApplicationFunction;
}

bool QueryScope::MayHaveSubtype(const Expr& expr) {
  return hashagg::MayHaveSubtype(expr, context_);
}

bool QueryScope::IsLikeCaseSensitive() {
  if (!is_like_case_sensitive_) is_like_case_sensitive_ = Evaluate("'a' LIKE 'A'").integer() == 0;
  return *is_like_case_sensitive_;
}

std::optional<std::string> QueryScope::PrintName(const Expr& expr) const {
  if (!IsAlias(expr)) return std::nullopt;
  return absl::StrCat("(", printer_.Print(SkipAlias(expr)), ")");
}

}  // namespace hashagg
