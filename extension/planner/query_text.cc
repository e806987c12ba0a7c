#include "extension/planner/query_text.h"

#include <absl/algorithm/container.h>

#include <ranges>

#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/error.h"

#include "extension/sql/grouping_sets.h"
#include "extension/sql/parser.h"
#include "extension/sql/resolve.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/views.h"
#include "extension/sqlite/statement.h"

namespace hashagg {
namespace {

[[noreturn]] void RefuseStatement() {
  throw SqlError("hashagg: the argument must be one SELECT statement that only reads");
}

std::unique_ptr<Query> ResolveNames(Context& context, Query parsed) {
  const auto columns_of = [&](const TableRef& source) {
    std::vector<SourceColumn> columns;
    for (const Column& column : context.GetRelation(source)->columns)
      columns.push_back({column.name, column.hidden});
    return columns;
  };
  const auto has_rowid = [&](const TableRef& source) -> std::optional<bool> {
    const Relation& relation = *context.GetRelation(source);
    if (relation.kind == Relation::kView) return std::nullopt;
    return relation.kind != Relation::kTable ||
           !context.catalog().GetLayout(relation).without_rowid;
  };
  auto query = std::make_unique<Query>(std::move(parsed));
  Resolve(*query, columns_of, has_rowid);
  return query;
}

std::unique_ptr<Query> ResolveWithViewsExpanded(Context& context, const Query& parsed) {
  try {
    const std::optional<std::string> expanded =
        ExpandViews(parsed, [&](const TableRef& source) -> std::optional<View> {
          const Relation& relation = context.FindRelation(source.schema, source.name);
          if (relation.kind != Relation::kView) return std::nullopt;
          return View{relation.schema, relation.create_sql};
        });
    if (expanded && CompileEquivalently(context.db(), parsed.text, *expanded, context.arguments))
      return ResolveNames(context, Parse(*expanded));
  } catch (const FallbackError&) {
    // SQLite can still feed the views' rows.
  }
  return nullptr;
}

// SQLite recurses for each arm of a compound, and its usual limit would overflow a small stack.
int GetMaxArmCount(sqlite3* db) {
  constexpr int kMaxArmCount = 128;
  const int limit = sqlite3_limit(db, SQLITE_LIMIT_COMPOUND_SELECT, -1);
  return limit <= 0 ? kMaxArmCount : std::min(limit, kMaxArmCount);
}

NativeQuery PrepareOneQuery(sqlite3* db, const std::string& sql) {
  // Preparing some pragmas is enough to run them, so this comes first.
  Tokenizer tokens(sql);
  Token token = tokens.Next();
  while (token.Is(";")) token = tokens.Next();
  if (token.kind == Token::kKeyword || token.kind == Token::kWord) {
    for (const char* word : {"pragma", "explain", "attach", "detach", "begin", "commit", "end",
                             "rollback", "savepoint", "release"}) {
      if (token.Is(word)) RefuseStatement();
    }
  }
  const char* const begin = token.text.data();
  const char* end = begin;
  const bool is_query = StartsQuery(token);
  for (; token.kind != Token::kEnd && !token.Is(";"); token = tokens.Next())
    end = token.text.data() + token.text.size();

  std::string_view rest;
  const Statement statement(db, sql, &rest);
  if (!is_query || sqlite3_stmt_readonly(statement.get()) == 0 || !IsBlank(rest)) RefuseStatement();
  NativeQuery query{std::string(begin, end)};
  const auto or_empty = [](const char* text) { return text != nullptr ? text : ""; };
  for (int column = 0; column < statement.column_count(); ++column) {
    query.column_names.push_back(statement.ColumnName(column));
    query.declared_types.emplace_back(or_empty(sqlite3_column_decltype(statement.get(), column)));
  }
  for (int number = 1; number <= sqlite3_bind_parameter_count(statement.get()); ++number)
    query.parameter_names.emplace_back(
        or_empty(sqlite3_bind_parameter_name(statement.get(), number)));
  return query;
}

}  // namespace

NativeQuery PrepareNative(Context& context, const std::string& sql) {
  try {
    return PrepareOneQuery(context.db(), sql);
  } catch (const SqlError& error) {
    if (error.code() != SQLITE_ERROR || !HasGroupingSets(sql)) throw;
    std::unique_ptr<Query> query;
    std::string expanded;
    try {
      query = ResolveNames(context, Parse(sql));
      expanded = ExpandGroupingSets(
          *query, [&](const Expr& call) { return context.IsAggregate(call); },
          GetMaxArmCount(context.db()));
    } catch (const FallbackError& reason) {
      throw SqlError(std::string(error.what()) +
                     " (hashagg could not expand the grouping sets: " + reason.what() + ")");
    }
    NativeQuery native = PrepareOneQuery(context.db(), expanded);
    // Expansion has turned each parameter into ?N. The first use of a number gives its name.
    for (const ParameterUse& use : query->parameter_uses | std::views::reverse) {
      const std::string name = query->Text(use.span);
      if (name != "?" && use.index <= std::ssize(native.parameter_names))
        native.parameter_names[use.index - 1] = name;
    }
    return native;
  }
}

std::unique_ptr<Query> ResolveQuery(Context& context, const std::string& sql) {
  Query parsed = Parse(sql);
  std::unique_ptr<Query> expanded = ResolveWithViewsExpanded(context, parsed);
  return expanded != nullptr ? std::move(expanded) : ResolveNames(context, std::move(parsed));
}

}  // namespace hashagg
