#include "extension/planner/join_order.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "extension/planner/access_selection.h"
#include "extension/planner/uniqueness.h"

namespace hashagg {
namespace {

// Removes and returns the terms that read only `tables`.
std::vector<Term> ExtractTerms(std::vector<Term>& terms, TableMask tables) {
  std::vector<Term> extracted;
  std::erase_if(terms, [&](const Term& term) {
    if (IsSubset(term.tables, tables)) extracted.push_back(term);
    return IsSubset(term.tables, tables);
  });
  return extracted;
}

// The rows of one table after its filters.
struct TableScan {
  OperatorPtr root;
  double cost = 0;
  std::string index;
};

// Scans the b-tree that SQLite reads for each arm of `table`.
TableScan PlanUnionAll(const JoinGraph& graph, size_t table, const std::vector<Term>& terms,
                       CostModel& costs, Context& context) {
  std::vector<OperatorPtr> children;
  double cost = 0;
  for (const JoinGraph::Arm& arm : graph.tables[table].arms) {
    const JoinGraph::Table& scanned = graph.tables[arm.table];
    const std::vector<PageScan> scans =
        ListPageScans(graph, arm.table, scanned.columns, {}, costs, context);
    const auto scan = std::ranges::find(scans, scanned.loop->index, &PageScan::index);
    if (scan == scans.end())
      ThrowFallback(FallbackCode::kUnsupportedSource, "The index ", scanned.loop->index,
                    " lacks a column of the UNION ALL ", graph.GetName(table), ".");
    children.push_back(AddFilter(scanned.on, MakeOperator(*scan)));
    cost += costs.EstimateScanCost(*scan);
  }
  return {AddFilter(terms, MakeOperator(UnionAll{table}, std::move(children))), cost};
}

// Takes the b-tree at `scan_index` of those that have the columns, or else the cheapest.
std::optional<TableScan> PlanTableScan(const JoinGraph& graph, size_t table,
                                       const std::vector<int>& columns,
                                       const std::vector<Term>& terms,
                                       std::optional<size_t> scan_index, CostModel& costs,
                                       Context& context) {
  if (graph.tables[table].relation == nullptr) {
    if (scan_index.value_or(0) > 0) return std::nullopt;
    if (!graph.tables[table].arms.empty()) return PlanUnionAll(graph, table, terms, costs, context);
    return TableScan{AddFilter(terms, MakeOperator(StatementScan{graph.tables[table].sql, table}))};
  }
  const std::vector<PageScan> scans = ListPageScans(graph, table, columns, terms, costs, context);
  if (scan_index.value_or(0) >= scans.size()) return std::nullopt;
  const PageScan& scan = scan_index
                             ? scans[*scan_index]
                             : *std::ranges::min_element(scans, {}, [&](const PageScan& other) {
                                 return costs.EstimateScanCost(other);
                               });
  return TableScan{AddFilter(terms, MakeOperator(scan)), costs.EstimateScanCost(scan), scan.index};
}

bool HasIntegerKey(const JoinGraph& graph, const std::vector<JoinKey>& keys, Context& context) {
  return keys.size() == 1 && keys[0].build != nullptr &&
         graph.GetType(*keys[0].build, context).affinity == Affinity::kInteger;
}

class JoinTreePlanner {
 public:
  JoinTreePlanner(const JoinGraph& graph, const JoinTreeOptions& options, CostModel& costs,
                  Context& context)
      : graph_(graph), options_(options), costs_(costs), context_(context), where_(graph.where) {}

  std::optional<JoinTree> Plan() && {
    const size_t driver = options_.driver;
    const bool is_left_joined = graph_.tables[driver].is_left_joined;
    if (is_left_joined && !AddRightJoinStep()) return std::nullopt;
    if (!AddSteps()) return std::nullopt;

    std::vector<Term> on = graph_.tables[driver].on;
    const std::optional<TableScan> scan =
        ScanTable(driver, ExtractTerms(is_left_joined ? on : where_, GetTableBit(driver)),
                  options_.driver_scan_index);
    if (!scan) return std::nullopt;
    const std::optional<AccessPath>& loop = graph_.tables[driver].loop;
    tree_.reads_native_btree = graph_.tables[driver].relation != nullptr && loop &&
                               loop->method <= AccessPath::kIndex && loop->index == scan->index;
    tree_.root = JoinChildren(driver, scan->root, on);

    return std::move(tree_);
  }

 private:
  // How one table is joined.
  struct Step {
    size_t table;
    size_t parent;  // The table whose rows probe it: the driver, or the root of a build side.
    TableMask probe_tables;
    HashJoin::Kind kind;
    bool is_unique;
  };

