#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/parallel/pipeline.h"
#include "extension/planner/scan_plan.h"
#include "extension/runtime/direct_source.h"
#include "extension/runtime/run_context.h"

namespace hashagg {

// Chooses the physical plans of one scan, and tries them in order, with the feed last. One that has
// failed is not tried again in the run. Methods throw only fatal errors.
class ScanRunner {
 public:
  // Reads all rows of the source. `is_order_arbitrary` is whether they may differ from SQLite's
  // order.
  using Consumer = absl::FunctionRef<ScanTotals(RowSource& source, bool is_order_arbitrary)>;

  // `query`, `plan` and `context` must outlive the runner. `may_stop_early` is whether the consumer
  // needs only a few rows.
  ScanRunner(const Query& query, const ScanPlan& plan, RunContext& context, Preparer prepare,
             bool may_stop_early)
      : query_(query),
        plan_(plan),
        context_(context),
        prepare_(std::move(prepare)),
        may_stop_early_(may_stop_early) {}

  // Builds the first direct plan, or selects the feed, without running a statement. Fails if
  // neither can run.
  Expected<> Open();

  // Returns whether the expressions of a direct plan compile, whatever it would cost.
  bool CanCompileDirect() {
    return PlanDirect(/*prepare=*/nullptr, /*ignores_native_cost=*/true).has_value();
  }

  // Calls `consume` with each alternative until one succeeds. `has_database_changed` is whether the
  // connection has written since Open().
  Expected<ScanTotals> Run(Consumer consume, bool has_database_changed);

  // Returns the path that is selected, and why it is not the direct one.
  Report GetReport() const;
  // Returns the alternatives that remain, the selected one first.
  std::vector<OperatorPtr> ListAlternatives() const;

 private:
  bool HasStatementInputs() const;
  bool HasFeed() const { return plan_.feed && !may_stop_early_; }
  Expected<> PlanDirect(const Preparer& prepare, bool ignores_native_cost);
  Expected<> SelectFeed(const FallbackReason& direct_reason);
  Expected<> SelectNext(const FallbackReason& reason);
  ScanTotals RunFeed(Consumer consume, bool has_database_changed);

  const Query& query_;
  const ScanPlan& plan_;
  RunContext& context_;
  const Preparer prepare_;
  const bool may_stop_early_;
  std::vector<OperatorPtr> direct_plans_;  // Empty once the feed is selected.
  std::optional<FallbackReason> feed_reason_;
  std::optional<ScanInputs> inputs_;
  std::unique_ptr<DirectSource> source_;  // Of the first direct plan.
};

}  // namespace hashagg
