// The physical plan of a scan: the operators that produce a grouping's rows.
//
//   SELECT name, sum(v) FROM t JOIN u ON u.id = t.user WHERE v > ?1 GROUP BY name
//
//   Project [name, v]
//     HashJoin [t.user = u.id]
//       Filter [v > ?1]
//         PageScan t [user, v]
//       PageScan u [rowid, name]
//
// A tree is immutable. Its expressions are nodes of the bound syntax tree, in which a parameter is
// a slot, so it holds no snapshot and no bound value. OperatorBuilder supplies those for each run.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/operators/sort_order_verifier.h"
#include "extension/planner/term.h"

namespace hashagg {

struct SubqueryPlan;

// One column of the batches that a scan produces.
struct Input {
  // How a UTF-16 database's text is read.
  enum Reading { kStored, kAsUtf8, kAsSummand };

  bool operator==(const Input& other) const { return sql == other.sql && reading == other.reading; }

  std::string sql;
  // For the direct scan, `sql` is CASE WHEN `condition` THEN `expr` END. Null stands for 1.
  const Expr* expr = nullptr;
  const Expr* condition = nullptr;
  bool is_subtype = false;  // Of `expr`, instead of its value.
  Reading reading = kStored;
};

struct OrderKey {
  bool operator==(const OrderKey&) const = default;

  ColumnId id;
  VerifiedSortKey order;
};
using OrderKeys = std::vector<OrderKey>;

// How each group's rows come to be in the order in which SQLite's plan visits them.
struct Ordering {
  enum Kind {
    kNative,         // They are.
    kUniqueMatches,  // They are if no join has two matches for a row, which each build checks.
    kArbitrary,      // The aggregator must prove from the values that order cannot matter.
    kVerified,       // They are if they ascend by `keys`, which is checked during the scan.
    kSorted,         // They are stored, and sorted stably by `keys`.
  };

  Kind kind = kNative;
  OrderKeys keys;
};

// Decodes a table, or a covering index, from the database's pages.
struct PageScan {
  size_t table = 0;
  std::string index;  // Empty for the table's own b-tree.
  std::vector<int> columns;
  // For each leading field of the b-tree's key, the comparisons with constants that bound it. All
  // fields but the last have an equality. Each comparison remains part of a Filter too.
  std::vector<std::vector<ColumnComparison>> key_range;
};

// Receives the rows of an SQL statement, which SQLite runs.
struct StatementScan {
  std::string sql;
  std::optional<size_t> table;  // Empty for the feed.
};

// Returns the rows of each child in turn. The children scan the arms of `table`.
struct UnionAll {
  size_t table = 0;
};

struct Filter {
  std::vector<Term> terms;
};

// Builds a hash table of its second child, and probes it with each row of its first. It keeps the
// order of the first child, and each row's matches are in the order of the second.
struct HashJoin {
  enum Kind {
    kInner,
    kLeft,   // Keeps the first child's rows that have no match.
    kRight,  // Ends with the second child's rows that have no match.
  };

  Kind kind = kInner;
  std::vector<JoinKey> keys;
  std::vector<Term> residual_terms;  // The rest of an outer join's ON clause.
  bool is_unique = false;            // A row has one match at most, or else the build fails.
};

// Builds the hash table of a subquery from its child.
struct SubqueryBuild {
  const SubqueryPlan* plan = nullptr;
};

// Its first child has the rows, and the others are SubqueryBuild operators.
struct Project {
  std::vector<Input> inputs;
  // Terms may be tested on other rows than in SQLite's plan, so none may be able to fail.
  bool reorders_terms = false;
};

struct Operator;
using OperatorPtr = std::shared_ptr<const Operator>;

struct Operator {
  std::variant<PageScan, StatementScan, UnionAll, Filter, HashJoin, SubqueryBuild, Project> node;
  std::vector<OperatorPtr> children;
  Ordering ordering;  // Of the root.
};

template <typename Node>
OperatorPtr MakeOperator(Node node, std::vector<OperatorPtr> children = {},
                         Ordering ordering = {}) {
  return std::make_shared<const Operator>(std::move(node), std::move(children),
                                          std::move(ordering));
}

// Returns `child` if there are no terms.
inline OperatorPtr AddFilter(std::vector<Term> terms, const OperatorPtr& child) {
  return terms.empty() ? child : MakeOperator(Filter{std::move(terms)}, {child});
}

}  // namespace hashagg
