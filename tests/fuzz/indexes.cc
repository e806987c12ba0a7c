#include "tests/fuzz/indexes.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace hashagg::fuzz {
namespace {

// clang-format off
// After one of these, SQLite can also constrain the next key.
constexpr const char* kEqualityForms[] = {
    "#c IN (#e, #e, #e)", "#c IN (0, 1, 2, 3, 'a', #e, #v)", "#c IN (3, 'b', 1, 'A', 0.5, #e, #e, NULL)",
    "(#c = #e OR #c = #e)", "(#c = #e OR #c = #e OR #c = #e OR #c = #e)", "#c = #e", "#c IS #e",
    "#c IN (2, 0, 1, #e)", "(#c = 1 OR #c = 0 OR #c = 2)", "#c IN ('a', 'K0', 'k1', 0, 1, 2, #e)",
    "#c IS NULL", "#c IN (SELECT code FROM lookup)", "#c IN (SELECT label FROM lookup ORDER BY 1 DESC)"};

constexpr const char* kRangeForms[] = {
    "#c > #s", "#c <= #v", "#c >= #e", "#c < #e", "#c BETWEEN -9 AND #v", "#c BETWEEN #e AND #e",
    "#c BETWEEN #e COLLATE #l AND #e", "#c IS NOT NULL", "(#c < #e OR #c > #e)",
    "(#c = #e OR #c IS NULL)", "#c LIKE #p", "#c GLOB #g"};
// clang-format on

std::string FormatExpression(const IndexExpression& expression) {
  return absl::StrReplaceAll(expression.form, {{"#c", expression.column.sql}});
}

}  // namespace

Index GenerateIndex(RandomSource& random, const std::string& name, const Scope& columns) {
  Index index{.name = name};
  index.keys = random.DrawList({100, 70, 35, 15, 10}, [&] {
    // The first two columns have few distinct values, so a search on them finds several rows.
    IndexExpression key{columns[random.DrawBelow(random.DrawBool(40) ? 2 : columns.size())]};
    if (random.DrawBool(15)) {
      key.form = random.DrawFrom({"#c COLLATE NOCASE", "#c COLLATE BINARY", "lower(#c)", "#c % 3"});
    }
    key.is_descending = random.DrawBool(45);
    return key;
  });
  if (random.DrawBool(20)) {
    index.predicate = {random.DrawFrom(columns),
                       random.DrawFrom({"#c > 0", "#c IS NOT NULL", "#c = 1"})};
  }
  return index;
}

std::string FormatIndexDefinition(const Index& index) {
  const std::string keys = absl::StrJoin(index.keys, ", ", [](std::string* out, const auto& key) {
    absl::StrAppend(out, FormatExpression(key), key.is_descending ? " DESC" : "");
  });
  return absl::StrCat("(", keys, ")",
                      index.predicate ? " WHERE " + FormatExpression(*index.predicate) : "");
}

Scope GetCoveredColumns(const Index& index) {
  Scope columns;
  for (const IndexExpression& key : index.keys) {
    if (!std::ranges::contains(columns, key.column.sql, &Term::sql)) columns.push_back(key.column);
  }
  return columns;
}

std::string GenerateIndexCondition(RandomSource& random, ExpressionGenerator& expressions,
                                   const Index& index) {
  std::vector<std::string> terms;
  // Without a constraint on the first key, SQLite may use a skip-scan.
  const size_t first_key = random.DrawBool(8) && index.keys.size() > 1 ? 1 : 0;
  for (size_t i = first_key; i < index.keys.size(); ++i) {
    const Term key{FormatExpression(index.keys[i]), index.keys[i].column.kind};
    const bool is_range = random.DrawBool(30);
    terms.push_back(expressions.FillForm(
        is_range ? random.DrawFrom(kRangeForms) : random.DrawFrom(kEqualityForms), {key}));
    if (!random.DrawBool(20) || is_range) break;
  }
  if (index.predicate) terms.push_back(FormatExpression(*index.predicate));
  return absl::StrJoin(terms, " AND ");
}

}  // namespace hashagg::fuzz
