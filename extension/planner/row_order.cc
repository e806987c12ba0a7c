#include "extension/planner/row_order.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "core/operators/order_independence.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/join_graph_builder.h"
#include "extension/planner/uniqueness.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

class OrderMatcher {
 public:
  OrderMatcher(const Query& query, const GroupingAnalysis& grouping, const NativeGrouping& native,
               Context& context, GroupingPlan& plan, ScanPlan& scan)
      : query_(query),
        grouping_(grouping),
        native_(native),
        nest_(native.access.top),
        context_(context),
        plan_(plan),
        scan_(scan) {}

  Expected<> Match() {
    scan_.access = ExplainAccess(context_, scan_.PrintFeedSql());
    scan_.native_access = native_.access;
    scan_.direct = BuildJoinGraph(query_, scan_, context_);
    scan_.order.is_proof_likely =
        context_.traits().summation == Summation::kCompensated || !AddsReals();
    if (grouping_.kind == GroupingAnalysis::kDistinct) return MatchDistinct();
    if (grouping_.kind == GroupingAnalysis::kRows) return MatchRows();
    if (grouping_.kind == GroupingAnalysis::kGroupBy && !nest_.sorts_groups)
      return MatchStreaming();
    MatchSorted();
    return {};
  }

 private:
  std::string DescribeFirstLoop() const {
    return nest_.loops.empty() ? "no table" : nest_.loops[0].ToString();
  }

  std::unexpected<FallbackReason> MakeRowOrderFallback() const {
    return MakeFallback(
        FallbackCode::kRowOrder, "SQLite's plan for this grouping (", DescribeFirstLoop(),
        ") reads rows in an order that a feed would not, and the answer may depend on it.");
  }

  std::unexpected<FallbackReason> MakeAlreadyGroupedFallback() const {
    return MakeFallback(FallbackCode::kAlreadyGrouped, "SQLite reads the rows already grouped (",
                        DescribeFirstLoop(), "), so it has nothing to sort.");
  }

  std::unexpected<FallbackReason> MakeEarlyStopFallback() const {
    return MakeFallback(FallbackCode::kSelectiveSearch,
                        "SQLite returns each group as it finds it (", DescribeFirstLoop(),
                        "), and may need only the first few.");
  }

  bool FollowsNative(const ScanPlan& scan) const {
    return scan.access.Follows(native_.access) && HasSameDirections(scan);
  }

  // An ORDER BY may reverse a loop. So may a GROUP BY that an index satisfies, even if only the
  // innermost loop does and SQLite still sorts.
  bool HasSameDirections(const ScanPlan& scan) const {
    const bool has_order =
        grouping_.kind == GroupingAnalysis::kDistinct && !grouping_.select.order_by.empty();
    const bool may_reverse =
        grouping_.kind != GroupingAnalysis::kUngrouped && !nest_.is_full_scan();
    return !(has_order || may_reverse || !scan.access.nested.empty()) ||
           ExplainBtreeAccesses(context_, native_.sql).backward_loops ==
               ExplainBtreeAccesses(context_, scan.PrintFeedSql()).backward_loops;
  }

  // For DISTINCT, SQLite leaves out a LEFT JOIN that nothing reads. The scan keeps it, which costs
  // little if it is on a unique key, and at worst repeats a row.
  ScanPlan RemoveUnusedJoins() const {
    ScanPlan scan = scan_;
    std::erase_if(scan.access.top.loops, [&](const AccessPath& loop) {
      if (!loop.is_left_join || std::ranges::contains(nest_.loops, loop.table, &AccessPath::table))
        return false;
      const std::vector<const Relation*> tables = FindLoopTables(loop, grouping_.core, context_);
      return tables.size() == 1 && IsUniqueSearch(loop, *tables[0], context_);
    });
    return scan;
  }

