#include "extension/planner/physical_plan.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <format>
#include <map>
#include <numeric>
#include <utility>

#include "extension/planner/expression_facts.h"
#include "extension/planner/join_order.h"
#include "extension/planner/uniqueness.h"

namespace hashagg {
namespace {

// The estimates are rough, so a direct plan must promise to take at most this share of the time.
constexpr double kMaxCostRatio = 0.75;
// The expected cost of a plan that will probably fail and be followed by another, as a multiple.
constexpr double kUnlikelyCostFactor = 4;
constexpr size_t kMaxDriverCount = 3;
// On small tables, a plan of less than this cost is taken without an estimate of SQLite's.
constexpr double kMaxSmallInputCost = 300'000;
// SQLite runs a subquery only if a row reaches it. That may be faster if the subquery's table
// exceeds a fixed size plus a multiple of the joined tables'.
constexpr double kMaxSubqueryBytes = 256 << 10;
constexpr double kMaxSubqueryToScanRatio = 8;

class PhysicalPlanner {
 public:
  PhysicalPlanner(const ScanPlan& scan, const PhysicalPlanOptions& options, Statistics& statistics,
                  Context& context)
      : scan_(scan),
        graph_(**scan.direct),
        options_(options),
        statistics_(statistics),
        context_(context),
        costs_(graph_, statistics, context),
        known_(graph_, context) {}

  Expected<std::vector<OperatorPtr>> Plan() && {
    if (Expected<> checked = CheckSearch().and_then([&] { return CheckSubquerySizes(); }); !checked)
      return std::unexpected(checked.error());
    known_.AddGroupKeys(scan_.order.keys, scan_.inputs);
    native_orders_ = GetNativeOrders(graph_, scan_.direction, context_);
    required_order_ = known_.Reduce(native_orders_);
    for (const SubqueryPlan& subquery : graph_.subqueries) {
      if (subquery.kind == SubqueryPlan::kConstant) continue;
      auto [build, cost] = PlanSubqueryBuild(graph_, subquery, costs_, context_);
      subquery_builds_.push_back(std::move(build));
      subquery_cost_ += cost;
    }
    // Only a scan of SQLite's own b-tree may test terms that can fail.
    if (const std::optional<JoinTree> tree =
            has_fallible_term_ && graph_.tables[0].loop && ReadsSameRows()
                ? PlanJoinTree(graph_, {}, costs_, context_)
                : std::nullopt;
        tree && tree->reads_native_btree && scan_.direction == Direction::kForward) {
      AddCandidate(*tree, {Ordering::kNative});
    } else {
      for (const size_t driver : ListDrivers()) AddCandidates(driver);
    }
    return SelectCandidates();
  }

 private:
  struct Candidate {
    double cost;
    double rank;  // The cost, weighted by the risk of failure.
    OperatorPtr root;
  };

  std::string DescribeFirstLoop() const { return scan_.native_access.top.loops[0].ToString(); }

  Expected<> CheckSearch() const {
    const JoinGraph::Table& first = graph_.tables[0];
    if (graph_.joined_count == 1 && !first.sql.empty())
      return MakeFallback(FallbackCode::kUnsupportedSource, "The rows come from the grouping ",
                          graph_.GetName(0), ", not from a table.");
    if (graph_.joined_count == 1 && first.loop && graph_.tables.size() == 1 &&
        graph_.subqueries.empty() && IsUniqueSearch(*first.loop, *first.relation, context_))
      return MakeFallback(FallbackCode::kSelectiveSearch,
                          "SQLite seeks only the rows that it needs (", DescribeFirstLoop(), ").");
    return {};
  }

  Expected<> CheckSubquerySizes() {
    double scanned_bytes = 0;
    for (size_t table = 0; table < graph_.joined_count; ++table)
      scanned_bytes += costs_.GetSize(table).byte_count;
    for (const SubqueryPlan& subquery : graph_.subqueries) {
      for (const Relation* table : subquery.statement_tables) {
        const double byte_count = statistics_.GetSize(*table).byte_count;
        if (byte_count <= kMaxSubqueryBytes + kMaxSubqueryToScanRatio * scanned_bytes) continue;
        return MakeFallback(FallbackCode::kLargeSideTable,
                            std::format("The subquery's table {} (about {:.0f} KiB) is much larger "
                                        "than the scanned tables (about {:.0f} KiB).",
                                        table->name, byte_count / 1024, scanned_bytes / 1024));
      }
    }
    return {};
  }

