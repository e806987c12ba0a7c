// Generates random grouping queries.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/expressions.h"
#include "tests/fuzz/schema.h"

namespace hashagg::fuzz {

// A SELECT, or what follows FROM, with the columns that it exposes.
struct SqlFragment {
  std::string sql;
  Scope columns;
  // Of the stored tables in a FROM clause. Filters and grouping keys favour the first.
  std::vector<Index> indexes;
  size_t star_column_count = 0;  // The columns that `*` expands to, or 0 if unknown.
};

// Generates one statement. Keeps references to its arguments.
class QueryGenerator {
 public:
  QueryGenerator(RandomSource& random, ExpressionGenerator& expressions, const Grammar& grammar,
                 const Schema& schema)
      : random_(random), expressions_(expressions), grammar_(grammar), schema_(schema) {}

  // A query with a grouping somewhere in it. Only the number of its columns is meaningful.
  SqlFragment GenerateQuery();

  // One grouping, whose columns have distinct names.
  SqlFragment GenerateNamedGrouping(int depth);

  // One to three GROUP BY queries that return `column_count` columns each, for a UNION ALL.
  std::vector<std::string> GenerateUnionArms(size_t column_count);

  // A FROM clause and perhaps a WHERE clause, each with a space before it.
  SqlFragment GenerateSource(int depth);

  // The WITH clause that must precede all that was written so far, if it needs one.
  std::string FormatWithClause() const;

 private:
  // sources.cc
  SqlFragment GenerateFrom(int depth);
  SqlFragment GenerateTable(int depth);
  SqlFragment ReferenceRelation(const Relation& relation);
  SqlFragment GenerateDerivedTable(const SqlFragment& select);
  SqlFragment GenerateProjection(int depth);
  SqlFragment GenerateUnionAll(const Relation& relation);
  SqlFragment GenerateJoin(const SqlFragment& left, const std::string& alias,
                           bool allows_self_join);
  SqlFragment GenerateGroupedTable(const Relation& relation);
  std::string GenerateJoinKey(const SqlFragment& source);
  std::string GenerateFilter(const SqlFragment& source);
  SqlFragment AddAlias(const SqlFragment& table, const std::string& prefix);
  SqlFragment AddIndexHint(SqlFragment table);

  // queries.cc
  SqlFragment GenerateGrouping(int depth, bool named);
  SqlFragment GenerateDistinct(int depth, bool named);
  SqlFragment GenerateCompound(int depth);
  std::string GenerateArm(int depth, size_t column_count);
  const char* GenerateCompoundOperator();
  std::string GenerateCompoundOrder(size_t column_count);
  SqlFragment GenerateOuterQuery();
  SqlFragment GenerateRowQuery();
  Term GenerateKey(const SqlFragment& source);
  Scope GenerateKeys(const SqlFragment& source);
  Scope GenerateResults(const Scope& source, const Scope& keys, const Scope& aggregates);
  SqlFragment GenerateResultList(const Scope& results, bool named);
  std::string GenerateReference(const Term& term, const Scope& results, const SqlFragment& list);
  std::string GenerateOrderAndLimit(const Scope& scope, const Scope& results,
                                    const SqlFragment& list);

  RandomSource& random_;
  ExpressionGenerator& expressions_;
  const Grammar& grammar_;
  const Schema& schema_;
  std::vector<std::string> common_tables_;
  // Favours a search on an index, keys from that index, and an aggregate that shows the row order.
  // A fault in the order of rows needs all three, which independent choices rarely combine.
  bool targets_index_order_ = false;
};

}  // namespace hashagg::fuzz
