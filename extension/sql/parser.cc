#include "extension/sql/parser.h"

#include <absl/strings/ascii.h>

#include <utility>

#include "extension/sql/grammar.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// Removes the parentheses of the last source where SQLite does. Parentheses around a single item
// replace its alias with their own, and discard its INDEXED BY.
void DropParentheses(std::vector<TableRef>& sources) {
  TableRef& outer = sources.back();
  if (sources.size() == 1 && outer.alias.empty()) {
    sources = std::exchange(outer.items, {});
  } else if (outer.items.size() == 1) {
    std::vector<TableRef> inner = std::exchange(outer.items, {});
    inner[0].span = outer.span;
    inner[0].has_index_hint = false;
    inner[0].index_hint_span = {};
    inner[0].alias = std::move(outer.alias);
    outer = std::move(inner[0]);
  }
}

SelectCore& AddCore(Select& select) {
  SelectCore& core = *select.cores.emplace_back(std::make_unique<SelectCore>());
  core.parent = &select;
  return core;
}

}  // namespace

Query Parse(std::string text) {
  Query query{.text = std::move(text)};
  Parser(query).ParseStatement();
  return query;
}

void Parser::ParseStatement() {
  query_.select = ParseSelect(Select::kStatement);
  while (tokens_.IsAt(";")) tokens_.Take();
  if (tokens_.Peek().kind != Token::kEnd) tokens_.ThrowSyntaxError();
}

std::unique_ptr<Select> Parser::ParseSelect(Select::Role role) {
  const DepthLimiter::Level level(depth_, kSelectDepth);
  auto select = std::make_unique<Select>();
  select->role = role;
  select->parent = std::exchange(current_select_, select.get());
  const size_t begin = tokens_.offset();
  if (tokens_.Accept("with")) {
    tokens_.Accept("recursive");
    do {
      ParseCte(select->ctes.emplace_back());
    } while (tokens_.Accept(","));
  }
  do {
    ParseCore(AddCore(*select));
  } while (AcceptCompoundOperator(*select));
  if (!select->cores.back()->is_values) {
    ParseOrderBy(select->order_by);
    ParseLimit(*select);
  }
  select->span = tokens_.GetSpanFrom(begin);
  current_select_ = select->parent;
  return select;
}

std::unique_ptr<Select> Parser::ParseSelectInParentheses(Select::Role role) {
  tokens_.Expect("(");
  std::unique_ptr<Select> select = ParseSelect(role);
  tokens_.Expect(")");
  return select;
}

std::unique_ptr<Select> Parser::ParseImpliedSelect() {
  const DepthLimiter::Level level(depth_, kSelectDepth);
  auto select = std::make_unique<Select>();
  select->role = Select::kIn;
  select->implied = true;
  select->parent = std::exchange(current_select_, select.get());
  SelectCore& core = AddCore(*select);
  core.results.emplace_back();
  const size_t begin = tokens_.offset();
  ParseTable(core.from.emplace_back());
  select->span = core.span = core.from_span = core.from[0].span = tokens_.GetSpanFrom(begin);
  current_select_ = select->parent;
  return select;
}

void Parser::ParseCte(Cte& cte) {
  const size_t begin = tokens_.offset();
  cte.name = tokens_.TakeName();
  cte.column_names = tokens_.TakeNameList();
  tokens_.Expect("as");
  if (tokens_.Accept("not")) {
    tokens_.Expect("materialized");
    cte.hint = Cte::kNotMaterialized;
  } else if (tokens_.Accept("materialized")) {
    cte.hint = Cte::kMaterialized;
  }
  cte.select = ParseSelectInParentheses(Select::kCte);
  cte.span = tokens_.GetSpanFrom(begin);
}

bool Parser::AcceptCompoundOperator(Select& select) {
  const bool is_union = tokens_.Accept("union");
  if (!is_union && !tokens_.Accept("intersect") && !tokens_.Accept("except")) return false;
  if (!is_union || !tokens_.Accept("all")) select.only_union_all = false;
  return true;
}

