#include "extension/api/result_schema.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "extension/runtime/module.h"
#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sql/tokenizer.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/explain.h"

namespace hashagg {
namespace {

// What the columns of a view of the query would have.
std::vector<ExprType> ProbeResultTypes(sqlite3* db, const NativeQuery& query) {
  try {
    return ProbeColumnTypes(db, query.sql, query.column_names.size());
  } catch (const FallbackError&) {
    // An authorizer forbids the probe, or the query is nested as deeply as SQLite allows.
    std::vector<ExprType> types(query.column_names.size());
    for (size_t i = 0; i < types.size(); ++i)
      types[i].affinity = GetDeclaredAffinity(query.declared_types[i]);
    return types;
  }
}

bool HasStar(const std::string& sql) {
  Tokenizer tokens(sql);
  for (Token token = tokens.Next(); token.kind != Token::kEnd;) {
    const bool is_star = token.Is("*");
    token = tokens.Next();
    if (is_star && (token.Is(",") || token.Is("from"))) return true;
  }
  return false;
}

}  // namespace

ResultSchema::ResultSchema(sqlite3* db, const NativeQuery& query)
    : names(query.column_names),
      has_star(HasStar(query.sql)),
      types(ProbeResultTypes(db, query)),
      parameters(ListParameters(query)) {}

std::string ResultSchema::PrintDefinitions() const {
  std::vector<std::string> all = names;
  for (const Parameter& parameter : parameters) all.push_back(parameter.name);
  all = DeduplicateNames(std::move(all));
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = i < types.size() ? PrintColumnDefinition(QuoteName(all[i]), types[i])
                              : PrintArgumentDefinition(QuoteName(all[i]));
  }
  return absl::StrJoin(all, ", ");
}

ResultSchema::SchemaComparison ResultSchema::CompareWith(const ResultSchema& now) const {
  if (has_star ? names != now.names : names.size() != now.names.size()) return kChanged;
  SchemaComparison comparison = kSame;
  for (size_t i = 0; i < types.size(); ++i) {
    const std::string type = PrintColumnDefinition("", now.types[i]);
    if (type == PrintColumnDefinition("", types[i])) continue;
    const bool is_lost = type == PrintColumnDefinition("", {Affinity::kNone}) ||
                         type == PrintColumnDefinition("", {Affinity::kBlob}) ||
                         type == PrintColumnDefinition("", {types[i].affinity});
    if (!is_lost) return kChanged;
    comparison = kTypesHidden;
  }
  return comparison;
}

std::vector<ResultSchema::Parameter> ListParameters(const NativeQuery& query) {
  std::vector<ResultSchema::Parameter> parameters(query.parameter_names.size());
  if (parameters.empty()) return parameters;
  bool has_unnamed = false;
  Tokenizer tokens(query.sql);
  for (Token token = tokens.Next(); token.kind != Token::kEnd; token = tokens.Next())
    has_unnamed |= token.text == "?";
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = query.parameter_names[i];
    parameters[i] = {name.empty() ? absl::StrCat("?", i + 1) : name, !name.empty() || has_unnamed};
  }
  return parameters;
}

void RequireArguments(const std::vector<ResultSchema::Parameter>& parameters,
                      const Arguments& arguments) {
  std::vector<std::string> missing;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].required && (i >= arguments.size() || arguments[i] == nullptr))
      missing.push_back(parameters[i].name);
  }
  if (!missing.empty())
    throw SqlError("hashagg: no value was given for " + absl::StrJoin(missing, ", "));
}

}  // namespace hashagg
