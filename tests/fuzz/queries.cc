#include "tests/fuzz/queries.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

namespace hashagg::fuzz {
namespace {

Scope Concatenate(Scope first, const Scope& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// In GROUP BY and ORDER BY, a bare integer would be an ordinal and mostly out of range.
std::string AvoidOrdinal(const std::string& sql) {
  const size_t first = sql.find_first_not_of("(+- 0123456789)");
  return first == std::string::npos || sql.compare(first, 7, "COLLATE") == 0 ? "0 + " + sql : sql;
}

}  // namespace

SqlFragment QueryGenerator::GenerateQuery() {
  SqlFragment query = random_.DrawBranch([&] {
    targets_index_order_ = random_.DrawBool(25);
    const bool compound = random_.DrawBool(4);
    const bool nested = random_.DrawBool(5);
    const bool distinct = random_.DrawBool(10);
    if (random_.DrawBool(4)) return GenerateRowQuery();
    if (compound) return GenerateCompound(1);
    if (nested) return GenerateOuterQuery();
    return distinct ? GenerateDistinct(0, false) : GenerateGrouping(0, false);
  });
  query.sql = FormatWithClause() + query.sql;
  return query;
}

SqlFragment QueryGenerator::GenerateNamedGrouping(int depth) {
  return random_.DrawBranch([&] {
    return random_.DrawBool(10) ? GenerateDistinct(depth, true) : GenerateGrouping(depth, true);
  });
}

SqlFragment QueryGenerator::GenerateGrouping(int depth, bool named) {
  const SqlFragment source = GenerateSource(depth);
  const Scope keys = random_.DrawOptional(94, [&] { return GenerateKeys(source); });
  Scope aggregates = random_.DrawList(
      {100, 55, 30, 10}, [&] { return expressions_.GenerateAggregate(source.columns); });
  aggregates.append_range(random_.DrawOptional(targets_index_order_ ? 90 : 0, [&] {
    return Scope{{expressions_.FillForm("group_concat(quote(#c) || quote(#c))", source.columns)}};
  }));
  const Scope grouped = Concatenate(aggregates, keys);
  const Scope results =
      random_.DrawBranch([&] { return GenerateResults(source.columns, keys, aggregates); });
  SqlFragment list = GenerateResultList(results, named);

  std::string tail = random_.DrawBranch([&] {
    std::vector<std::string> terms;
    for (const Term& key : keys) terms.push_back(GenerateReference(key, results, list));
    return keys.empty() ? "" : " GROUP BY " + absl::StrJoin(terms, ", ");
  });
  tail += random_.DrawOptional(keys.empty() ? 2 : 20, [&] {
    const bool aliases = random_.DrawBool(20);
    return " HAVING " + expressions_.GenerateCondition(aliases && named ? list.columns : grouped);
  });
  tail += random_.DrawOptional(40, [&] { return GenerateOrderAndLimit(grouped, results, list); });

  // A star goes last, where it moves no ordinal.
  if (random_.DrawBool(4) && !named && source.star_column_count > 0) {
    list.sql += ", *";
    list.columns.resize(list.columns.size() + source.star_column_count);
  }
  const char* select = random_.DrawBool(3) ? "SELECT DISTINCT " : "SELECT ";
  return {absl::StrCat(select, list.sql, source.sql, tail), list.columns};
}

SqlFragment QueryGenerator::GenerateDistinct(int depth, bool named) {
  const SqlFragment source = GenerateSource(depth);
  const Scope results = random_.DrawBranch([&] { return GenerateKeys(source); });
  const SqlFragment list = GenerateResultList(results, named);
  const std::string tail = random_.DrawOptional(35, [&] {
    return GenerateOrderAndLimit(random_.DrawBool(20) ? source.columns : results, results, list);
  });
  return {absl::StrCat("SELECT DISTINCT ", list.sql, source.sql, tail), list.columns};
}

// The columns are r0, r1 and so on: a key, then aggregates or expressions over them.
std::string QueryGenerator::GenerateArm(int depth, size_t column_count) {
  const SqlFragment source = GenerateSource(depth);
  std::string sql = absl::StrCat("SELECT ", GenerateKey(source).sql, " AS r0");
  for (size_t i = 1; i < column_count; ++i) {
    const Term aggregate =
        random_.DrawBranch([&] { return expressions_.GenerateAggregate(source.columns); });
    absl::StrAppend(&sql, ", ", expressions_.GenerateValue({aggregate}, 20).sql, " AS r", i);
  }
  return absl::StrCat(sql, source.sql, " GROUP BY 1");
}

std::vector<std::string> QueryGenerator::GenerateUnionArms(size_t column_count) {
  return random_.DrawList({100, 60, 20}, [&] { return GenerateArm(1, column_count); });
}

SqlFragment QueryGenerator::GenerateCompound(int depth) {
  const auto arm = [&] { return GenerateArm(depth, 2); };
  std::string sql = random_.DrawBranch(arm);
  sql += absl::StrJoin(random_.DrawList({100, 20},
                                        [&] {
                                          const char* compound_operator =
                                              GenerateCompoundOperator();
                                          return compound_operator + arm();
                                        }),
                       "");
  return {sql + GenerateCompoundOrder(2), {{"r0"}, {"r1"}}};
}

const char* QueryGenerator::GenerateCompoundOperator() {
  return random_.DrawFrom({" UNION ALL ", " UNION ALL ", " UNION ", " EXCEPT ", " INTERSECT "});
}

// With ORDER BY, SQLite merges the sorted arms of a compound.
std::string QueryGenerator::GenerateCompoundOrder(size_t column_count) {
  const std::string order = random_.DrawOptional(45, [&] {
    const auto terms = random_.DrawList({100, 35}, [&] {
      const size_t ordinal = 1 + random_.DrawBelow(column_count);
      return absl::StrCat(ordinal, random_.DrawFrom({"", "", " DESC", " DESC", " COLLATE NOCASE"}));
    });
    return " ORDER BY " + absl::StrJoin(terms, ", ");
  });
  return order + random_.DrawFrom({"", "", "", " LIMIT 3", " LIMIT 50"});
}

// A plain query over a grouping in its FROM clause.
SqlFragment QueryGenerator::GenerateOuterQuery() {
  SqlFragment source =
      random_.DrawBranch([&] { return GenerateDerivedTable(GenerateNamedGrouping(1)); });
  const std::string join = random_.DrawOptional(25, [&] {
    return expressions_.FillForm(
        random_.DrawFrom({" JOIN lookup ON code = #c", " LEFT JOIN lookup ON code = #c"}),
        source.columns);
  });
  if (!join.empty()) source.columns = Concatenate(source.columns, schema_.lookup.columns);
  const Scope results = random_.DrawList(
      {100, 70, 40}, [&] { return expressions_.GenerateValue(source.columns, 25); });
  const SqlFragment list = GenerateResultList(results, false);
  std::string tail = random_.DrawOptional(
      50, [&] { return " WHERE " + expressions_.GenerateCondition(source.columns); });
  tail += random_.DrawOptional(
      30, [&] { return GenerateOrderAndLimit(source.columns, results, list); });
  return {absl::StrCat("SELECT ", list.sql, " FROM ", source.sql, join, tail), list.columns};
}

// A query with no grouping, which has a correlated aggregate.
SqlFragment QueryGenerator::GenerateRowQuery() {
  const SqlFragment source = GenerateSource(0);
  const Relation& relation = random_.DrawBool(50) ? schema_.other : schema_.lookup;
  Scope inner = relation.columns;
  for (Term& column : inner) column.sql = "q." + column.sql;
  const auto generate_subquery = [&] {
    const std::string value = expressions_.FillForm(
        random_.DrawFrom({"sum(#n)", "count(*)", "max(#c)", "total(#c) / count(DISTINCT #c)"}),
        inner);
    const std::string key = GenerateJoinKey({.columns = inner});
    const std::string outer_key = GenerateJoinKey(source);
    return Term{absl::StrCat("(SELECT ", value, " FROM ", relation.name, " AS q WHERE ", key, " = ",
                             outer_key, ")")};
  };
  Scope results = random_.DrawList({100, 20}, generate_subquery);
  results.append_range(random_.DrawList({90, 40}, [&] {
    return expressions_.GenerateValue(Concatenate(source.columns, results), 25);
  }));
  const SqlFragment list = GenerateResultList(results, false);
  const std::string tail = random_.DrawOptional(50, [&] {
    return GenerateOrderAndLimit(random_.DrawBool(50) ? source.columns : results, results, list);
  });
  return {absl::StrCat("SELECT ", list.sql, source.sql, tail), list.columns};
}

// SQLite compares these keys with an index's, and may scan the index in either direction to match.
Scope QueryGenerator::GenerateKeys(const SqlFragment& source) {
  if (!random_.DrawBool(targets_index_order_ ? 85 : 15) || source.indexes.empty()) {
    return random_.DrawList({100, 40, 12, 3}, [&] { return GenerateKey(source); });
  }
  // Consecutive index keys. The filter may constrain those before them.
  Scope keys = GetCoveredColumns(source.indexes[0]);
  if (random_.DrawBool(60) && keys.size() > 1) keys.erase(keys.begin());
  keys.resize(random_.DrawBool(50) ? 1 + random_.DrawBelow(keys.size()) : 1);
  if (random_.DrawBool(20)) keys.push_back(GenerateKey(source));
  if (random_.DrawBool(15)) std::ranges::reverse(keys);
  return keys;
}

// Indexed keys are frequent, because SQLite then chooses between an index and the sorter.
Term QueryGenerator::GenerateKey(const SqlFragment& source) {
  return random_.DrawBranch([&] {
    const bool is_indexed = random_.DrawBool(10) && !source.indexes.empty();
    if (is_indexed) return random_.DrawFrom(GetCoveredColumns(random_.DrawFrom(source.indexes)));
    return expressions_.GenerateValue(source.columns, 35);
  });
}

Scope QueryGenerator::GenerateResults(const Scope& source, const Scope& keys,
                                      const Scope& aggregates) {
  const Scope grouped = Concatenate(aggregates, keys);
  Scope results;
  const auto add = [&](size_t percent, const auto& make) {
    const Term term = random_.DrawOptional(percent, make);
    if (!term.sql.empty()) results.push_back(term);
  };
  for (const Term& term : Concatenate(keys, aggregates)) {
    if (!random_.DrawBool(10)) results.push_back(term);
  }
  add(20, [&] { return expressions_.GenerateValue(grouped, 100); });
  add(15, [&] { return expressions_.GenerateValue(source, 20); });
  add(5, [&] { return expressions_.GenerateWindow(grouped); });
  if (results.empty()) results.push_back(aggregates[0]);
  if (random_.DrawBool(15)) std::ranges::reverse(results);
  return results;
}

// The columns of the list have their aliases as names, or no name.
SqlFragment QueryGenerator::GenerateResultList(const Scope& results, bool named) {
  return random_.DrawBranch([&] {
    SqlFragment list{.columns = results};
    for (size_t i = 0; i < results.size(); ++i) {
      const bool aliased = random_.DrawBool(35) || named;
      // An alias that is also a column's name means one or the other, depending on the clause.
      const bool shadows = random_.DrawBool(10) && !named;
      std::string& alias = list.columns[i].sql;
      alias = !aliased ? "" : shadows ? "b" : absl::StrCat("r", i);
      absl::StrAppend(&list.sql, i ? ", " : "", results[i].sql, aliased ? " AS " : "", alias);
    }
    return list;
  });
}

// Returns the text of `term`, or its alias or ordinal if it is in the result list.
std::string QueryGenerator::GenerateReference(const Term& term, const Scope& results,
                                              const SqlFragment& list) {
  const size_t index = std::ranges::find(results, term.sql, &Term::sql) - results.begin();
  const size_t style = random_.DrawBelow(3);
  if (index == results.size() || style == 0) return AvoidOrdinal(term.sql);
  const std::string& alias = list.columns[index].sql;
  std::string reference = style == 1 || alias.empty() ? absl::StrCat(index + 1) : alias;
  return random_.DrawBool(4) ? reference + " COLLATE NOCASE" : reference;
}

std::string QueryGenerator::GenerateOrderAndLimit(const Scope& scope, const Scope& results,
                                                  const SqlFragment& list) {
  std::string sql = random_.DrawOptional(85, [&] {
    const auto terms = random_.DrawList({100, 35, 10}, [&] {
      const std::string term =
          GenerateReference(expressions_.GenerateValue(scope, 10), results, list);
      return term + random_.DrawFrom(
                        {"", " DESC", "", " DESC", " ASC", " NULLS LAST", " DESC NULLS FIRST"});
    });
    return " ORDER BY " + absl::StrJoin(terms, ", ");
  });
  return sql + random_.DrawOptional(45, [&] {
    return expressions_.FillForm(
        random_.DrawFrom({" LIMIT 1", " LIMIT 3", " LIMIT 10", " LIMIT #s", " LIMIT 100",
                          " LIMIT 2 OFFSET #s", " LIMIT 1, 4"}),
        scope);
  });
}

}  // namespace hashagg::fuzz
