#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "extension/planner/context.h"
#include "extension/sql/printer.h"
#include "extension/sql/tree.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

// What a SELECT groups by and computes, by SQLite's rules. It decides nothing about how.
struct GroupingAnalysis {
  enum Kind {
    kGroupBy,
    kUngrouped,  // Aggregates with no GROUP BY.
    kDistinct,   // SELECT DISTINCT, whose keys are its results.
    kRows,       // No grouping, but a correlated aggregate. See row_query.h.
  };

  struct Key {
    const Expr* expr;
    std::string canonical;
    Collation collation;
  };

  // The kind of grouping that `core` is, if any.
  static std::optional<Kind> FindKind(const SelectCore& core, Context& context);

  // `source` prints expressions for a query on the core's FROM clause. Throws FallbackError.
  GroupingAnalysis(const SelectCore& core, Kind kind, Context& context, const Printer& source);

  // The key that `expr` is, if any.
  std::optional<size_t> FindKey(const Expr& expr) const;
  ExprType GetType(const Expr& expr) const;
  bool IsOwnColumn(const Expr& expr) const;
  // Results, ORDER BY, windows and the terms of HAVING that stay: what is computed once per group.
  std::vector<const Expr*> GetGroupExpressions() const;

  const SelectCore& core;
  const Select& select;
  const Kind kind;
  const bool owns_tail;  // ORDER BY and LIMIT are its own, and not a compound's.
  const bool is_statement;

  std::string with;  // The CTEs that it needs, and its FROM clause without the keyword.
  std::string from;

  std::vector<Key> keys;
  std::vector<const Expr*> having;
  std::vector<const Expr*> moved_terms;   // From HAVING to WHERE.
  std::vector<const Expr*> aggregates;    // Every call, in the order in which SQLite meets them.
  std::vector<const Expr*> bare_columns;  // Every use of a column outside those.
  bool has_window = false;
  // An aggregate in a subquery uses this core's columns, so it may belong to this core.
  bool has_inner_aggregate = false;
  // SQLite may apply a term of HAVING to rows, where we apply it to groups.
  bool having_may_split_groups = false;

 private:
  void ProbeColumns(const Printer& source);
  void SplitHaving();
  bool IsMadeOfKeys(const Expr& term) const;
  void Collect(const Expr& expr);

  Context& context_;
  std::map<std::string, ExprType> column_types_;  // By canonical form.
};

}  // namespace hashagg
