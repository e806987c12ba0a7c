#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <utility>

#include "extension/sql/grammar.h"

namespace hashagg {
namespace {

// Well above SQLite's parameter limit, and small enough that the index cannot overflow.
constexpr int kMaxParameterIndex = 1 << 24;

struct Operator {
  std::string_view token_text;
  Precedence precedence;
};

// Every token that can continue an expression.
constexpr auto kOperators = std::to_array<Operator>({
    {"or", Precedence::kOr},
    {"and", Precedence::kAnd},
    {"=", Precedence::kEquality},
    {"==", Precedence::kEquality},
    {"!=", Precedence::kEquality},
    {"<>", Precedence::kEquality},
    {"is", Precedence::kEquality},
    {"in", Precedence::kEquality},
    {"not", Precedence::kEquality},
    {"between", Precedence::kEquality},
    {"isnull", Precedence::kEquality},
    {"notnull", Precedence::kEquality},
    {"like", Precedence::kEquality},
    {"glob", Precedence::kEquality},
    {"regexp", Precedence::kEquality},
    {"match", Precedence::kEquality},
    {"<", Precedence::kComparison},
    {"<=", Precedence::kComparison},
    {">", Precedence::kComparison},
    {">=", Precedence::kComparison},
    {"&", Precedence::kBitwise},
    {"|", Precedence::kBitwise},
    {"<<", Precedence::kBitwise},
    {">>", Precedence::kBitwise},
    {"+", Precedence::kSum},
    {"-", Precedence::kSum},
    {"*", Precedence::kProduct},
    {"/", Precedence::kProduct},
    {"%", Precedence::kProduct},
    {"||", Precedence::kConcatenation},
    {"->", Precedence::kConcatenation},
    {"->>", Precedence::kConcatenation},
    {"collate", Precedence::kCollate},
});

Precedence GetPrecedence(const Token& token) {
  if (token.text.empty()) return Precedence::kNone;
  const char first = absl::ascii_tolower(token.text[0]);
  for (const Operator& op : kOperators) {
    if (op.token_text[0] == first && token.Is(op.token_text)) return op.precedence;
  }
  return Precedence::kNone;
}

std::string GetOperatorName(const Token& token) {
  if (token.Is("==")) return "=";
  return token.Is("<>") ? "!=" : FoldName(token.text);
}

bool IsLiteral(const Token& token) {
  return token.kind == Token::kNumber || token.kind == Token::kString ||
         token.kind == Token::kBlob || token.Is("null") || token.Is("current_time") ||
         token.Is("current_date") || token.Is("current_timestamp");
}

bool StartsFrame(const Token& token) {
  return token.Is("rows") || token.Is("range") || token.Is("groups");
}

}  // namespace

ExprPtr Parser::ParseExpr(Precedence min_precedence) {
  DepthLimiter::Level level(depth_);
  const size_t begin = tokens_.offset();
  ExprPtr expr = ParseOperand();
  for (;;) {
    expr->span = tokens_.GetSpanFrom(begin);
    const Precedence precedence = GetPrecedence(tokens_.Peek());
    if (precedence <= min_precedence) return expr;
    level.PushDown();
    ExprPtr left = std::exchange(expr, std::make_unique<Expr>());
    expr->operands.reserve(2);
    expr->operands.push_back(std::move(left));
    ParseOperator(*expr, precedence);
  }
}

void Parser::ParseExprList(std::vector<ExprPtr>& list) {
  do {
    list.push_back(ParseExpr());
  } while (tokens_.Accept(","));
}

void Parser::ParseOrderBy(std::vector<OrderTerm>& terms) {
  if (!tokens_.Accept("order")) return;
  tokens_.Expect("by");
  do {
    OrderTerm& term = terms.emplace_back();
    term.expr = ParseExpr();
    term.descending = !tokens_.Accept("asc") && tokens_.Accept("desc");
    if (tokens_.Accept("nulls")) {
      term.nulls_first = tokens_.IsAt("first");
      if (!tokens_.Accept("first")) tokens_.Expect("last");
    }
    term.span = tokens_.GetSpanFrom(term.expr->span.begin);
  } while (tokens_.Accept(","));
}

// `expr` already has its left operand.
void Parser::ParseOperator(Expr& expr, Precedence precedence) {
  if (tokens_.Accept("collate")) {
    expr.kind = Expr::kCollate;
    expr.name = tokens_.TakeName();
  } else if (precedence == Precedence::kEquality && tokens_.Peek().kind != Token::kSymbol) {
    ParsePredicate(expr);
  } else {
    expr.kind = Expr::kBinary;
    expr.name = GetOperatorName(tokens_.Take());
    expr.operands.push_back(ParseExpr(precedence));
  }
}

// Parses the keyword operators that have the precedence of `=`: IS, IN, BETWEEN, LIKE and others.
void Parser::ParsePredicate(Expr& expr) {
  if (tokens_.Accept("is")) return ParseIs(expr);
  const bool negated = tokens_.Accept("not");
  if (negated ? tokens_.IsAt("null") : tokens_.IsAt("isnull") || tokens_.IsAt("notnull")) {
    expr.kind = Expr::kUnary;
    expr.name = tokens_.Take().Is("isnull") ? "isnull" : "notnull";
    return;
  }
  expr.negated = negated;
  if (tokens_.Accept("in")) {
    ParseIn(expr);
  } else if (tokens_.Accept("between")) {
    expr.kind = Expr::kBetween;
    expr.operands.push_back(ParseExpr(Precedence::kAnd));
    tokens_.Expect("and");
    expr.operands.push_back(ParseExpr(Precedence::kEquality));
  } else if (tokens_.IsAt("like") || tokens_.IsAt("glob") || tokens_.IsAt("regexp") ||
             tokens_.IsAt("match")) {
    expr.kind = Expr::kMatch;
    expr.name = GetOperatorName(tokens_.Take());
    expr.operands.push_back(ParseExpr(Precedence::kEquality));
    if (tokens_.Accept("escape")) expr.operands.push_back(ParseExpr(Precedence::kEquality));
  } else {
    tokens_.ThrowSyntaxError();
  }
}

void Parser::ParseIs(Expr& expr) {
  bool negated = tokens_.Accept("not");
  if (tokens_.Accept("distinct")) {
    tokens_.Expect("from");
    negated = !negated;
  }
  expr.kind = Expr::kBinary;
  expr.name = negated ? "is not" : "is";
  expr.operands.push_back(ParseExpr(Precedence::kEquality));
}

void Parser::ParseIn(Expr& expr) {
  expr.kind = Expr::kIn;
  if (!tokens_.IsAt("(")) {
    expr.select = ParseImpliedSelect();
  } else if (StartsQuery(tokens_.Peek(1))) {
    expr.select = ParseSelectInParentheses(Select::kIn);
  } else {
    tokens_.Expect("(");
    if (!tokens_.IsAt(")")) ParseExprList(expr.operands);
    tokens_.Expect(")");
    // Most versions of SQLite read every row of the subquery in `x IN ((SELECT ...))`.
    if (expr.operands.size() == 2 && expr.operands[1]->kind == Expr::kSubquery) {
      expr.operands[1]->select->role = Select::kIn;
    }
  }
}

ExprPtr Parser::ParseOperand() {
  if (tokens_.IsAt("(") && !StartsQuery(tokens_.Peek(1))) return ParseParentheses();
  auto expr = std::make_unique<Expr>();
  if (tokens_.IsAt("not") || tokens_.IsAt("-") || tokens_.IsAt("+") || tokens_.IsAt("~")) {
    const Precedence precedence = tokens_.IsAt("not") ? Precedence::kNot : Precedence::kUnary;
    expr->kind = Expr::kUnary;
    expr->name = GetOperatorName(tokens_.Take());
    expr->operands.push_back(ParseExpr(precedence));
  } else {
    ParseTerm(*expr);
  }
  return expr;
}

ExprPtr Parser::ParseParentheses() {
  tokens_.Expect("(");
  ExprPtr expr = ParseExpr();
  if (tokens_.Accept(",")) {
    ExprPtr first = std::exchange(expr, std::make_unique<Expr>());
    expr->kind = Expr::kRow;
    expr->operands.push_back(std::move(first));
    ParseExprList(expr->operands);
  }
  tokens_.Expect(")");
  return expr;
}

void Parser::ParseTerm(Expr& expr) {
  const Token& token = tokens_.Peek();
  if (IsLiteral(token) && !tokens_.Peek(1).Is(".")) {
    expr.kind = Expr::kLiteral;
    expr.name = tokens_.Take().text;
  } else if (token.kind == Token::kParameter) {
    ParseParameter(expr);
  } else if (token.Is("(")) {
    expr.kind = Expr::kSubquery;
    expr.select = ParseSelectInParentheses(Select::kScalar);
  } else if (tokens_.Accept("exists")) {
    expr.kind = Expr::kExists;
    expr.select = ParseSelectInParentheses(Select::kExists);
  } else if (tokens_.Accept("case")) {
    ParseCase(expr);
  } else if (tokens_.Accept("cast")) {
    ParseCast(expr);
  } else if (token.Is("raise")) {
    tokens_.ThrowSyntaxError();
  } else if (tokens_.Peek(1).Is("(")) {
    ParseCall(expr);
  } else {
    ParseName(expr);
  }
}

void Parser::ParseParameter(Expr& expr) {
  const std::string_view text = tokens_.Peek().text;
  expr.kind = Expr::kParameter;
  expr.index = query_.parameter_count + 1;
  if (text[0] != '?') {
    expr.index = named_parameters_.try_emplace(text, expr.index).first->second;
  } else if (text.size() > 1 &&
             !absl::SimpleAtoi({text.data() + 1, text.size() - 1}, &expr.index)) {
    tokens_.ThrowSyntaxError();
  }
  if (expr.index < 1 || expr.index > kMaxParameterIndex) tokens_.ThrowSyntaxError();
  query_.parameter_count = std::max(query_.parameter_count, expr.index);
  query_.parameter_uses.push_back({{tokens_.offset(), tokens_.offset() + text.size()}, expr.index});
  tokens_.Take();
}

void Parser::ParseName(Expr& expr) {
  expr.kind = Expr::kName;
  for (;;) {
    const Token& token = tokens_.Peek();
    expr.name = tokens_.TakeName();
    expr.quoted = token.kind == Token::kQuotedName || token.kind == Token::kString;
    expr.double_quoted = token.text[0] == '"';
    if (!tokens_.IsAt(".")) return;
    // The tree cannot tell an empty qualifier from none.
    if (expr.name.empty() || !expr.schema.empty()) tokens_.ThrowSyntaxError();
    tokens_.Take();
    expr.schema.swap(expr.table);
    expr.table.swap(expr.name);
  }
}

void Parser::ParseCase(Expr& expr) {
  expr.kind = Expr::kCase;
  expr.has_base = !tokens_.IsAt("when");
  if (expr.has_base) expr.operands.push_back(ParseExpr());
  tokens_.Expect("when");
  do {
    expr.operands.push_back(ParseExpr());
    tokens_.Expect("then");
    expr.operands.push_back(ParseExpr());
  } while (tokens_.Accept("when"));
  expr.has_else = tokens_.Accept("else");
  if (expr.has_else) expr.operands.push_back(ParseExpr());
  tokens_.Expect("end");
}

void Parser::ParseCast(Expr& expr) {
  expr.kind = Expr::kCast;
  tokens_.Expect("(");
  expr.operands.push_back(ParseExpr());
  tokens_.Expect("as");
  const size_t begin = tokens_.offset();
  while (tokens_.Peek().IsAlias()) tokens_.Take();
  if (tokens_.Accept("(")) {
    do {
      if (!tokens_.Accept("+")) tokens_.Accept("-");
      if (tokens_.Peek().kind != Token::kNumber) tokens_.ThrowSyntaxError();
      tokens_.Take();
    } while (tokens_.Accept(","));
    tokens_.Expect(")");
  }
  expr.name = tokens_.Text(tokens_.GetSpanFrom(begin));
  tokens_.Expect(")");
}

void Parser::ParseCall(Expr& expr) {
  expr.kind = Expr::kCall;
  expr.name = tokens_.TakeName();
  absl::AsciiStrToLower(&expr.name);
  tokens_.Expect("(");
  if (!tokens_.Accept("*")) {
    expr.distinct = !tokens_.Accept("all") && tokens_.Accept("distinct");
    if (!tokens_.IsAt(")") && !tokens_.IsAt("order")) ParseExprList(expr.operands);
    ParseOrderBy(expr.order_by);
  }
  tokens_.Expect(")");
  if (tokens_.AcceptKeyword("filter")) {
    tokens_.Expect("(");
    tokens_.Expect("where");
    expr.filter = ParseExpr();
    tokens_.Expect(")");
  }
  if (!tokens_.AcceptKeyword("over")) return;
  expr.over = std::make_unique<Window>();
  if (tokens_.IsAt("(")) {
    ParseWindow(*expr.over);
  } else {
    expr.over->base = tokens_.TakeName();
  }
}

void Parser::ParseWindow(Window& window) {
  tokens_.Expect("(");
  if (tokens_.Peek().IsName() && !tokens_.IsAt("partition") && !StartsFrame(tokens_.Peek())) {
    window.base = tokens_.TakeName();
  }
  if (tokens_.Accept("partition")) {
    tokens_.Expect("by");
    ParseExprList(window.partition_by);
  }
  ParseOrderBy(window.order_by);
  if (StartsFrame(tokens_.Peek())) ParseFrame(window);
  tokens_.Expect(")");
}

void Parser::ParseFrame(Window& window) {
  tokens_.Take();
  if (tokens_.Accept("between")) {
    ParseFrameBound(window);
    tokens_.Expect("and");
  }
  ParseFrameBound(window);
  if (!tokens_.Accept("exclude")) return;
  if (tokens_.Accept("no")) {
    tokens_.Expect("others");
  } else if (tokens_.Accept("current")) {
    tokens_.Expect("row");
  } else if (!tokens_.Accept("group")) {
    tokens_.Expect("ties");
  }
}

void Parser::ParseFrameBound(Window& window) {
  if (tokens_.Accept("current")) return tokens_.Expect("row");
  if (!tokens_.Accept("unbounded")) window.frame_bounds.push_back(ParseExpr());
  if (!tokens_.Accept("preceding")) tokens_.Expect("following");
}

}  // namespace hashagg
