// The FROM and WHERE clauses of QueryGenerator.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "tests/fuzz/names.h"
#include "tests/fuzz/queries.h"

namespace hashagg::fuzz {
namespace {

constexpr int kMaxDepth = 2;
// Bounds the size of a self-join, which is quadratic.
constexpr size_t kMaxSelfJoinRowCount = 100;

// Reals at the limits of int64, and where a double stops representing every integer.
constexpr const char* kExtremeRealForms[] = {
    "#c * -9223372036854775808.0", "#c * 9223372036854775807.0", "#c - 9223372036854775808.0",
    "#c + 9007199254740992.0", "#c"};

SqlFragment ApplyAlias(SqlFragment rows, const std::string& alias) {
  absl::StrAppend(&rows.sql, " AS ", alias);
  const auto qualify = [&](Term& column) { column.sql = absl::StrCat(alias, ".", column.sql); };
  for (Term& column : rows.columns) qualify(column);
  for (Index& index : rows.indexes) {
    for (IndexExpression& key : index.keys) qualify(key.column);
    if (index.predicate) qualify(index.predicate->column);
  }
  return rows;
}

}  // namespace

SqlFragment QueryGenerator::GenerateSource(int depth) {
  SqlFragment source = random_.DrawBranch([&] { return GenerateFrom(depth); });
  const bool has_index = !source.indexes.empty();
  if (has_index) {
    // Only a multi-column index can serve both the filter and the grouping.
    const auto rest = std::ranges::stable_partition(
        source.indexes, [](const Index& index) { return index.keys.size() > 1; });
    const size_t multi_column_count = source.indexes.size() - rest.size();
    const size_t candidate_count =
        targets_index_order_ && multi_column_count > 0 ? multi_column_count : source.indexes.size();
    std::swap(source.indexes[0], source.indexes[random_.DrawBelow(candidate_count)]);
  }
  if (random_.DrawBool(15) && has_index) source.columns = GetCoveredColumns(source.indexes[0]);
  source.sql = " FROM " + source.sql;
  const size_t filter_percent = !has_index ? 35 : targets_index_order_ ? 90 : 50;
  source.sql +=
      random_.DrawOptional(filter_percent, [&] { return " WHERE " + GenerateFilter(source); });
  return source;
}

std::string QueryGenerator::GenerateFilter(const SqlFragment& source) {
  if (!random_.DrawBool(targets_index_order_ ? 100 : 55) || source.indexes.empty())
    return expressions_.GenerateCondition(source.columns);
  std::string sql = random_.DrawBranch(
      [&] { return GenerateIndexCondition(random_, expressions_, source.indexes[0]); });
  sql += random_.DrawOptional(15, [&] {
    return " OR " + GenerateIndexCondition(random_, expressions_, random_.DrawFrom(source.indexes));
  });
  return sql + random_.DrawOptional(
                   15, [&] { return " AND " + expressions_.GenerateCondition(source.columns); });
}

std::string QueryGenerator::FormatWithClause() const {
  if (common_tables_.empty()) return "";
  return absl::StrCat("WITH ", absl::StrJoin(common_tables_, ", "), " ");
}

SqlFragment QueryGenerator::GenerateFrom(int depth) {
  const SqlFragment table = random_.DrawBranch([&] { return GenerateTable(depth); });
  SqlFragment joined = random_.DrawOptional(depth == 0 ? 35 : 12, [&] {
    const bool allows_self_join = depth == 0 && table.sql == schema_.facts.name &&
                                  schema_.facts.row_count <= kMaxSelfJoinRowCount;
    SqlFragment rows = AddIndexHint(AddAlias(table, "s"));
    rows = random_.DrawBranch([&] { return GenerateJoin(rows, "j", allows_self_join); });
    for (const char* alias : {"k", "m"}) {
      SqlFragment wider = random_.DrawOptional(depth == 0 ? 30 : 10,
                                               [&] { return GenerateJoin(rows, alias, false); });
      if (!wider.sql.empty()) rows = std::move(wider);
    }
    return rows;
  });
  if (!joined.sql.empty()) return joined;
  return AddIndexHint(random_.DrawBool(10) ? AddAlias(table, "s") : table);
}

SqlFragment QueryGenerator::AddAlias(const SqlFragment& table, const std::string& prefix) {
  return ApplyAlias(table, GenerateName(random_, prefix, 10));
}

SqlFragment QueryGenerator::AddIndexHint(SqlFragment table) {
  table.sql += random_.DrawOptional(10, [&]() -> std::string {
    if (table.indexes.empty()) return "";
    const Index index = random_.DrawFrom(table.indexes);
    // INDEXED BY a partial index is an error unless the WHERE clause implies its predicate.
    return index.name.empty() || index.predicate ? " NOT INDEXED" : " INDEXED BY " + index.name;
  });
  return table;
}

SqlFragment QueryGenerator::GenerateTable(int depth) {
  if (random_.DrawBool(targets_index_order_ ? 75 : 0)) return ReferenceRelation(schema_.facts);
  if (depth < kMaxDepth && random_.DrawBool(15)) {
    if (random_.DrawBool(8)) return GenerateDerivedTable(GenerateCompound(depth + 1));
    return GenerateDerivedTable(random_.DrawBool(30) ? GenerateNamedGrouping(depth + 1)
                                                     : GenerateProjection(depth + 1));
  }
  if (random_.DrawBool(4)) return GenerateUnionAll(schema_.facts);
  if (random_.DrawBool(1)) {
    return {.sql = "(VALUES (1, 'a'), (1.0, 'A'), (NULL, 2), (2, NULL))",
            .columns = {{"column1"}, {"column2"}},
            .star_column_count = 2};
  }
  if (random_.DrawBool(1)) {
    return {R"(json_each('[1, 1.0, "a", "A", null, [2], [2]]'))", {{"value"}, {"type"}, {"key"}}};
  }
  if (random_.DrawBool(15)) return ReferenceRelation(random_.DrawFrom(schema_.views));
  return ReferenceRelation(random_.DrawBool(10) ? schema_.other : schema_.facts);
}

SqlFragment QueryGenerator::ReferenceRelation(const Relation& relation) {
  SqlFragment rows{relation.name, relation.columns, relation.indexes, relation.columns.size()};
  if (random_.DrawBool(12) && relation.has_rowid) {
    rows.columns.push_back({"rowid", Kind::kInteger, true});
    rows.indexes.push_back({.keys = {{rows.columns.back()}}});
  }
  return rows;
}

// `select` as a subquery or as a common table.
SqlFragment QueryGenerator::GenerateDerivedTable(const SqlFragment& select) {
  SqlFragment rows{.columns = select.columns, .star_column_count = select.columns.size()};
  if (!random_.DrawBool(40)) {
    rows.sql = absl::StrCat("(", select.sql, ")");
    return rows;
  }
  rows.sql = GenerateName(random_, absl::StrCat("w", common_tables_.size()), 10);
  const char* hint = random_.DrawFrom({"", "", "MATERIALIZED ", "NOT MATERIALIZED "});
  common_tables_.push_back(absl::StrCat(rows.sql, " AS ", hint, "(", select.sql, ")"));
  return rows;
}

SqlFragment QueryGenerator::GenerateProjection(int depth) {
  const SqlFragment source = GenerateSource(depth);
  const auto value = [&] { return expressions_.GenerateValue(source.columns, 30); };
  const Scope results = random_.DrawList({100, 90, 70, 40}, value);
  const SqlFragment list = GenerateResultList(results, true);
  SqlFragment select{absl::StrCat("SELECT ", list.sql, source.sql), list.columns};
  const std::string arm = random_.DrawOptional(25, [&] {
    Scope values = results;
    for (Term& term : values) term = expressions_.GenerateValue(schema_.other.columns, 20);
    const char* compound_operator = GenerateCompoundOperator();
    return absl::StrCat(compound_operator, "SELECT ", JoinTerms(values), " FROM ",
                        schema_.other.name, GenerateCompoundOrder(values.size()));
  });
  select.sql += arm;
  if (!arm.empty()) {
    for (Term& column : select.columns) column = {column.sql};
    return select;
  }
  select.sql += random_.DrawOptional(
      25, [&] { return GenerateOrderAndLimit(source.columns, results, list); });
  return select;
}

// Most columns are the same in every arm, as they are in a view over partitions.
SqlFragment QueryGenerator::GenerateUnionAll(const Relation& relation) {
  const SqlFragment table = ReferenceRelation(relation);
  const Scope results = random_.DrawList(
      {100, 90, 70, 40}, [&] { return expressions_.GenerateValue(table.columns, 15); });
  SqlFragment select = GenerateResultList(results, true);
  const auto generate_arm = [&] {
    Scope values = results;
    for (Term& term : values) {
      if (random_.DrawBool(8)) term = expressions_.GenerateValue(table.columns, 15);
      if (random_.DrawBool(10)) term = {random_.DrawFrom({"NULL", "2", "'2'", "'a'"})};
    }
    const std::string filter =
        random_.DrawOptional(40, [&] { return " WHERE " + GenerateFilter(table); });
    return absl::StrCat(" UNION ALL SELECT ", JoinTerms(values), " FROM ", table.sql, filter);
  };
  select.sql = absl::StrCat("SELECT ", select.sql, " FROM ", table.sql,
                            absl::StrJoin(random_.DrawList({100, 25}, generate_arm), ""));
  for (Term& column : select.columns) column = {column.sql};
  return GenerateDerivedTable(select);
}

SqlFragment QueryGenerator::GenerateJoin(const SqlFragment& left, const std::string& alias,
                                         bool allows_self_join) {
  const std::array relations = {&schema_.lookup,
                                &schema_.lookup,
                                &schema_.lookup,
                                &schema_.other,
                                &schema_.other,
                                &schema_.extremes,
                                allows_self_join ? &schema_.facts : &schema_.lookup};
  const Relation& relation = *random_.DrawFrom(relations);
  const SqlFragment grouped = random_.DrawOptional(15, [&] {
    return random_.DrawBool(20) ? GenerateUnionAll(relation) : GenerateGroupedTable(relation);
  });
  const SqlFragment right =
      AddIndexHint(AddAlias(grouped.sql.empty() ? ReferenceRelation(relation) : grouped, alias));
  SqlFragment joined{.columns = left.columns, .indexes = left.indexes};
  joined.columns.insert(joined.columns.end(), right.columns.begin(), right.columns.end());
  joined.indexes.insert(joined.indexes.end(), right.indexes.begin(), right.indexes.end());

  const char* join = random_.DrawBool(8) && grammar_.has_right_join
                         ? random_.DrawFrom({" RIGHT JOIN ", " FULL JOIN "})
                         : random_.DrawFrom({" JOIN ", " LEFT JOIN ", " JOIN ", " CROSS JOIN "});
  const bool is_first_join = alias == "j";
  if (random_.DrawBool(15)) {
    joined.sql = right.sql + join + (is_first_join ? left.sql : "(" + left.sql + ")");
  } else {
    joined.sql = left.sql + join + right.sql;
  }
  if (random_.DrawBool(25) && is_first_join && left.columns[0].sql.ends_with(".a") &&
      relation.columns[0].sql == "a" && grouped.sql.empty()) {
    joined.sql += " USING (a)";
    return joined;
  }
  const std::string right_key = GenerateJoinKey(right);
  const std::string left_key =
      &relation == &schema_.extremes
          ? expressions_.FillForm(random_.DrawFrom(kExtremeRealForms), left.columns)
          : GenerateJoinKey(left);
  joined.sql +=
      " ON " + (random_.DrawBool(50) ? left_key + " = " + right_key : right_key + " = " + left_key);
  joined.sql += random_.DrawOptional(12, [&] {
    const std::string second_key = GenerateJoinKey(right);
    return " AND " + second_key + " = " + GenerateJoinKey(left);
  });
  joined.sql += random_.DrawOptional(15, [&] { return " AND " + GenerateFilter(joined); });
  return joined;
}

// A grouping of `relation` by its first column, as an input of a join.
SqlFragment QueryGenerator::GenerateGroupedTable(const Relation& relation) {
  const std::string value =
      expressions_.FillForm(random_.DrawFrom({"sum(#n)", "min(#c)", "count(*)"}), relation.columns);
  return GenerateDerivedTable(
      {.sql = absl::StrCat("SELECT ", relation.columns[0].sql, " AS g0, ", value, " AS g1 FROM ",
                           relation.name, " GROUP BY 1"),
       .columns = {{"g0"}, {"g1"}}});
}

std::string QueryGenerator::GenerateJoinKey(const SqlFragment& source) {
  return random_.DrawBranch([&] {
    if (!random_.DrawBool(55)) return source.columns[0].sql;
    if (random_.DrawBool(50) && !source.indexes.empty()) {
      return random_.DrawFrom(source.indexes).keys[0].column.sql;
    }
    return expressions_.GenerateValue(source.columns, 15).sql;
  });
}

}  // namespace hashagg::fuzz