void Parser::ParseLimit(Select& select) {
  const size_t begin = tokens_.offset();
  if (!tokens_.Accept("limit")) return;
  select.limit = ParseExpr();
  if (tokens_.Accept("offset")) {
    select.offset = ParseExpr();
  } else if (tokens_.Accept(",")) {
    select.offset = std::exchange(select.limit, ParseExpr());
  }
  select.limit_span = tokens_.GetSpanFrom(begin);
}

void Parser::ParseCore(SelectCore& core) {
  const size_t begin = tokens_.offset();
  if (tokens_.Accept("values")) {
    ParseValues(core);
  } else {
    tokens_.Expect("select");
    core.distinct = !tokens_.Accept("all") && tokens_.Accept("distinct");
    do {
      ParseResult(core.results.emplace_back());
    } while (tokens_.Accept(","));
    if (tokens_.Accept("from")) {
      const size_t from = tokens_.offset();
      ParseSources(core.from);
      core.from_span = tokens_.GetSpanFrom(from);
    }
    if (tokens_.Accept("where")) core.where = ParseExpr();
    if (tokens_.Accept("group")) ParseGroupBy(core);
    if (tokens_.Accept("having")) core.having = ParseExpr();
    if (tokens_.AcceptKeyword("window")) ParseNamedWindows(core);
  }
  core.span = tokens_.GetSpanFrom(begin);
}

void Parser::ParseValues(SelectCore& core) {
  core.is_values = true;
  tokens_.Expect("(");
  do {
    ResultColumn& result = core.results.emplace_back();
    result.expr = ParseExpr();
    result.span = result.expr->span;
    const Expr& value = SkipCollate(*result.expr);
    result.name =
        value.kind == Expr::kName ? value.name : MakeNumberedName(core.results.size() - 1);
  } while (tokens_.Accept(","));
  tokens_.Expect(")");
  while (tokens_.Accept(",")) {
    tokens_.Expect("(");
    ParseExprList(core.more_values);
    tokens_.Expect(")");
  }
}

void Parser::ParseResult(ResultColumn& result) {
  const size_t begin = tokens_.offset();
  if (tokens_.Peek(1).Is(".") && tokens_.Peek(2).Is("*")) {
    result.star_table = tokens_.TakeName();
    if (result.star_table.empty()) tokens_.ThrowSyntaxError();
    tokens_.Expect(".");
  }
  if (!tokens_.Accept("*")) {
    result.expr = ParseExpr();
    result.alias = ParseAlias();
    if (result.alias) {
      result.name = *result.alias;
    } else if (const Expr& value = SkipCollate(*result.expr); value.kind == Expr::kName) {
      result.name = value.name;
    } else {
      // Up to the next token, so a comment after the expression is part of its name.
      result.name = tokens_.Text({begin, tokens_.offset()});
      absl::StripTrailingAsciiWhitespace(&result.name);
    }
  }
  result.span = tokens_.GetSpanFrom(begin);
}

std::optional<std::string> Parser::ParseAlias() {
  if (tokens_.Accept("as") || tokens_.Peek().IsAlias()) return tokens_.TakeName();
  return std::nullopt;
}

void Parser::ParseGroupBy(SelectCore& core) {
  tokens_.Expect("by");
  core.distinct_sets = tokens_.Accept("distinct");
  core.all_sets = !core.distinct_sets && tokens_.Accept("all");
  const size_t begin = tokens_.offset();
  do {
    core.group_by.push_back(ParseGroupingTerm());
  } while (tokens_.Accept(","));
  core.group_by_span = tokens_.GetSpanFrom(begin);
}

ExprPtr Parser::ParseGroupingTerm() {
  const bool is_empty = tokens_.IsAt("(") && tokens_.Peek(1).Is(")");
  if (!is_empty && !(tokens_.IsAt("grouping") && tokens_.Peek(1).Is("sets"))) return ParseExpr();
  const DepthLimiter::Level level(depth_);
  const size_t begin = tokens_.offset();
  auto term = std::make_unique<Expr>();
  tokens_.Take();
  tokens_.Take();
  term->kind = is_empty ? Expr::kRow : Expr::kCall;
  if (!is_empty) {
    term->name = kGroupingSets;
    tokens_.Expect("(");
    do {
      term->operands.push_back(ParseGroupingTerm());
    } while (tokens_.Accept(","));
    tokens_.Expect(")");
  }
  term->span = tokens_.GetSpanFrom(begin);
  return term;
}

