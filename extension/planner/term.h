// The conditions of a scan, with what the planner knows about each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/common/compare.h"
#include "extension/sql/tree.h"

namespace hashagg {

// A bit for each index in JoinGraph::tables.
using TableMask = uint64_t;
inline TableMask GetTableBit(size_t table) { return TableMask{1} << table; }
inline bool IsSubset(TableMask part, TableMask whole) { return (part & ~whole) == 0; }

struct ColumnId {
  bool operator==(const ColumnId&) const = default;

  size_t table;  // An index in JoinGraph::tables.
  int column;    // An index in that table's columns, or Binding::kRowid for it and for its alias.
};

// A comparison that applies no conversion to `column`, so that an index on it could serve.
struct ColumnComparison {
  enum Kind { kEqual, kLowerBound, kUpperBound };

  Kind kind;
  ColumnId column;
  const Expr* value;
  std::optional<ColumnId> value_column;  // If `value` is a column too.
  TableMask value_tables;                // Never has the table of `column`.
  Collation collation;
};

// One term of a WHERE or an ON. USING and NATURAL give equalities with no expression of their own.
struct Term {
  std::vector<const Expr*> expressions() const {
    return whole != nullptr ? std::vector{whole} : std::vector{left, right};
  }

  const Expr* whole = nullptr;
  const Expr* left = nullptr;  // Both null unless it is an equality.
  const Expr* right = nullptr;

  TableMask tables = 0;  // Those that it reads.
  TableMask left_tables = 0;
  TableMask right_tables = 0;
  std::vector<ColumnComparison> comparisons;
  bool has_table_subquery = false;  // It needs the hash table of a subquery.
};

// One equality of a hash join.
struct JoinKey {
  const Expr* probe;
  const Expr* build;   // Null for the first column of a statement.
  bool build_is_left;  // Of the equality, which decides the collation.
};

// Returns `term` as a key, if it equates tables of `probe_tables` with tables of `build_tables`.
inline std::optional<JoinKey> MatchJoinKey(const Term& term, TableMask probe_tables,
                                           TableMask build_tables) {
  if (term.left_tables == 0 || term.right_tables == 0) return std::nullopt;
  if (IsSubset(term.left_tables, build_tables) && IsSubset(term.right_tables, probe_tables))
    return JoinKey{term.right, term.left, true};
  if (IsSubset(term.right_tables, build_tables) && IsSubset(term.left_tables, probe_tables))
    return JoinKey{term.left, term.right, false};
  return std::nullopt;
}

// Whether values that are equal under `known` are also equal under `required`.
inline bool ImpliesEquality(Collation known, Collation required) {
  return known == required || known == Collation::kBinary;
}

}  // namespace hashagg