  // For NULLS FIRST or LAST, SQLite may walk an index in two passes, and its plan does not say.
  bool MayMoveNulls() const {
    const auto places_nulls = [](const OrderTerm& term) { return term.nulls_first.has_value(); };
    const auto has_index = [](const AccessPath& loop) { return !loop.index.empty(); };
    return std::ranges::any_of(grouping_.select.order_by, places_nulls) &&
           std::ranges::any_of(nest_.loops, has_index);
  }

  // Replaces the feed with one that SQLite runs with the grouping's own loops, if there is one.
  bool PinFeed() {
    for (ScanPlan& pinned : native_.pinned_scans(nest_.loops)) {
      // SQLite may be unable to use the index that a hint names.
      if (!CatchFallback([&] { pinned.access = ExplainAccess(context_, pinned.PrintFeedSql()); }) ||
          !FollowsNative(pinned))
        continue;
      scan_ = std::move(pinned);
      return true;
    }
    return false;
  }

  // A feed has no ORDER BY, so the loops that it shares with SQLite's plan follow their b-trees.
  void AcceptFeedInNativeLoops() {
    scan_.feed = Ordering::kNative;
    scan_.direction = Direction::kForward;
  }

  void FindDirection(bool statement_runs_backward) {
    const std::vector<BackwardLoop> backward_loops =
        ExplainBtreeAccesses(context_, native_.sql).backward_loops;
    // Only with one loop in the statement is it known which runs backward.
    const bool is_only_loop = grouping_.is_statement && !grouping_.has_window &&
                              nest_.loops.size() == 1 && native_.access.nested.empty();
    scan_.direction = Direction::kUnknown;
    if (backward_loops.empty() && !statement_runs_backward) scan_.direction = Direction::kForward;
    if (is_only_loop && !nest_.loops[0].is_search && backward_loops.size() == 1 &&
        !backward_loops[0].is_in_list)
      scan_.direction = Direction::kBackward;
  }

  // Whether SQLite seeks a table for each entry of an index that it reads whole or for each parent
  // row, where the feed reads that table from end to end.
  bool ReplacesSeeks() const {
    const std::vector<AccessPath>& loops = scan_.access.top.loops;
    const auto seeks_table = [](const AccessPath& loop) {
      return !loop.index.empty() && !loop.is_covering;
    };
    const auto is_cheap = [&](const AccessPath& loop) {
      return (loop.method == AccessPath::kRowid && loop.IsEqualitySearch(1)) ||
             std::ranges::contains(nest_.loops, loop);
    };
    return scan_.direct && HasOnlyInfallibleLoops() &&
           loops.size() == (*scan_.direct)->joined_count && loops.size() == nest_.loops.size() &&
           !nest_.loops[0].is_search && !loops[0].is_search && !seeks_table(loops[0]) &&
           (seeks_table(nest_.loops[0]) || loops[0].table != nest_.loops[0].table) &&
           std::ranges::all_of(std::span(loops).subspan(1), is_cheap);
  }

  // Requires ReplacesSeeks().
  bool HasSameOrderWithinGroups() const {
    const JoinGraph& graph = **scan_.direct;
    std::vector<LoopOrder> feed_orders;
    for (const AccessPath& loop : scan_.access.top.loops) {
      const auto table = std::ranges::find_if(graph.tables, [&](const JoinGraph::Table& other) {
        return other.source != nullptr && ReadsSource(loop, *other.source);
      });
      if (table == graph.tables.end()) return false;
      feed_orders.push_back(GetLoopOrder(graph, table - graph.tables.begin(), loop, context_));
    }
    Dependencies known(graph, context_);
    known.AddGroupKeys(plan_.spec.keys, scan_.inputs);
    const std::optional<OrderKeys> order =
        known.Reduce(GetNativeOrders(graph, scan_.direction, context_));
    return order && order == known.Reduce(feed_orders);
  }

