// The order of a join's rows is a sort key: for each loop, outermost first, the fields of its
// b-tree. Two plans give a group its rows in the same order if their sort keys are equal once every
// field that is constant among rows that tie so far has been dropped.
//
//   SELECT c.id, sum(amount) FROM customers c JOIN orders o ON o.customer = c.id GROUP BY c.id
//
//   SQLite:  SCAN c, SEARCH o (customer=?)   c.rowid, o.customer, o.rowid   reduces to   o.rowid
//   direct:  scan o, probe c                 o.rowid, c.rowid               reduces to   o.rowid
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/hash/key_sort.h"
#include "extension/planner/join_graph.h"
#include "extension/planner/operator_tree.h"

namespace hashagg {

// The direction in which SQLite reads all b-trees of a nest of loops.
enum class Direction { kForward, kBackward, kUnknown };

// The order in which one loop visits the rows of a table.
struct LoopOrder {
  size_t table;
  std::optional<OrderKeys> keys;  // Empty if it is unknown.
};

// An empty `index` means the table's own b-tree.
LoopOrder GetBtreeOrder(const JoinGraph& graph, size_t table, const std::string& index,
                        Context& context);
LoopOrder GetLoopOrder(const JoinGraph& graph, size_t table, const std::optional<AccessPath>& loop,
                       Context& context);
// Returns the orders of SQLite's loops over the joined tables.
std::vector<LoopOrder> GetNativeOrders(const JoinGraph& graph, Direction direction,
                                       Context& context);

// The tables and columns that are the same for a set of rows of a join, given those that have been
// added, the join's equalities and the unique keys.
class Dependencies {
 public:
  Dependencies(const JoinGraph& graph, Context& context);

  void AddTable(size_t table);
  // The rows' values are equal under `collation`, or all NULL.
  void AddColumn(ColumnId id, Collation collation);
  // Adds each key of a grouping that is a column.
  void AddGroupKeys(std::span<const KeyColumn> keys, std::span<const Input> inputs);
  // A row of `probe_tables` matches at most one row of `table`, which the caller verifies.
  void AssumeUniqueMatch(size_t table, TableMask probe_tables);

  bool HasTable(size_t table) const { return (tables_ & GetTableBit(table)) != 0; }
  bool HasColumn(ColumnId id, Collation collation) const {
    return HasColumn(id, collation, /*requires_non_null=*/false);
  }

  // Returns the keys that order the rows, or nothing if a loop of unknown order matters.
  std::optional<OrderKeys> Reduce(const std::vector<LoopOrder>& loops) const;

 private:
  struct KnownColumn {
    ColumnId id;
    Collation collation;
    bool is_non_null;  // Unless the whole row is the NULL row of a left join.
  };

  bool HasColumn(ColumnId id, Collation collation, bool requires_non_null) const;
  bool HasUniqueKey(size_t table) const;
  bool ApplyEqualities(const std::vector<Term>& terms, TableMask target_tables);
  void Propagate();

  const JoinGraph& graph_;
  Context& context_;
  TableMask tables_ = 0;
  std::vector<KnownColumn> columns_;
  std::vector<std::pair<size_t, TableMask>> unique_matches_;
};

// Where `loops` meet the rows already grouped, returns the order of the groups as one of `keys`.
std::optional<SortOrder> FindGroupOrder(const JoinGraph& graph, const std::vector<LoopOrder>& loops,
                                        std::span<const KeyColumn> keys,
                                        std::span<const Input> inputs, Context& context);

}  // namespace hashagg
