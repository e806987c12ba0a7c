#include "extension/runtime/grouping_runner.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "core/operators/memory_groups.h"
#include "core/operators/spill/external_mark_distinct.h"
#include "core/operators/stored_groups.h"
#include "extension/planner/plan_printer.h"
#include "extension/runtime/fallback_policy.h"
#include "extension/runtime/native_groups.h"
#include "extension/runtime/stopwatch.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sqlite/spill_file.h"

namespace hashagg {
namespace {

// A grouping that reads another computes it some kilobytes deeper in the stack.
constexpr int kMaxGroupingDepth = 16;

template <typename T>
bool ExceedsMemoryLimit(const Expected<T>& result) {
  return !result && result.error().code == FallbackCode::kMemoryLimit;
}

}  // namespace

GroupingRunner::GroupingRunner(const PreparedQuery& query, const StatementPlan& plan,
                               RunContext& context, std::vector<Report>& reports,
                               const size_t& returned_row_count)
    : query_(query),
      plan_(plan),
      context_(context),
      reports_(reports),
      returned_row_count_(returned_row_count),
      scans_(plan.scans.size()),
      states_(plan.groupings.size()) {}

FallbackByCore GroupingRunner::Open() {
  FallbackByCore failures;
  reports_.assign(plan_.groupings.size(), {});
  for (size_t i = 0; i < reports_.size(); ++i) {
    const Expected<GroupingPlan>& grouping = plan_.groupings[i];
    const Expected<> opened =
        grouping ? TryPath(FallbackCode::kQueryError, [&] { return OpenGrouping(i); })
                       .and_then(std::identity())
                 : std::unexpected(grouping.error());
    if (opened) continue;
    reports_[i] = MakeReport(Path::kNative, opened.error());
    if (grouping) failures.emplace(grouping->core, opened.error());
  }
  return failures;
}

Expected<> GroupingRunner::OpenGrouping(size_t grouping) {
  const GroupingPlan& plan = GetPlan(grouping);
  for (const Relation* table : plan.rowid_searched_tables) {
    if (context_.catalog().HasMinimumRowid(*table))
      ThrowCompatibilityFallback(FallbackCode::kMinimumRowid, table->name);
  }
  const auto calls_json_quote = [](const AggregateSpec& aggregate) {
    return aggregate.function->conversion == kToJson;
  };
  if (std::ranges::any_of(plan.spec.aggregates, calls_json_quote))
    VerifyInternalCalls(context_, query_);

  const GroupingSpec& spec =
      (states_[grouping].compiled = CompileGrouping(*plan_.query, plan, context_)).spec;
  if (scans_[plan.scan_index] == nullptr) {
    auto scan = std::make_unique<ScanRunner>(*plan_.query, GetScan(grouping), context_, prepare_,
                                             /*may_stop_early=*/spec.group_limit.has_value());
    if (Expected<> opened = scan->Open(); !opened) return opened;
    scans_[plan.scan_index] = std::move(scan);
  }
  UpdatePath(grouping);
  return {};
}

void GroupingRunner::UpdatePath(size_t grouping) {
  Report& report = reports_[grouping] = scans_[GetPlan(grouping).scan_index]->GetReport();
  if (report.path == Path::kDirect && GetPlan(grouping).buffered_rows)
    report.reason =
        "The table's pages are read directly, and SQLite computes the aggregates from each group's "
        "rows.";
}

Statement GroupingRunner::Prepare(const std::string& sql) {
  if (!are_internal_calls_verified_) VerifyInternalCalls(context_, query_);
  are_internal_calls_verified_ = true;
  Statement statement(context_.db(), sql);
  statement.Bind(context_.arguments);
  if (sqlite3_bind_parameter_count(statement.get()) >= plan_.run_parameter) {
    sqlite3_bind_pointer(statement.get(), plan_.run_parameter, this, kPointerType, nullptr);
  }
  return statement;
}

const Program* GroupingRunner::GetProjection() const {
  const std::optional<Program>& projection = states_.back().compiled.projection;
  return projection ? &*projection : nullptr;
}

std::string GroupingRunner::PrintPlan(size_t grouping) const {
  return hashagg::PrintPlan(plan_, GetPlan(grouping),
                            scans_[GetPlan(grouping).scan_index]->ListAlternatives());
}

bool GroupingRunner::HasDatabaseChanged() const {
  return returned_row_count_ > 0 && context_.snapshot.HasChanged();
}

bool GroupingRunner::CanRerunQuery(bool needs_whole_query) const {
  return !HasDatabaseChanged() && (returned_row_count_ == 0 || needs_whole_query ||
                                   !context_.snapshot.IsInWriteTransaction());
}

Expected<const Groups*> GroupingRunner::ComputeGroups(size_t grouping,
                                                      const SortOrder& requested_order) {
  const GroupingPlan& plan = GetPlan(grouping);
  const SortOrder order =
      plan.spec.preserves_insertion_order ? SortOrder() : plan.order.value_or(requested_order);
  State& state = states_[grouping];
  for (const auto& [known_order, groups] : state.results) {
    if (known_order == order) return groups.get();
  }

  // Otherwise each grouping around a failed one would try it again with its next alternative.
  if (failure_ && CanRerunQuery(/*needs_whole_query=*/false)) return std::unexpected(*failure_);

  const Stopwatch stopwatch;
  const double earlier_ms = reports_[grouping].ms;
  Expected<GroupsPtr> groups = TryPath(FallbackCode::kQueryError, [&] {
                                 return Compute(grouping, order);
                               }).and_then(std::identity());
  if (!groups) {
    // An outer WHERE may see the representation of a key, and NativeGroups applies none.
    if (CanRerunQuery(/*needs_whole_query=*/groups.error().code ==
                      FallbackCode::kKeyRepresentation)) {
      if (!failure_) failure_ = groups.error();
      return std::unexpected(groups.error());
    }
    reports_[grouping] = MakeReport(Path::kNative, groups.error());
    groups = std::make_unique<NativeGroups>(plan, GetScan(grouping), order, context_.encoding(),
                                            prepare_);
  }
  Report& report = reports_[grouping];
  report.group_count = (*groups)->count();
  report.peak_bytes = context_.memory_usage.peak();
  report.spilled_bytes = state.file != nullptr ? state.file->size() : 0;
  report.ms = earlier_ms + stopwatch.ms();
  return state.results.emplace_back(order, *std::move(groups)).second.get();
}

Expected<GroupingRunner::GroupsPtr> GroupingRunner::Compute(size_t grouping,
                                                            const SortOrder& order) {
  if (depth_ == kMaxGroupingDepth)
    return MakeFallback(FallbackCode::kQueryTooLarge, "Groupings are nested more than ",
                        kMaxGroupingDepth, " deep.");
  ++depth_;
  const absl::Cleanup leave = [this] { --depth_; };
  if (GetScan(grouping).is_result) return StoreRows(grouping);
  const auto stop_sharing = [&](size_t sharer) {
    states_[sharer].may_share_scan = false;
    if (states_[sharer].results.empty()) states_[sharer].aggregator = nullptr;
  };
  // SQLite would start this grouping's own scan only now, and see the write.
  if (HasDatabaseChanged()) stop_sharing(grouping);

  const std::vector<size_t> sharers = FindScanSharers(grouping);
  Expected<GroupsPtr> groups = ComputeInMemory(sharers, grouping, order);
  if (!ExceedsMemoryLimit(groups)) return groups;
  std::ranges::for_each(sharers, stop_sharing);
  return sharers.size() > 1 ? Compute(grouping, order) : Spill(grouping, order);
}

Expected<GroupingRunner::GroupsPtr> GroupingRunner::StoreRows(size_t grouping) {
  RowStore rows;
  const Expected<> scanned = Scan({grouping}, [&](RowSource& source) {
    rows = RowStore(source, GetScan(grouping).inputs.size(), context_.limits.thread_count,
                    &context_.memory_budget, context_.host);
    return ScanTotals{rows.row_count(), rows.thread_count()};
  });
  return scanned.transform(
      [&] -> GroupsPtr { return std::make_unique<StoredGroups>(std::move(rows)); });
}

std::vector<size_t> GroupingRunner::FindScanSharers(size_t grouping) const {
  if (!states_[grouping].may_share_scan || states_[grouping].aggregator != nullptr)
    return {grouping};
  std::vector<size_t> sharers;
  for (size_t other = 0; other < states_.size(); ++other) {
    if (plan_.groupings[other] && GetPlan(other).scan_index == GetPlan(grouping).scan_index &&
        states_[other].may_share_scan && states_[other].results.empty())
      sharers.push_back(other);
  }
  return std::ranges::contains(sharers, grouping) ? sharers : std::vector{grouping};
}

Expected<GroupingRunner::GroupsPtr> GroupingRunner::ComputeInMemory(
    const std::vector<size_t>& groupings, size_t grouping, const SortOrder& order) {
  const int thread_count = context_.limits.thread_count;
  const auto aggregate = [&](RowSource& source) {
    std::vector<const GroupingSpec*> specs;
    specs.reserve(groupings.size());
    for (const size_t sharer : groupings) specs.push_back(&states_[sharer].compiled.spec);
    AggregationResult result =
        AggregateRows(source, specs, thread_count, &context_.memory_budget, context_.host);
    for (size_t i = 0; i < groupings.size(); ++i)
      states_[groupings[i]].aggregator = std::move(result.aggregators[i]);
    return result.totals;
  };
  const State& state = states_[grouping];
  return (state.aggregator == nullptr ? Scan(groupings, aggregate) : Expected<>()).and_then([&] {
    return CatchFallback([&] -> GroupsPtr {
      return std::make_unique<MemoryGroups>(*state.aggregator, order, thread_count,
                                            &context_.memory_budget, context_.host);
    });
  });
}

Expected<GroupingRunner::GroupsPtr> GroupingRunner::Spill(size_t grouping, const SortOrder& order) {
  State& state = states_[grouping];
  const GroupingSpec& spec = state.compiled.spec;
  // One group cannot be split, but its DISTINCT values can.
  const bool can_split_values = ExternalMarkDistinct::CanRewrite(spec);
  if (spec.keys.empty() && !can_split_values)
    return MakeFallback(FallbackCode::kMemoryLimit, "A single group needs more than the ",
                        context_.limits.data_bytes, " bytes that memory_limit allows.");
  bool is_thread_safe = false;
  if (state.file == nullptr) state.file = OpenSpillFile(context_.db(), &is_thread_safe);
  const SpillOptions options{context_.GetFreeBytes(),
                             is_thread_safe ? context_.limits.thread_count : 1,
                             &context_.memory_usage};
  if (spec.keys.empty()) return SpillDistinct(grouping, order, options);

  GroupsPtr groups;
  const Expected<> scanned = Scan({grouping}, [&](RowSource& source) {
    auto spilled = std::make_unique<SpilledGroups>(spec, order, *state.file, options);
    const ScanTotals totals =
        spilled->Build(source, GetScan(grouping).inputs.size(), context_.host);
    groups = std::move(spilled);
    return totals;
  });
  if (ExceedsMemoryLimit(scanned) && can_split_values)
    return SpillDistinct(grouping, order, options);
  return scanned.transform([&] { return std::move(groups); });
}

Expected<GroupingRunner::GroupsPtr> GroupingRunner::SpillDistinct(size_t grouping,
                                                                  const SortOrder& order,
                                                                  const SpillOptions& options) {
  const size_t column_count = GetScan(grouping).inputs.size();
  State& state = states_[grouping];
  if (state.spec_without_distinct == nullptr) {
    state.spec_without_distinct = std::make_unique<GroupingSpec>(
        ExternalMarkDistinct::Rewrite(state.compiled.spec, column_count));
    state.spill_budget = std::make_unique<MemoryBudget>(std::max(options.memory, kMinSpillMemory),
                                                        &context_.memory_usage);
  }
  GroupingSpec& spec = *state.spec_without_distinct;
  std::unique_ptr<SpilledGroups> groups;
  const Expected<> scanned = Scan({grouping}, [&](RowSource& source) {
    spec.out_of_order = state.compiled.spec.out_of_order;
    ExternalMarkDistinct rows(state.compiled.spec, source, column_count, *state.file, options,
                              context_.host);
    if (!spec.keys.empty()) {
      groups = std::make_unique<SpilledGroups>(spec, order, *state.file, options);
      return groups->Build(rows, column_count + rows.added_columns(), context_.host);
    }
    AggregationResult result = AggregateRows(rows, std::array{&std::as_const(spec)}, 1,
                                             state.spill_budget.get(), context_.host);
    state.aggregator = std::move(result.aggregators[0]);
    return result.totals;
  });
  return scanned.transform([&] -> GroupsPtr {
    if (groups != nullptr) return std::move(groups);
    return std::make_unique<MemoryGroups>(*state.aggregator, order, 1, state.spill_budget.get(),
                                          context_.host);
  });
}

Expected<> GroupingRunner::Scan(const std::vector<size_t>& groupings,
                                absl::FunctionRef<ScanTotals(RowSource&)> consume) {
  const auto consume_in_order = [&](RowSource& source, bool is_order_arbitrary) {
    for (const size_t grouping : groupings)
      states_[grouping].compiled.spec.out_of_order = is_order_arbitrary;
    return consume(source);
  };
  return scans_[GetPlan(groupings[0]).scan_index]
      ->Run(consume_in_order, HasDatabaseChanged())
      .transform([&](const ScanTotals& totals) {
        context_.statement_work.grouped_row_count += static_cast<double>(totals.row_count);
        for (const size_t grouping : groupings) {
          UpdatePath(grouping);
          reports_[grouping].row_count = totals.row_count;
          reports_[grouping].thread_count = totals.thread_count;
        }
      });
}

}  // namespace hashagg
