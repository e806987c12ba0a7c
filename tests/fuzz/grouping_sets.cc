#include "tests/fuzz/grouping_sets.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <numeric>

namespace hashagg::fuzz {
namespace {

// Keys by index, in the order of their GROUP BY.
using Set = std::vector<size_t>;

// Part of a GROUP BY clause, and the sets that it stands for.
struct Element {
  std::string sql;
  std::vector<Set> sets;
};

// The query is written once with these placeholders, which each form then replaces.
std::string FormatKeyPlaceholder(size_t index) { return absl::StrCat("<key", index, ">"); }
constexpr const char* kGroupingPlaceholder = "<grouping>";

std::string FormatKeyPlaceholders(const Set& set) {
  return absl::StrJoin(set, ", ",
                       [](std::string* out, size_t key) { *out += FormatKeyPlaceholder(key); });
}

// The keys whose bit in `absent` is clear, where the last key has the lowest bit.
Set RemoveKeys(const Set& keys, size_t absent) {
  Set set;
  for (size_t i = 0; i < keys.size(); ++i) {
    if ((absent >> (keys.size() - 1 - i) & 1) == 0) set.push_back(keys[i]);
  }
  return set;
}

Element GenerateElement(RandomSource& random, const Set& keys) {
  const size_t subsets = size_t{1} << keys.size();
  const size_t style = random.DrawBelow(3);
  if (style < 2) {
    const bool cube = style == 1;
    Element element{absl::StrCat(cube ? "CUBE(" : "ROLLUP(", FormatKeyPlaceholders(keys), ")")};
    for (size_t absent = 0; absent < subsets; absent = cube ? absent + 1 : 2 * absent + 1) {
      element.sets.push_back(RemoveKeys(keys, absent));
    }
    return element;
  }
  std::vector<Set> sets =
      random.DrawList({100, 60, 30}, [&] { return RemoveKeys(keys, random.DrawBelow(subsets)); });
  // Every key must be in some set.
  sets.insert(sets.begin() + random.DrawBelow(sets.size() + 1), keys);
  std::vector<std::string> lists;
  for (Set& set : sets) {
    if (random.DrawBool(20)) std::ranges::reverse(set);
    lists.push_back(set.size() == 1 && random.DrawBool(50)
                        ? FormatKeyPlaceholders(set)
                        : "(" + FormatKeyPlaceholders(set) + ")");
  }
  return {absl::StrCat("GROUPING SETS(", absl::StrJoin(lists, ", "), ")"), sets};
}

Element MultiplyElements(const Element& left, const Element& right) {
  Element product{absl::StrCat(left.sql, ", ", right.sql)};
  for (const Set& first : left.sets) {
    for (const Set& second : right.sets) {
      Set& set = product.sets.emplace_back(first);
      set.insert(set.end(), second.begin(), second.end());
    }
  }
  return product;
}

Element GenerateClause(RandomSource& random, const Set& keys) {
  if (!random.DrawBool(35) || keys.size() == 1) return GenerateElement(random, keys);
  const Element first =
      random.DrawBool(40) ? GenerateElement(random, {0}) : Element{FormatKeyPlaceholder(0), {{0}}};
  return MultiplyElements(first, GenerateElement(random, Set(keys.begin() + 1, keys.end())));
}

// Each over a column of its own, so that no key is part of another.
std::vector<std::string> GenerateKeys(RandomSource& random, ExpressionGenerator& expressions,
                                      Scope columns) {
  std::vector<std::string> keys;
  for (size_t count = std::min(1 + random.DrawBelow(3), columns.size()); count > 0; --count) {
    const auto column = columns.begin() + random.DrawBelow(columns.size());
    // Whether a computed key is represented as 1 or 1.0 depends on how the union is written.
    const char* form =
        random.DrawFrom({"#c", "#c", "#c", "#c", "lower(#c)", "typeof(#c)", "(#c & 3)"});
    keys.push_back(expressions.FillForm(form, {*column}));
    columns.erase(column);
  }
  return keys;
}

// Replaces the placeholders: keys outside `set` by NULL, and the grouping mask by `grouping`.
std::string ReplacePlaceholders(const std::string& sql, const std::vector<std::string>& keys,
                                const Set& set, const std::string& grouping) {
  std::vector<std::pair<std::string, std::string>> replacements;
  replacements.reserve(keys.size());
  for (size_t key = 0; key < keys.size(); ++key) {
    replacements.emplace_back(FormatKeyPlaceholder(key),
                              std::ranges::count(set, key) ? keys[key] : "NULL");
  }
  return absl::StrReplaceAll(absl::StrReplaceAll(sql, {{kGroupingPlaceholder, grouping}}),
                             replacements);
}

struct QueryParts {
  std::vector<std::string> keys;
  std::string names;
  std::string results;
  std::string source;
  std::string having;
};

std::string FormatArm(const QueryParts& parts, const Set& set) {
  size_t mask = (size_t{1} << parts.keys.size()) - 1;
  for (const size_t key : set) mask ^= size_t{1} << (parts.keys.size() - 1 - key);

  std::string sql = absl::StrCat("SELECT ", parts.results, parts.source);
  if (!set.empty()) {
    absl::StrAppend(&sql, " GROUP BY ", FormatKeyPlaceholders(set),
                    parts.having.empty() ? "" : " HAVING ", parts.having);
  } else if (!parts.having.empty()) {
    // Before 3.39, HAVING needs a GROUP BY.
    sql = absl::StrCat("SELECT ", parts.names, " FROM (SELECT ", parts.results, ", ", parts.having,
                       " AS keep", parts.source, ") WHERE keep");
  }
  return ReplacePlaceholders(sql, parts.keys, set, absl::StrCat(mask));
}

// A total order, since ties between sets have no native order to follow.
std::string GenerateOrderBy(RandomSource& random, size_t keys) {
  std::string sql =
      absl::StrCat(" ORDER BY ", random.DrawFrom({"mask", "mask DESC", "n DESC, mask"}));
  for (size_t key = 0; key < keys; ++key) absl::StrAppend(&sql, ", r", key, " COLLATE BINARY");
  return sql + random.DrawFrom({"", " LIMIT 5"});
}

}  // namespace

SetsQuery GenerateSetsQuery(RandomSource& random, ExpressionGenerator& expressions,
                            QueryGenerator& generator) {
  const SqlFragment source = generator.GenerateSource(1);
  QueryParts parts{
      .keys = random.DrawBranch([&] { return GenerateKeys(random, expressions, source.columns); }),
      .names = "mask, n",
      .results = absl::StrCat(kGroupingPlaceholder, " AS mask, count(*) AS n"),
      .source = source.sql};
  Set all(parts.keys.size());
  std::iota(all.begin(), all.end(), 0);
  const Element clause = random.DrawBranch([&] { return GenerateClause(random, all); });

  Scope grouped;
  for (const size_t key : all) grouped.push_back({FormatKeyPlaceholder(key)});
  for (const Term& call :
       random.DrawList({100, 40}, [&] { return expressions.GenerateAggregate(source.columns); })) {
    grouped.push_back(call);
  }
  for (size_t i = 0; i < grouped.size(); ++i) {
    absl::StrAppend(&parts.names, ", r", i);
    absl::StrAppend(&parts.results, ", ", grouped[i].sql, " AS r", i);
  }
  grouped.push_back({kGroupingPlaceholder});
  parts.having = random.DrawOptional(25, [&] {
    return expressions.FillForm(random.DrawFrom({"count(*) > 1", "#c IS NOT NULL", "#c #o #s"}),
                                grouped);
  });
  const std::string order =
      random.DrawOptional(25, [&] { return GenerateOrderBy(random, all.size()); });

  std::string arms =
      absl::StrJoin(clause.sets, " UNION ALL ",
                    [&](std::string* out, const Set& set) { *out += FormatArm(parts, set); });
  // LIMIT keeps the order from reaching into the arms and changing their plans.
  if (!order.empty()) arms = absl::StrCat("SELECT * FROM (", arms, " LIMIT -1 OFFSET 0)", order);
  const std::string sql =
      absl::StrCat("SELECT ", parts.results, source.sql, " GROUP BY ", clause.sql,
                   parts.having.empty() ? "" : " HAVING ", parts.having, order);
  return {
      generator.FormatWithClause() +
          ReplacePlaceholders(sql, parts.keys, all, "grouping(" + FormatKeyPlaceholders(all) + ")"),
      generator.FormatWithClause() + arms};
}

}  // namespace hashagg::fuzz
