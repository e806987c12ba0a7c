// From the syntax tree of an expression to the nodes of a Program.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/common/hash_map.h"
#include "core/common/host.h"
#include "core/expressions/program.h"
#include "extension/sql/depth.h"
#include "extension/sql/tree.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

struct Operand {
  Program::Node node;
  ExprType type;
  bool has_subquery = false;
};

// The program and the scope must outlive the compiler. Values carry no subtype, so a caller must
// not hand a result to a function that reads one. Within an expression, the host evaluates such a
// function together with the calls that give its arguments their subtypes.
class ExpressionCompiler {
 public:
  // What the names, constants and functions in an expression mean.
  class Scope {
   public:
    enum FunctionOrigin { kBuiltinFunction, kApplicationFunction };

    virtual ~Scope() = default;

    // What `expr` stands for if it is a leaf: a column, or an aggregate's result. Asked first for
    // every expression that is not constant, and for the type of a column that is. May call
    // Compile() again, such as for a subquery's column. A column's collation is as in GetType().
    virtual std::optional<Operand> Leaf(const Expr& expr) = 0;
    // Whether `expr` has the same value for every row.
    virtual bool IsConstant(const Expr& expr) = 0;
    // That value, computed by the host. Its bytes must last until the next call.
    virtual Value Evaluate(const Expr& expr) = 0;
    // Throws FallbackError unless the function is a deterministic scalar that the authorizer
    // allows. Called for like, glob, regexp, -> and ->> too.
    virtual FunctionOrigin ResolveFunction(const std::string& name, int argument_count) = 0;
    // Whether the host may evaluate the functions that the engine lacks.
    virtual bool AllowsHostCalls() const = 0;
    virtual bool MayHaveSubtype(const Expr& expr) = 0;
    virtual bool IsLikeCaseSensitive() = 0;
    // Throws FallbackError unless this is one of SQLite's own collations. Empty means BINARY.
    virtual Collation RequireCollation(const std::string& name) = 0;
  };

  // The two sides of a comparison after its affinity is applied, and its collation.
  struct Comparands {
    Program::Node left;
    Program::Node right;
    Collation collation;
  };

  ExpressionCompiler(Program& program, Scope& scope, const HostTraits& host)
      : program_(program), scope_(scope), host_(host) {}

  // Follows aliases. Throws FallbackError with a sentence that names what the direct scan lacks.
  Operand Compile(const Expr& expr);
  // For Program::AddFilter: an integer or NULL that is true where `expr` is. It does not tell false
  // from NULL, and skips the operands of AND and OR that SQLite skips in a WHERE clause.
  Program::Node CompileCondition(const Expr& expr);

  Comparands Coerce(const Operand& left, const Operand& right);
  Program::Node And(Program::Node left, Program::Node right);
  Program::Node Not(Program::Node node);
  Program::Node In(const Operand& sought, std::span<const Operand> items);
  Program::Node IsNotNull(Program::Node node);
  // CASE WHEN condition THEN value END
  Program::Node When(Program::Node condition, Program::Node value);
  // As a virtual generated column stores a value. REAL turns integers into reals.
  Operand ApplyAffinity(const Operand& operand, Affinity affinity);

 private:
  using Node = Program::Node;
  using Operands = std::span<const Operand>;

  struct HostExpression;

  // If `is_condition`, only whether the result is true matters.
  Operand CompileValue(const Expr& expr, bool is_condition);
  bool HasVaryingLeaf(const Expr& expr);
  Operand CompileConstant(const Expr& expr);
  ExprType GetUntypedResult(const Expr& expr) const;
  Operand CompileTest(const Expr& expr, bool outcome);
  ExprType AppendTests(const Expr& expr, bool outcome, std::optional<bool>& needs_all,
                       std::vector<Operand>& tests);
  bool IsConditionOperand(const Expr& expr, size_t index);
  Node CompileOperator(const Expr& expr, Operands operands, const ExprType& type);
  Node CompileUnary(const std::string& name, Node operand);
  Node CompileBinary(const Expr& expr, const Operand& left, const Operand& right);
  Node CompileIs(const Expr& expr, const Operand& left, const Operand& right);
  Node CompileBetween(Operands operands, std::string_view conjunction);
  Node CompileIn(const Expr& expr, Operands operands);
  Node CompileCase(Operands operands, bool has_base);

  // These are in expression_compiler_calls.cc.
  Node CompileCall(const std::string& name, Operands operands);
  bool IsBuiltin(const std::string& name, size_t argument_count);
  void RequireHostCall(const std::string& name) const;
  bool ReadsArgumentSubtype(const Expr& expr);
  Node CompileSubtypeReader(const Expr& call);
  std::optional<std::vector<Operand>> AppendCall(const Expr& call, HostExpression& expression);
  static Node AppendArgument(Node node, HostExpression& expression);
  std::optional<Node> AppendValueWithSubtype(const Expr& value, HostExpression& expression);
  void AppendCase(const Expr& expr, HostExpression& expression);

  // A call of `name` on `conditions`, or the only one of them.
  Node Fold(std::string_view name, std::vector<Node> conditions);
  Node Compare(const std::string& name, const Operand& left, const Operand& right);
  Node Condition(Node node) { return Call(kToCondition, {node}); }
  Node Call(std::string_view name, std::vector<Node> arguments,
            Collation collation = Collation::kBinary);

  Program& program_;
  Scope& scope_;
  HostTraits host_;
  HashMap<const Expr*, bool> has_varying_leaf_;
  DepthLimiter depth_{kMaxDepth};  // Aliases and subqueries add their depth to an expression's.
};

}  // namespace hashagg
