#include "extension/runtime/scan_runner.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "extension/planner/physical_plan.h"
#include "extension/runtime/fallback_policy.h"
#include "extension/runtime/feed.h"
#include "extension/runtime/operator_builder.h"
#include "extension/runtime/scan_statistics.h"

namespace hashagg {

bool ScanRunner::HasStatementInputs() const {
  const auto has_sql = [](const auto& input) { return !input.sql.empty(); };
  return std::ranges::any_of((*plan_.direct)->tables, has_sql) ||
         std::ranges::any_of((*plan_.direct)->subqueries, has_sql);
}

Expected<> ScanRunner::Open() {
  if (!context_.state.settings.direct_scan)
    return SelectFeed({FallbackCode::kDirectScanDisabled, "hashagg_config('direct_scan') is 0."});
  if (!plan_.direct) return SelectFeed(plan_.direct.error());
  // Costs that depend on the result of a statement are compared when the scan runs.
  return PlanDirect(/*prepare=*/nullptr, HasStatementInputs())
      .or_else([&](const FallbackReason& reason) { return SelectFeed(reason); });
}

Expected<> ScanRunner::PlanDirect(const Preparer& prepare, bool ignores_native_cost) {
  source_ = nullptr;
  inputs_.emplace(context_, prepare);
  return TryPath(FallbackCode::kExpressionError,
                 [&] {
                   ScanStatistics statistics(query_, **plan_.direct, *inputs_);
                   return PlanDirectAlternatives(plan_, {may_stop_early_, ignores_native_cost},
                                                 statistics, context_)
                       .transform([&](std::vector<OperatorPtr> plans) {
                         direct_plans_ = std::move(plans);
                         source_ =
                             BuildDirectSource(query_, **plan_.direct, *direct_plans_[0], *inputs_);
                       });
                 })
      .and_then(std::identity());
}

Expected<> ScanRunner::SelectFeed(const FallbackReason& direct_reason) {
  direct_plans_.clear();
  source_ = nullptr;
  inputs_.reset();
  feed_reason_ = direct_reason;
  if (HasFeed()) return {};
  if (!plan_.feed) return std::unexpected(DescribeMissingFeed(plan_, direct_reason));
  return MakeFallback(FallbackCode::kSelectiveSearch,
                      "SQLite stops at the LIMIT, which only a direct scan could beat. ",
                      direct_reason.message);
}

Expected<> ScanRunner::SelectNext(const FallbackReason& reason) {
  const bool was_arbitrary = direct_plans_[0]->ordering.kind == Ordering::kArbitrary;
  const bool depends_on_order = reason.code == FallbackCode::kOrderDependentValues ||
                                (reason.code == FallbackCode::kKeyRepresentation && was_arbitrary);
  if (reason.GetInfo().is_independent_of_source && !depends_on_order)
    return std::unexpected(reason);

  const bool may_reorder = depends_on_order || reason.code == FallbackCode::kIndexOrder ||
                           reason.code == FallbackCode::kDuplicateJoinKey;
  if (!may_reorder || direct_plans_.size() == 1)
    return SelectFeed(reason).transform_error([&](const FallbackReason&) { return reason; });
  source_ = nullptr;
  direct_plans_.erase(direct_plans_.begin());
  return {};
}

Expected<ScanTotals> ScanRunner::Run(Consumer consume, bool has_database_changed) {
  if (!direct_plans_.empty() &&
      (has_database_changed || (HasStatementInputs() && !inputs_->runs_statements()))) {
    const Expected<> planned =
        PlanDirect(prepare_, /*ignores_native_cost=*/false)
            .or_else([&](const FallbackReason& reason) { return SelectFeed(reason); });
    if (!planned) return std::unexpected(planned.error());
  }
  while (!direct_plans_.empty()) {
    // An error may come from a row that SQLite's plan would not reach.
    const Expected<ScanTotals> totals = TryPath(FallbackCode::kExpressionError, [&] {
      if (source_ == nullptr)
        source_ = BuildDirectSource(query_, **plan_.direct, *direct_plans_[0], *inputs_);
      return consume(*source_, direct_plans_[0]->ordering.kind == Ordering::kArbitrary);
    });
    if (totals) return totals;
    // The engine does not know the names of the b-trees that it reads.
    FallbackReason reason = totals.error();
    if (reason.code == FallbackCode::kDamagedPage || reason.code == FallbackCode::kIndexOrder)
      absl::StrAppend(&reason.message, " SQLite's plan starts with ",
                      plan_.native_access.top.loops[0].ToString(), ".");
    if (const Expected<> selected = SelectNext(reason); !selected)
      return std::unexpected(selected.error());
  }
  if (!HasFeed()) return std::unexpected(feed_reason_.value());
  return TryPath(FallbackCode::kQueryError, [&] { return RunFeed(consume, has_database_changed); });
}

ScanTotals ScanRunner::RunFeed(Consumer consume, bool has_database_changed) {
  // SQLite plans the statement again, by the current schema and the bound values.
  if (has_database_changed || (context_.is_plan_cached && query_.parameter_count > 0)) {
    const AccessPlan access = ExplainAccess(context_, plan_.PrintFeedSql());
    if (access.top != plan_.access.top || access.nested != plan_.access.nested)
      ThrowFallback(FallbackCode::kDatabaseChanged,
                    "SQLite's plan for the feed has changed since the query was planned.");
  }
  FeedSource feed(plan_, context_, prepare_);
  return consume(feed, *plan_.feed == Ordering::kArbitrary);
}

Report ScanRunner::GetReport() const {
  if (feed_reason_) return MakeReport(Path::kFeed, *feed_reason_);
  return {.path = Path::kDirect,
          .reason = "The table's pages are read directly, which is the fastest path."};
}

std::vector<OperatorPtr> ScanRunner::ListAlternatives() const {
  std::vector<OperatorPtr> alternatives = direct_plans_;
  if (HasFeed())
    alternatives.push_back(MakeOperator(StatementScan{plan_.PrintFeedSql()}, {}, {*plan_.feed}));
  return alternatives;
}

}  // namespace hashagg
