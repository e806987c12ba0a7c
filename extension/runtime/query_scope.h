#pragma once

#include <functional>
#include <optional>

#include "core/common/memory/arena.h"
#include "extension/planner/context.h"
#include "extension/runtime/expression_compiler.h"
#include "extension/sql/printer.h"

namespace hashagg {

// Compiles the expressions of one query into one program. The host computes their constants.
class QueryScope final : private ExpressionCompiler::Scope {
 public:
  using LeafFunction = std::function<std::optional<Operand>(const Expr&)>;

  // Whether the host evaluates the functions that the engine lacks. For finished groups, the outer
  // query does that at least as fast.
  enum HostCalls { kAllowHostCalls, kNoHostCalls };

  QueryScope(Context& context, const Query& query, Program& program, LeafFunction leaf,
             HostCalls host_calls = kAllowHostCalls);

  ExpressionCompiler& compiler() { return compiler_; }

  // The value of `expr` if it is the same for every row.
  std::optional<Value> EvaluateIfConstant(const Expr& expr) {
    return IsConstant(expr) ? std::optional(Evaluate(expr)) : std::nullopt;
  }

 private:
  std::optional<Operand> Leaf(const Expr& expr) override;
  bool IsConstant(const Expr& expr) override;
  Value Evaluate(const Expr& expr) override;
  FunctionOrigin ResolveFunction(const std::string& name, int argument_count) override;
  bool AllowsHostCalls() const override { return host_calls_ == kAllowHostCalls; }
  bool MayHaveSubtype(const Expr& expr) override;
  bool IsLikeCaseSensitive() override;
  Collation RequireCollation(const std::string& name) override {
    return context_.collations.RequireBuiltin(name);
  }

  Value Evaluate(const std::string& sql);
  void RequirePlainReplace(const Expr& expr);
  std::optional<std::string> PrintName(const Expr& expr) const;

  Context& context_;
  const Printer printer_;
  const LeafFunction leaf_;
  const HostCalls host_calls_;
  ExpressionCompiler compiler_;
  std::optional<bool> is_like_case_sensitive_;
  Arena constants_;
};

}  // namespace hashagg
