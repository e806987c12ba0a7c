// The logical plan of a scan: its tables, terms and subqueries, with no order of joins.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/operators/grouping_spec.h"
#include "extension/planner/access_plan.h"
#include "extension/planner/context.h"
#include "extension/planner/term.h"

namespace hashagg {

// How the direct scan computes a subquery in an expression.
struct SubqueryPlan {
  enum Kind {
    kConstant,   // SQLite runs `sql` once.
    kIn,         // Uncorrelated. The rest probe a hash table of `table` by `keys`, as this does.
    kExists,     // Also a correlated IN, where NULL and false have the same effect.
    kLookup,     // `result` of the first match.
    kAggregate,  // `result`, from `aggregates` over all matches.
  };

  struct AggregateCall {
    const Expr* call;
    AggregateSpec spec;  // Without arguments.
  };

  const Expr* expr = nullptr;
  Kind kind = kConstant;
  ExprType type;  // Of its value, or of its column for IN.
  std::string sql;
  std::vector<const Relation*> statement_tables;  // What SQLite reads, if it runs the subquery.

  size_t table = 0;
  std::vector<Term> filters;
  std::vector<JoinKey> keys;
  const Expr* result = nullptr;
  std::vector<AggregateCall> aggregates;
  bool has_group_by = false;     // So there is no result without a match.
  bool is_order_native = false;  // SQLite visits a key's rows in the order of the table.
  bool may_miss_null = false;    // SQLite may look for a NULL at the wrong end of an index.
};

// A FROM clause as SQLite flattens it. Methods throw FallbackError.
struct JoinGraph {
  // One SELECT of a UNION ALL.
  struct Arm {
    size_t table;
    const SelectCore* core;
  };

  struct Table {
    const TableRef* source = nullptr;
    const Relation* relation = nullptr;  // Null if its rows are those of `sql` or of `arms`.
    std::string sql;
    std::vector<Arm> arms;
    std::vector<ExprType> types;     // Of its columns, if it has no relation.
    std::optional<AccessPath> loop;  // SQLite's. Empty if it has several, or none that is known.
    bool is_left_joined = false;
    std::vector<Term> on;      // Of a left join, or all terms of a subquery or an arm.
    std::vector<int> columns;  // Those that the scan's expressions read.
  };

  TableMask GetJoinedTables() const {
    return joined_count == 0 ? 0 : ~TableMask{0} >> (64 - joined_count);
  }
  std::string GetName(size_t table) const;
  const SubqueryPlan* FindSubquery(const Expr& expr) const;

  // Each takes a name that is bound to a column. Exactly one of them finds something.
  std::optional<ColumnId> FindOwnColumn(const Expr& column, Context& context) const;
  const Expr* FindFlattenedDefinition(const Expr& column) const;

  // Returns the column of a table that `expr` is, behind aliases and flattened subqueries.
  std::optional<ColumnId> FindColumn(const Expr& expr, Context& context) const;

  // Visits each node of `expr`, following aliases, the columns of flattened subqueries, and the
  // outer sides of a planned subquery's keys.
  void ForEachNode(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) const;
  void ForEachColumn(const Expr& expr, Context& context,
                     absl::FunctionRef<void(ColumnId)> visit) const;
  TableMask GetTableMask(const Expr& expr) const;

  ExprType GetType(ColumnId id, Context& context) const;
  ExprType GetType(const Expr& expr, Context& context) const;

  // Fills in all but the expressions of `term`. Its subqueries must have been planned.
  void AnalyzeTerm(Term& term, Context& context) const;

  std::string_view text;  // Of the query.
  // First the `joined_count` tables of the FROM clause, in the order of SQLite's loops, and then
  // those of arms and subqueries.
  std::vector<Table> tables;
  size_t joined_count = 0;
  std::vector<Term> where;
  std::deque<SubqueryPlan> subqueries;

 private:
  std::optional<size_t> FindTable(const TableRef& source) const;
};

// Appends the AND-connected terms of `condition`, which may be null.
void AppendTerms(const Expr* condition, std::vector<Term>& terms);

// A column of a subquery has a collation, and never an explicit one.
ExprType GetSubqueryColumnType(ExprType definition_type);

}  // namespace hashagg
