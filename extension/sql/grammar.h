// The recursive-descent parser behind Parse(). Its rules for statements are in parser.cc, and those
// for expressions in parse_expression.cc.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/common/hash_map.h"
#include "extension/sql/depth.h"
#include "extension/sql/token_stream.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Operator precedence, lowest first.
enum class Precedence {
  kNone,
  kOr,
  kAnd,
  kNot,
  kEquality,
  kComparison,
  kBitwise,
  kSum,
  kProduct,
  kConcatenation,
  kCollate,
  kUnary,
};

class Parser {
 public:
  explicit Parser(Query& query) : query_(query), tokens_(query.text) {}

  // Fills in the query from its text.
  void ParseStatement();

 private:
  std::unique_ptr<Select> ParseSelect(Select::Role role);
  std::unique_ptr<Select> ParseSelectInParentheses(Select::Role role);
  std::unique_ptr<Select> ParseImpliedSelect();
  void ParseCte(Cte& cte);
  bool AcceptCompoundOperator(Select& select);
  void ParseLimit(Select& select);
  void ParseCore(SelectCore& core);
  void ParseValues(SelectCore& core);
  void ParseResult(ResultColumn& result);
  std::optional<std::string> ParseAlias();
  void ParseGroupBy(SelectCore& core);
  ExprPtr ParseGroupingTerm();
  void ParseNamedWindows(SelectCore& core);
  void ParseSources(std::vector<TableRef>& sources);
  bool AcceptJoinOperator(TableRef::Join& join, bool& natural);
  void ParseSource(std::vector<TableRef>& sources);
  void ParseTable(TableRef& source);
  void ParseIndexHint(TableRef& source);

  // Parses operators while their precedence is higher than `min_precedence`.
  ExprPtr ParseExpr(Precedence min_precedence = Precedence::kNone);
  void ParseExprList(std::vector<ExprPtr>& list);
  void ParseOrderBy(std::vector<OrderTerm>& terms);
  void ParseOperator(Expr& expr, Precedence precedence);
  void ParsePredicate(Expr& expr);
  void ParseIs(Expr& expr);
  void ParseIn(Expr& expr);
  ExprPtr ParseOperand();
  ExprPtr ParseParentheses();
  void ParseTerm(Expr& expr);
  void ParseParameter(Expr& expr);
  void ParseName(Expr& expr);
  void ParseCase(Expr& expr);
  void ParseCast(Expr& expr);
  void ParseCall(Expr& expr);
  void ParseWindow(Window& window);
  void ParseFrame(Window& window);
  void ParseFrameBound(Window& window);

  Query& query_;
  TokenStream tokens_;
  DepthLimiter depth_{kMaxDepth};
  const Select* current_select_ = nullptr;
  HashMap<std::string_view, int> named_parameters_;
};

}  // namespace hashagg
