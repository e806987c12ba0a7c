#include "extension/sql/view_body.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/names.h"
#include "extension/sql/parser.h"
#include "extension/sql/printer.h"
#include "extension/sql/quote.h"
#include "extension/sql/token_stream.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

using Names = std::vector<std::string>;

// Consumes the tokens before the query, and returns the view's column list.
Names ParseViewHeader(TokenStream& tokens) {
  tokens.Expect("create");
  if (!tokens.Accept("temp")) tokens.Accept("temporary");
  tokens.Expect("view");
  if (tokens.Accept("if")) {
    tokens.Expect("not");
    tokens.Expect("exists");
  }
  tokens.TakeName();
  if (tokens.Accept(".")) tokens.TakeName();
  Names names = tokens.TakeNameList();
  tokens.Expect("as");
  return names;
}

// A view names its columns after name resolution, and a subquery before. A view therefore names the
// rowid after its INTEGER PRIMARY KEY column, and names likely(x) after x.
bool IsNamedAsInSubquery(const ResultColumn& result) {
  if (result.alias || !result.expr) return true;
  const Expr& value = SkipCollate(*result.expr);
  if (value.kind == Expr::kName) return !IsRowidName(value.name);
  return value.kind != Expr::kCall ||
         (value.name != "likely" && value.name != "unlikely" && value.name != "likelihood");
}

// Returns the aliases that would be added, removed or moved by renaming the results to `names`.
HashSet<std::string> FindChangedAliases(const SelectCore& core, const Names& names) {
  HashSet<std::string> changed;
  for (size_t i = 0; i < names.size(); ++i) {
    const ResultColumn& result = core.results[i];
    const bool is_column = result.expr->kind == Expr::kName && result.expr->table.empty();
    if ((result.alias || is_column) && IsSameName(result.name, names[i])) continue;
    changed.insert(FoldName(names[i]));
    if (result.alias) changed.insert(FoldName(*result.alias));
  }
  return changed;
}

bool CanTakeAliases(const Select& select, const Names& names) {
  const SelectCore& core = *select.cores[0];
  const auto is_star = [](const ResultColumn& result) { return result.expr == nullptr; };
  if (core.is_values || core.results.size() != names.size() ||
      std::ranges::any_of(core.results, is_star)) {
    return false;
  }
  const HashSet<std::string> changed = FindChangedAliases(core, names);
  const Span list{core.results.front().span.begin, core.results.back().span.end};
  bool safe = true;
  Walk(select, [&](const Expr& expr) {
    const bool could_be_alias =
        expr.kind == Expr::kName && expr.table.empty() && !list.Contains(expr.span);
    if (could_be_alias && changed.contains(FoldName(expr.name))) safe = false;
    return safe;
  });
  return safe;
}

std::string PrintWithAliases(const Query& body, const Names& names) {
  std::string text;
  size_t copied_length = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    const ResultColumn& result = body.select->cores[0]->results[i];
    absl::StrAppend(&text, body.Text({copied_length, result.expr->span.end}), " AS ",
                    QuoteName(names[i]), " ");
    copied_length = result.span.end;
  }
  return text + body.text.substr(copied_length);
}

std::string PrintWithCte(const Query& body, const Names& names) {
  const std::string name = MakeUnusedName(body.text);
  return absl::StrCat("WITH ", name, QuoteNameList(names), " AS (", body.Text(body.select->span),
                      ") SELECT * FROM ", name);
}

}  // namespace

Query ParseViewBody(const std::string& create_sql) {
  TokenStream tokens(create_sql);
  const Names names = DeduplicateNames(ParseViewHeader(tokens));
  Query body = Parse(create_sql.substr(tokens.offset()));
  if (!names.empty()) {
    return Parse(CanTakeAliases(*body.select, names) ? PrintWithAliases(body, names)
                                                     : PrintWithCte(body, names));
  }
  const std::vector<ResultColumn>& results = body.select->cores[0]->results;
  if (const auto result = std::ranges::find_if_not(results, IsNamedAsInSubquery);
      result != results.end()) {
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "The view column \"", result->name,
                  "\" is a rowid or a likely() call without an alias.");
  }
  return body;
}

}  // namespace hashagg