void Parser::ParseNamedWindows(SelectCore& core) {
  const size_t begin = tokens_.offset();
  do {
    Window& window = core.windows.emplace_back();
    window.name = tokens_.TakeName();
    tokens_.Expect("as");
    ParseWindow(window);
  } while (tokens_.Accept(","));
  core.windows_span = tokens_.GetSpanFrom(begin);
}

void Parser::ParseSources(std::vector<TableRef>& sources) {
  ParseSource(sources);
  TableRef::Join join = TableRef::kInner;
  bool natural = false;
  while (AcceptJoinOperator(join, natural)) {
    ParseSource(sources);
    TableRef& source = sources.back();
    source.join = join;
    source.natural = natural;
    if (tokens_.Accept("on")) {
      source.on = ParseExpr();
    } else if (tokens_.Accept("using")) {
      source.using_names = tokens_.TakeNameList();
      if (source.using_names.empty()) tokens_.ThrowSyntaxError();
    }
  }
}

// The words before JOIN may come in any order, and LEFT RIGHT means FULL.
bool Parser::AcceptJoinOperator(TableRef::Join& join, bool& natural) {
  join = TableRef::kInner;
  natural = false;
  if (tokens_.Accept(",") || tokens_.Accept("join")) return true;
  if (tokens_.Peek().kind != Token::kJoinWord) return false;
  bool left = false;
  bool right = false;
  while (tokens_.Peek().kind == Token::kJoinWord) {
    const Token& word = tokens_.Take();
    left = left || word.Is("left") || word.Is("full");
    right = right || word.Is("right") || word.Is("full");
    natural = natural || word.Is("natural");
  }
  tokens_.Expect("join");
  if (left) join = TableRef::kLeft;
  if (right) join = left ? TableRef::kFull : TableRef::kRight;
  return true;
}

void Parser::ParseSource(std::vector<TableRef>& sources) {
  const size_t begin = tokens_.offset();
  TableRef& source = sources.emplace_back();
  if (!tokens_.IsAt("(")) {
    ParseTable(source);
  } else if (StartsQuery(tokens_.Peek(1))) {
    source.kind = TableRef::kSubquery;
    source.select = ParseSelectInParentheses(Select::kFrom);
  } else {
    const DepthLimiter::Level level(depth_, kSelectDepth);
    source.kind = TableRef::kJoin;
    tokens_.Expect("(");
    ParseSources(source.items);
    tokens_.Expect(")");
  }
  if (std::optional<std::string> alias = ParseAlias()) {
    // The tree cannot tell an empty alias from none.
    if (alias->empty()) tokens_.ThrowSyntaxError();
    source.alias = std::move(*alias);
  }
  if (source.kind == TableRef::kTable) ParseIndexHint(source);
  source.span = tokens_.GetSpanFrom(begin);
  if (source.kind == TableRef::kJoin) DropParentheses(sources);
}

void Parser::ParseTable(TableRef& source) {
  source.name = tokens_.TakeName();
  if (tokens_.Accept(".")) {
    source.schema = std::exchange(source.name, tokens_.TakeName());
    if (source.schema.empty()) tokens_.ThrowSyntaxError();
  }
  source.is_function = tokens_.Accept("(");
  if (!source.is_function) return;
  if (!tokens_.IsAt(")")) ParseExprList(source.arguments);
  tokens_.Expect(")");
}

void Parser::ParseIndexHint(TableRef& source) {
  const size_t begin = tokens_.offset();
  if (tokens_.Accept("indexed")) {
    tokens_.Expect("by");
    tokens_.TakeName();
  } else if (tokens_.Accept("not")) {
    tokens_.Expect("indexed");
  }
  source.index_hint_span = tokens_.GetSpanFrom(begin);
  source.has_index_hint = !source.index_hint_span.empty();
}

}  // namespace hashagg