  // Whether the equalities of `terms` with constants or `probe_tables` find one row of `table`.
  bool HasUniqueMatch(size_t table, const std::vector<Term>& terms, TableMask probe_tables,
                      bool allows_constants = true) const {
    const Relation* relation = graph_.tables[table].relation;
    return relation != nullptr &&
           CoversUniqueKey(*relation, context_,
                           [&](int column, Collation collation, bool /*may_be_null*/) {
                             return std::ranges::any_of(terms, [&](const Term& term) {
                               return std::ranges::any_of(
                                   term.comparisons, [&](const ColumnComparison& equality) {
                                     return equality.kind == ColumnComparison::kEqual &&
                                            equality.column == ColumnId{table, column} &&
                                            ImpliesEquality(equality.collation, collation) &&
                                            IsSubset(equality.value_tables, probe_tables) &&
                                            (allows_constants || equality.value_tables != 0);
                                   });
                             });
                           });
  }

  TableMask GetOnTables(size_t table) const {
    TableMask tables = 0;
    for (const Term& term : graph_.tables[table].on) tables |= term.tables;
    return tables & ~GetTableBit(table);
  }

  // For `parent LEFT JOIN driver`, the driver probes the parent.
  bool AddRightJoinStep() {
    const size_t driver = options_.driver;
    if (!std::has_single_bit(GetOnTables(driver))) return false;
    const size_t parent = std::countr_zero(GetOnTables(driver));
    if (graph_.tables[parent].is_left_joined ||
        !HasUniqueMatch(parent, graph_.tables[driver].on, GetTableBit(driver),
                        /*allows_constants=*/false))
      return false;
    steps_.push_back({parent, driver, GetTableBit(driver), HashJoin::kRight, /*is_unique=*/true});
    return tree_.has_right_join = true;
  }

  std::optional<Step> MakeStep(size_t table, TableMask joined) const {
    if (graph_.tables[table].is_left_joined) {
      if (!IsSubset(GetOnTables(table), joined)) return std::nullopt;
      return Step{table, options_.driver, GetOnTables(table), HashJoin::kLeft,
                  HasUniqueMatch(table, graph_.tables[table].on, joined)};
    }
    Step step{table, options_.driver, 0, HashJoin::kInner,
              HasUniqueMatch(table, graph_.where, joined)};
    if (step.is_unique && HasUniqueMatch(table, graph_.where, GetTableBit(options_.driver))) {
      step.probe_tables = GetTableBit(options_.driver);
      return step;
    }
    for (const Step& parent : steps_) {
      if (step.is_unique && parent.kind == HashJoin::kInner &&
          HasUniqueMatch(table, graph_.where, GetTableBit(parent.table)))
        return Step{table, parent.table, GetTableBit(parent.table), HashJoin::kInner,
                    /*is_unique=*/true};
    }
    for (const Term& term : graph_.where) {
      if (MatchJoinKey(term, joined, GetTableBit(table))) step.probe_tables |= term.tables & joined;
    }
    return step;
  }

  bool AddSteps() {
    TableMask joined = GetTableBit(options_.driver);
    for (const Step& step : steps_) joined |= GetTableBit(step.table);
    while (joined != graph_.GetJoinedTables()) {
      std::vector<Step> candidates;
      for (size_t table = 0; table < graph_.joined_count; ++table) {
        if (const std::optional<Step> step =
                (joined & GetTableBit(table)) == 0 ? MakeStep(table, joined) : std::nullopt)
          candidates.push_back(*step);
      }
      if (candidates.empty()) return false;
      steps_.push_back(std::ranges::min(candidates, {}, [](const Step& step) {
        return std::pair(!step.is_unique, step.probe_tables == 0);
      }));
      joined |= GetTableBit(steps_.back().table);
    }
    return true;
  }

  TableMask GetSubtreeTables(size_t root) const {
    TableMask tables = GetTableBit(root);
    for (const Step& step : steps_) {
      if ((tables & GetTableBit(step.parent)) != 0) tables |= GetTableBit(step.table);
    }
    return tables;
  }

  std::optional<TableScan> ScanTable(size_t table, const std::vector<Term>& terms,
                                     std::optional<size_t> scan_index) {
    std::vector<int> columns = graph_.tables[table].columns;
    for (const OrderKey& key : options_.sort_keys) {
      if (key.id.table == table && !std::ranges::contains(columns, key.id.column))
        columns.push_back(key.id.column);
    }
    std::optional<TableScan> scan =
        PlanTableScan(graph_, table, columns, terms, scan_index, costs_, context_);
    if (!scan) return scan;
    tree_.cost += scan->cost;
    tree_.order.push_back(GetBtreeOrder(graph_, table, scan->index, context_));
    return scan;
  }

