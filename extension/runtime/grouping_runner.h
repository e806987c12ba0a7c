#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/common/temp_file.h"
#include "core/operators/aggregator.h"
#include "core/operators/groups.h"
#include "core/operators/spill/spilled_groups.h"
#include "extension/runtime/compiled_grouping.h"
#include "extension/runtime/prepared_query.h"
#include "extension/runtime/scan_runner.h"

namespace hashagg {

// Computes the groupings of one run, each when it is first read, and keeps them until the run ends.
// Methods throw only fatal errors, unless they say otherwise.
class GroupingRunner {
 public:
  // The type of the pointer that the inner tables are given.
  static constexpr char kPointerType[] = "hashagg_run";

  // `plan` is that of `query`, or a replacement for it. `reports` gets one entry for each grouping.
  // `returned_row_count` is the run's. All must outlive the runner.
  GroupingRunner(const PreparedQuery& query, const StatementPlan& plan, RunContext& context,
                 std::vector<Report>& reports, const size_t& returned_row_count);
  GroupingRunner(const GroupingRunner&) = delete;
  GroupingRunner& operator=(const GroupingRunner&) = delete;

  // Binds each grouping to the snapshot and the arguments, and returns those that cannot run.
  FallbackByCore Open();

  // Prepares SQL of the plan, with its parameters bound. Throws FallbackError or SqlError.
  Statement Prepare(const std::string& sql);

  // `requested_order` is the order in which SQLite would have sorted the keys. Fails only if
  // CanRerunQuery(); otherwise SQLite computes the groups.
  Expected<const Groups*> ComputeGroups(size_t grouping, const SortOrder& requested_order);

  // Whether the native query would repeat the rows that were returned, so that it can take over.
  // `needs_whole_query` is whether only that can give SQLite's answer.
  bool CanRerunQuery(bool needs_whole_query) const;

  const GroupingPlan& GetPlan(size_t grouping) const {
    return plan_.groupings.at(grouping).value();
  }
  // Returns null if the last grouping's result needs the outer query.
  const Program* GetProjection() const;
  // Returns the operator tree that is selected for a planned grouping.
  std::string PrintPlan(size_t grouping) const;
  RunContext& context() const { return context_; }
  // Why the first grouping failed. SQLite passes on only the text of an error.
  const std::optional<FallbackReason>& failure() const { return failure_; }

 private:
  using GroupsPtr = std::unique_ptr<Groups>;

  struct State {
    CompiledGrouping compiled;
    std::unique_ptr<GroupingSpec> spec_without_distinct;
    std::unique_ptr<MemoryBudget> spill_budget;
    std::unique_ptr<Aggregator> aggregator;
    std::unique_ptr<TempFile> file;
    std::vector<std::pair<SortOrder, GroupsPtr>> results;
    bool may_share_scan = true;
  };

  Expected<> OpenGrouping(size_t grouping);
  bool HasDatabaseChanged() const;
  Expected<GroupsPtr> Compute(size_t grouping, const SortOrder& order);
  Expected<GroupsPtr> ComputeInMemory(const std::vector<size_t>& groupings, size_t grouping,
                                      const SortOrder& order);
  Expected<GroupsPtr> StoreRows(size_t grouping);
  Expected<GroupsPtr> Spill(size_t grouping, const SortOrder& order);
  Expected<GroupsPtr> SpillDistinct(size_t grouping, const SortOrder& order,
                                    const SpillOptions& options);
  // Runs the scan that `groupings` share.
  Expected<> Scan(const std::vector<size_t>& groupings,
                  absl::FunctionRef<ScanTotals(RowSource&)> consume);
  std::vector<size_t> FindScanSharers(size_t grouping) const;
  const ScanPlan& GetScan(size_t grouping) const {
    return plan_.scans[GetPlan(grouping).scan_index];
  }
  void UpdatePath(size_t grouping);

  const PreparedQuery& query_;
  const StatementPlan& plan_;
  RunContext& context_;
  std::vector<Report>& reports_;
  const size_t& returned_row_count_;
  const Preparer prepare_ = [this](const std::string& sql) { return Prepare(sql); };
  std::vector<std::unique_ptr<ScanRunner>> scans_;
  std::vector<State> states_;
  std::optional<FallbackReason> failure_;
  int depth_ = 0;  // The groupings that are being computed.
  bool are_internal_calls_verified_ = false;
};

}  // namespace hashagg
