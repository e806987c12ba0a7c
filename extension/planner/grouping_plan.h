// How one grouping is computed, and handed back to SQLite.
//
//   SELECT k, sum(v) + 1 FROM t WHERE v > 0 GROUP BY k HAVING count(*) > 5
//
//   scan:   SELECT hashagg_feed(k, v) FROM t WHERE v > 0      or the same rows from the pages
//   spec:   key 0; sum(1), count()
//   outer:  SELECT `#0`, coalesce(`#1`, NULL) + 1 FROM hashagg_groups_1(...)
//           GROUP BY `#k0` HAVING coalesce(`#2`, NULL) > 5
//
// The outer query is still a grouping, of rows that arrive grouped. So SQLite plans all around it
// as it did before, and tells the inner table in which direction it would have sorted each key.
#pragma once

#include <optional>
#include <vector>

#include "core/common/hash_map.h"
#include "core/hash/key_sort.h"
#include "core/operators/grouping_spec.h"
#include "extension/sql/tree.h"
#include "extension/sqlite/affinity.h"
#include "extension/sqlite/catalog.h"

namespace hashagg {

// A column of the inner table.
struct GroupColumn {
  ExprType type;
  // A column of the groups; or, if `replayed`, one of the values in a buffered row.
  size_t index;
  bool replayed = false;
  std::optional<size_t> subtype = std::nullopt;  // The buffered value that holds its subtype.
};

// The work on finished groups that the engine may take over from the outer query. Each part is used
// only if its expressions compile.
struct GroupPostprocessing {
  std::vector<const Expr*> having;
  std::vector<const Expr*>
      limit_terms;             // LIMIT and OFFSET, whose sum is the number of groups needed.
  bool may_stop_scan = false;  // The scan may stop at that number.
  const OrderTerm* top_n_term = nullptr;  // Only that many groups, by this term, need sorting.
  std::vector<const Expr*> projection;  // The results, if nothing else is left for an outer query.
};

// The HashAggregate operator of one grouping. Its child is one of the alternatives of its scan.
struct GroupingPlan {
  // Returns the index in `columns` of the column that stands for `expr`, if one does.
  std::optional<size_t> FindColumn(const Expr& expr) const {
    const auto found = column_by_expr.find(&expr);
    return found != column_by_expr.end() ? std::optional(found->second) : std::nullopt;
  }

  const SelectCore* core = nullptr;
  size_t scan_index = 0;     // In StatementPlan::scans. Other groupings may have the same.
  bool is_distinct = false;  // SELECT DISTINCT, as opposed to GROUP BY.
  GroupingSpec spec;
  std::optional<SortOrder> order;  // Unless SQLite chooses it.
  // In a replay SQLite computes the aggregates, from each group's rows in this column of the
  // groups.
  std::optional<size_t> buffered_rows;
  std::vector<GroupColumn> columns;
  HashMap<const Expr*, size_t> column_by_expr;
  std::optional<GroupPostprocessing> postprocessing;
  // The plan is valid only while none of these has the rowid -2^63.
  std::vector<const Relation*> rowid_searched_tables;
};

}  // namespace hashagg