  // Joins the sides that `parent` probes to its `rows`. `right_join_terms` is what is left of the
  // ON clause of a driver that is left-joined.
  OperatorPtr JoinChildren(size_t parent, OperatorPtr rows,
                           const std::vector<Term>& right_join_terms) {
    std::vector<Step> pending;
    std::ranges::copy_if(steps_, std::back_inserter(pending),
                         [&](const Step& step) { return step.parent == parent; });
    TableMask joined = GetTableBit(parent);
    while (!pending.empty()) {
      const auto next = std::ranges::min_element(pending, {}, [&](const Step& step) {
        const bool is_ready = IsSubset(step.probe_tables, joined);
        const double row_count =
            is_ready && step.is_unique && pending.size() > 1
                ? costs_.EstimateRowCount(joined | GetSubtreeTables(step.table))
                : 0;
        return std::tuple(step.kind != HashJoin::kRight, !is_ready, !step.is_unique, row_count);
      });
      const Step step = *next;
      pending.erase(next);
      rows =
          JoinSide(step, rows, joined,
                   step.kind == HashJoin::kRight ? right_join_terms : graph_.tables[step.table].on);
      joined |= GetSubtreeTables(step.table);
      rows = AddFilter(ExtractTerms(where_, joined), rows);
    }
    return rows;
  }

  OperatorPtr JoinSide(const Step& step, const OperatorPtr& probe, TableMask joined,
                       std::vector<Term> on) {
    // The order of a side matters only if it may have several matches, so it is then SQLite's.
    const TableScan scan =
        ScanTable(step.table,
                  ExtractTerms(step.kind == HashJoin::kLeft ? on : where_, GetTableBit(step.table)),
                  step.is_unique ? std::nullopt : std::optional(size_t{0}))
            .value();
    const OperatorPtr build = JoinChildren(step.table, scan.root, {});
    const TableMask side_tables = GetSubtreeTables(step.table);

    HashJoin join{.kind = step.kind,
                  .is_unique = step.is_unique || options_.requires_unique_matches};
    TableMask probe_tables = 0;
    std::erase_if(step.kind == HashJoin::kInner ? where_ : on, [&](const Term& term) {
      const std::optional<JoinKey> key = MatchJoinKey(term, joined, side_tables);
      if (!key) return false;
      join.keys.push_back(*key);
      probe_tables |= term.tables & joined;
      return true;
    });
    for (const Term& term : on) {
      probe_tables |= term.tables & joined;
      // No operator tests a term on each of several matches and then keeps a row that had none.
      join.is_unique |= (term.tables & side_tables) != 0;
    }
    join.residual_terms = std::move(on);
    if (!step.is_unique) tree_.unverified_matches.emplace_back(step.table, probe_tables);

    size_t column_count = 0;
    for (size_t table = 0; table < graph_.joined_count; ++table)
      column_count +=
          (side_tables & GetTableBit(table)) != 0 ? graph_.tables[table].columns.size() : 0;
    const bool has_integer_key = HasIntegerKey(graph_, join.keys, context_);
    const double probe_count =
        std::max(costs_.EstimateRowCount(joined),
                 step.is_unique ? 0 : costs_.EstimateRowCount(joined | side_tables));
    tree_.cost += costs_.EstimateBuildCost(costs_.EstimateRowCount(side_tables), column_count,
                                           has_integer_key) +
                  costs_.EstimateProbeCost(probe_count, has_integer_key, step.is_unique);
    return MakeOperator(std::move(join), {probe, build});
  }

  const JoinGraph& graph_;
  const JoinTreeOptions& options_;
  CostModel& costs_;
  Context& context_;
  std::vector<Term> where_;  // The terms that no operator has taken yet.
  std::vector<Step> steps_;  // Each comes after those of its probe tables.
  JoinTree tree_;
};

}  // namespace

std::optional<JoinTree> PlanJoinTree(const JoinGraph& graph, const JoinTreeOptions& options,
                                     CostModel& costs, Context& context) {
  return JoinTreePlanner(graph, options, costs, context).Plan();
}

std::pair<OperatorPtr, double> PlanSubqueryBuild(const JoinGraph& graph,
                                                 const SubqueryPlan& subquery, CostModel& costs,
                                                 Context& context) {
  const size_t table = subquery.table;
  std::vector<int> columns = graph.tables[table].columns;
  std::optional<size_t> scan_index;
  if (subquery.is_order_native) {
    // SubqueryPlan::is_order_native is about the table's own b-tree.
    const std::vector<PageScan> scans =
        ListPageScans(graph, table, columns, subquery.filters, costs, context);
    scan_index = std::ranges::find(scans, "", &PageScan::index) - scans.begin();
  }
  const TableScan scan =
      PlanTableScan(graph, table, columns, subquery.filters, scan_index, costs, context).value();
  const bool has_integer_key = HasIntegerKey(graph, subquery.keys, context);
  return {MakeOperator(SubqueryBuild{&subquery}, {scan.root}),
          scan.cost + costs.EstimateBuildCost(costs.EstimateRowCount(GetTableBit(table)),
                                              columns.size(), has_integer_key)};
}

}  // namespace hashagg