  // Another plan tests the terms of WHERE on other rows, and so might miss an error.
  bool HasOnlyInfallibleLoops() const {
    bool may_fail =
        !scan_.access.nested.empty() || !native_.access.nested.empty() || !scan_.with.empty();
    for (const Expr* term : scan_.GetFilters()) may_fail = may_fail || MayFail(*term, context_);
    for (const TableRef& source : grouping_.core.from) {
      Walk(source, [&](const Expr& expr) {
        may_fail = may_fail || MayFail(expr, context_);
        return false;
      });
    }
    return !may_fail;
  }

  bool MayIgnoreOrder() const {
    return IsOrderIndependenceProvable(plan_.spec) && HasOnlyInfallibleLoops();
  }

  // Estimates from the declared types whether the values would show that the order matters.
  bool AddsReals() const {
    const auto is_real = [&](const Expr& node) {
      if (!grouping_.IsOwnColumn(node)) return false;
      const Affinity affinity = grouping_.GetType(node).affinity;
      return affinity == Affinity::kReal || affinity == Affinity::kNumeric ||
             affinity == Affinity::kNone;
    };
    return std::ranges::any_of(plan_.spec.aggregates, [&](const AggregateSpec& aggregate) {
      return aggregate.function->conversion == kToSummand &&
             Contains(*scan_.inputs[aggregate.arguments[0]].expr, is_real);
    });
  }

  // Accepts the feed's own loops if they replace seeks, and the order within groups allows it.
  bool TryReplaceSeeks() {
    if (!ReplacesSeeks()) return false;
    const bool has_same_order = HasSameOrderWithinGroups();
    if (!has_same_order && !(MayIgnoreOrder() && scan_.order.is_proof_likely)) return false;
    scan_.feed = has_same_order ? Ordering::kNative : Ordering::kArbitrary;
    return true;
  }

  Expected<> MatchDistinct() {
    if (!nest_.removes_duplicates) return MakeAlreadyGroupedFallback();
    if (StopsEarly()) return MakeEarlyStopFallback();
    if (MayMoveNulls()) return MakeRowOrderFallback();
    plan_.spec.preserves_insertion_order = true;
    if (FollowsNative(RemoveUnusedJoins()) || PinFeed()) {
      AcceptFeedInNativeLoops();
    } else {
      FindDirection(/*statement_runs_backward=*/false);
      scan_.feed = MakeRowOrderFallback();
    }
    return {};
  }

  Expected<> MatchRows() {
    scan_.feed = MakeFallback(FallbackCode::kNoGrouping,
                              "The query has no grouping, so only a direct scan could gain.");
    if (scan_.inputs.empty()) return std::unexpected(scan_.feed.error());
    if (StopsEarly()) return MakeEarlyStopFallback();
    if (MayMoveNulls()) return MakeRowOrderFallback();
    FindDirection(/*statement_runs_backward=*/false);
    return {};
  }

  void MatchSorted() {
    if (FollowsNative(scan_)) return AcceptFeedInNativeLoops();
    FindDirection(/*statement_runs_backward=*/false);
    if (TryReplaceSeeks()) return;
    if (PinFeed()) return AcceptFeedInNativeLoops();
    // Loops other than SQLite's are acceptable only if no more of them read a whole table.
    const auto count_scans = [](const LoopNest& nest) {
      return std::ranges::count_if(nest.loops, [](const AccessPath& loop) {
        return loop.method < AccessPath::kMultiIndexOr &&
               (!loop.is_search || loop.method == AccessPath::kAutomaticIndex);
      });
    };
    scan_.feed = MakeRowOrderFallback();
    if (MayIgnoreOrder() && count_scans(scan_.access.top) <= count_scans(nest_))
      scan_.feed = Ordering::kArbitrary;
  }