  // Returns SQLite's first table, whose order needs no sort, and the largest ones.
  std::vector<size_t> ListDrivers() {
    std::vector<size_t> drivers(graph_.joined_count);
    std::iota(drivers.begin(), drivers.end(), 0);
    std::ranges::stable_sort(drivers.begin() + 1, drivers.end(), std::greater(),
                             [&](size_t table) { return costs_.GetSize(table).row_count; });
    drivers.resize(std::min(drivers.size(), kMaxDriverCount));
    return drivers;
  }

  void AddCandidates(size_t driver) {
    bool needs_sort = false;
    for (JoinTreeOptions options{driver};
         const std::optional<JoinTree> tree = PlanJoinTree(graph_, options, costs_, context_);
         ++options.driver_scan_index) {
      if (required_order_ && known_.Reduce(tree->order) == required_order_) {
        AddCandidate(*tree, {Ordering::kNative});
        continue;
      }
      needs_sort = true;
      if (scan_.order.may_ignore_order)
        AddCandidate(*tree, {Ordering::kArbitrary}, 0, scan_.order.is_proof_likely);
      Dependencies assumed = known_;
      for (const auto& [table, probe_tables] : tree->unverified_matches)
        assumed.AssumeUniqueMatch(table, probe_tables);
      const std::optional<OrderKeys> required_order =
          tree->unverified_matches.empty() ? std::nullopt : assumed.Reduce(native_orders_);
      if (required_order && assumed.Reduce(tree->order) == required_order)
        AddCandidate(
            PlanJoinTree(graph_,
                         {driver, options.driver_scan_index, {}, /*requires_unique_matches=*/true},
                         costs_, context_)
                .value(),
            {Ordering::kUniqueMatches});
    }
    if (!needs_sort || !required_order_) return;
    for (JoinTreeOptions options{driver, 0, *required_order_};
         const std::optional<JoinTree> tree = PlanJoinTree(graph_, options, costs_, context_);
         ++options.driver_scan_index)
      AddSortedCandidates(*tree);
  }

  void AddSortedCandidates(const JoinTree& tree) {
    OrderKeys keys = *required_order_;
    // Ties stay in the order of the scan.
    if (!keys.empty() && !tree.has_right_join && tree.order[0].keys == OrderKeys{keys.back()})
      keys.pop_back();
    const auto is_position = [&](const OrderKey& key) {
      return graph_.tables[key.id.table].relation == nullptr;
    };
    if (keys.empty() || std::ranges::any_of(keys, is_position)) return;
    const double row_count = costs_.EstimateRowCount(graph_.GetJoinedTables());
    AddCandidate(tree, {Ordering::kSorted, keys},
                 costs_.EstimateSortCost(row_count, scan_.inputs.size(), keys.size()));
    // A log's rows are mostly in the order of its index on time, and children in that of their
    // parents.
    const size_t driver = tree.order[0].table;
    const std::string index = graph_.tables[driver].loop.value_or(AccessPath()).index;
    if (!index.empty() && !tree.has_right_join && tree.unverified_matches.empty() &&
        costs_.IsClustered(driver, index))
      AddCandidate(tree, {Ordering::kVerified, keys}, costs_.EstimateSinkCost(row_count));
  }

  // Keeps the best candidate of each kind of ordering.
  void AddCandidate(const JoinTree& tree, const Ordering& ordering, double order_cost = 0,
                    bool is_likely = true) {
    const bool follows_native = graph_.joined_count == 1 && tree.reads_native_btree;
    if (options_.may_stop_early &&
        !(ordering.kind == Ordering::kNative &&
          (costs_.is_input_small() || (follows_native && subquery_builds_.empty()))))
      return;
    const bool reorders_terms =
        !follows_native || !ReadsSameRows() ||
        std::ranges::any_of(graph_.subqueries, [](const SubqueryPlan& subquery) {
          return subquery.kind > SubqueryPlan::kIn;
        });
    const double cost = tree.cost + subquery_cost_ + order_cost;
    const double rank = cost * (is_likely ? 1 : kUnlikelyCostFactor);
    if (const auto known = candidates_.find(ordering.kind);
        known != candidates_.end() && known->second.rank <= rank)
      return;
    std::vector<OperatorPtr> children = {tree.root};
    children.append_range(subquery_builds_);
    candidates_[ordering.kind] = {
        cost, rank,
        MakeOperator(Project{scan_.inputs, reorders_terms}, std::move(children), ordering)};
  }

