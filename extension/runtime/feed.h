#pragma once

#include <span>

#include "core/common/batch_builder.h"
#include "core/parallel/pipeline.h"
#include "extension/planner/scan_plan.h"
#include "extension/runtime/connection_state.h"
#include "extension/runtime/run_context.h"
#include "extension/sqlite/statement.h"

namespace hashagg {

// The rows of a scan, as SQLite passes them to an internal aggregate function. That is quicker than
// stepping a statement for each row.
class FeedSource final : public RowSource {
 public:
  FeedSource(const ScanPlan& scan, RunContext& context, Preparer prepare)
      : scan_(scan), context_(context), prepare_(std::move(prepare)) {}

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

 private:
  const ScanPlan& scan_;
  RunContext& context_;
  const Preparer prepare_;
};

// Registers the functions that a feed's SQL calls.
void RegisterFeed(const StateHandle& state);

}  // namespace hashagg