  // SQLite needs no sort, so the groups come in the order of its loops.
  Expected<> MatchStreaming() {
    if (StopsEarly()) return MakeEarlyStopFallback();
    FindDirection(native_.statement_runs_backward());
    if (scan_.direction == Direction::kUnknown) return MakeAlreadyGroupedFallback();
    scan_.feed = MakeAlreadyGroupedFallback();
    if (scan_.direct && !ReadsOneBtree()) {
      const JoinGraph& graph = **scan_.direct;
      plan_.order = FindGroupOrder(graph, GetNativeOrders(graph, scan_.direction, context_),
                                   plan_.spec.keys, scan_.inputs, context_);
    }
    if (plan_.order && TryReplaceSeeks()) return {};
    if (scan_.direction == Direction::kBackward)
      return plan_.order ? Expected<>() : MakeAlreadyGroupedFallback();
    plan_.spec.preserves_insertion_order = !plan_.order;
    if (!nest_.has_distinct_aggregate)
      return HasGroupForEachRow() ? MakeAlreadyGroupedFallback() : Expected<>();

    // A hash set beats SQLite's b-tree, even when SQLite must be kept to its own loops.
    if (!FollowsNative(scan_)) {
      scan_.group_by = native_.group_by;
      scan_.access = ExplainAccess(context_, scan_.PrintFeedSql());
    }
    if (!scan_.access.top.sorts_groups && FollowsNative(scan_)) AcceptFeedInNativeLoops();
    return {};
  }

  // Whether each of SQLite's loops but the first finds one row.
  bool HasOnlyUniqueJoins() const {
    return std::ranges::all_of(
        std::span(nest_.loops).subspan(std::min<size_t>(nest_.loops.size(), 1)),
        [&](const AccessPath& loop) {
          const std::vector<const Relation*> tables =
              FindLoopTables(loop, grouping_.core, context_);
          return loop.is_semi_join ||
                 (tables.size() == 1 && IsUniqueSearch(loop, *tables[0], context_));
        });
  }

  // Whether the direct scan can meet the groups in SQLite's order, and so need not sort them.
  bool ReadsOneBtree() const {
    return (nest_.loops[0].index.empty() || nest_.loops[0].is_covering) && HasOnlyUniqueJoins();
  }

  // Then there is nothing to gain.
  bool HasGroupForEachRow() const {
    return HasOnlyUniqueJoins() &&
           std::ranges::any_of(grouping_.keys, [&](const GroupingAnalysis::Key& key) {
             const Expr* column = FindStoredColumn(*key.expr, context_);
             return column != nullptr && IsPrimaryKey(*column, context_);
           });
  }

  // Whether SQLite returns groups as it finds them, to a reader that may not take them all.
  bool StopsEarly() const {
    if (nest_.sorts_result) return false;
    const bool is_distinct = grouping_.kind == GroupingAnalysis::kDistinct;
    for (const Select* select = &grouping_.select; select != nullptr; select = select->parent) {
      const bool is_own = select == &grouping_.select;
      if (!is_own && select->cores.size() == 1 &&
          (GroupingAnalysis::FindKind(*select->cores[0], context_) ==
               GroupingAnalysis::kUngrouped ||
           (is_distinct && !select->order_by.empty())))
        return false;
      // The direct scan stops at the LIMIT of its own DISTINCT.
      if ((select->limit != nullptr && !(is_own && is_distinct && grouping_.owns_tail)) ||
          select->role == Select::kScalar || select->role == Select::kExists)
        return true;
      if (select->role == Select::kIn) return false;
    }
    return native_.needs_few_rows;
  }

  const Query& query_;
  const GroupingAnalysis& grouping_;
  const NativeGrouping& native_;
  const LoopNest& nest_;
  Context& context_;
  GroupingPlan& plan_;
  ScanPlan& scan_;
};

}  // namespace

Expected<> MatchRowOrder(const Query& query, const GroupingAnalysis& grouping,
                         const NativeGrouping& native, Context& context, GroupingPlan& plan,
                         ScanPlan& scan) {
  return OrderMatcher(query, grouping, native, context, plan, scan).Match();
}

}  // namespace hashagg