  // Whether a scan of the b-tree of SQLite's only loop tests the terms on the rows that it does.
  bool ReadsSameRows() const {
    const AccessPath& loop = *graph_.tables[0].loop;
    return !loop.is_search || (loop.method == AccessPath::kRowid && loop.has_range);
  }

  double EstimateOutputCost() {
    const double row_count = costs_.EstimateRowCount(graph_.GetJoinedTables());
    return scan_.is_result ? CostModel::EstimateResultCost(row_count, scan_.inputs.size())
                           : costs_.EstimateSinkCost(row_count);
  }

  Expected<std::vector<OperatorPtr>> SelectCandidates() {
    if (candidates_.empty() && options_.may_stop_early)
      return MakeFallback(FallbackCode::kSelectiveSearch,
                          "The LIMIT may stop SQLite's plan after a few rows (",
                          DescribeFirstLoop(), ").");
    if (candidates_.empty())
      return MakeFallback(
          FallbackCode::kRowOrder,
          "The answer depends on the order of rows, which only SQLite's own plan has (",
          DescribeFirstLoop(), ").");
    std::vector<Candidate> ranked;
    ranked.reserve(candidates_.size());
    for (auto& [kind, candidate] : candidates_) ranked.push_back(std::move(candidate));
    std::ranges::stable_sort(ranked, {}, &Candidate::rank);

    const auto is_plain_scan = [&](const Candidate& candidate) {
      return !std::get<Project>(candidate.root->node).reorders_terms && subquery_builds_.empty() &&
             candidate.root->ordering.kind == Ordering::kNative;
    };
    const bool is_always_faster = options_.ignores_native_cost || is_plain_scan(ranked[0]) ||
                                  (costs_.is_input_small() && ranked[0].cost < kMaxSmallInputCost);
    // A feed reads the groups that are already computed. The native query computes them again.
    const double native_cost = is_always_faster
                                   ? 0
                                   : costs_.EstimateNativeCost(scan_.inputs) +
                                         (scan_.feed ? 0 : costs_.EstimateRepeatedCost());
    const double sink_cost = is_always_faster ? 0 : EstimateOutputCost();
    std::vector<OperatorPtr> roots;
    for (const Candidate& candidate : ranked) {
      if (!is_always_faster && candidate.cost + sink_cost > kMaxCostRatio * native_cost) continue;
      roots.push_back(candidate.root);
      if (candidate.root->ordering.kind == Ordering::kNative ||
          candidate.root->ordering.kind == Ordering::kSorted)
        break;
    }
    if (!roots.empty()) return roots;
    return MakeFallback(
        graph_.tables.size() == 1 ? FallbackCode::kSelectiveSearch : FallbackCode::kSmallJoin,
        std::format("SQLite's plan ({}) is estimated at {:.2f} ms, and a scan at {:.2f} ms.",
                    DescribeFirstLoop(), native_cost / 1e6, (ranked[0].cost + sink_cost) / 1e6));
  }

  const ScanPlan& scan_;
  const JoinGraph& graph_;
  const PhysicalPlanOptions& options_;
  Statistics& statistics_;
  Context& context_;
  CostModel costs_;
  Dependencies known_;  // Within a group.
  const bool has_fallible_term_ =
      graph_.joined_count == 1 && std::ranges::any_of(graph_.where, [&](const Term& term) {
        return term.whole != nullptr && MayFail(*term.whole, context_);
      });
  std::vector<LoopOrder> native_orders_;
  std::optional<OrderKeys> required_order_;
  std::vector<OperatorPtr> subquery_builds_;
  double subquery_cost_ = 0;
  std::map<Ordering::Kind, Candidate> candidates_;
};

}  // namespace

Expected<std::vector<OperatorPtr>> PlanDirectAlternatives(const ScanPlan& scan,
                                                          const PhysicalPlanOptions& options,
                                                          Statistics& statistics,
                                                          Context& context) {
  return PhysicalPlanner(scan, options, statistics, context).Plan();
}

}  // namespace hashagg
