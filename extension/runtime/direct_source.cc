#include "extension/runtime/direct_source.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/operators/aggregator.h"
#include "core/operators/batch_reader_scan.h"
#include "core/operators/join_scanners.h"
#include "core/operators/memory_groups.h"
#include "core/operators/row_sort.h"
#include "core/operators/tree_scan.h"
#include "extension/sql/compatibility_rules.h"

namespace hashagg {
namespace {

RowStore StoreGroups(RowSource& rows, const GroupingSpec& spec, int thread_count,
                     MemoryBudget* budget, Host& host) {
  const AggregationResult result =
      AggregateRows(rows, std::array{&spec}, thread_count, budget, host);
  SortOrder order;
  while (order.size() < spec.keys.size()) order.push_back({order.size()});
  const MemoryGroups groups(*result.aggregators[0], order, thread_count, budget, host);
  const std::unique_ptr<BatchReader> reader = groups.Read();
  BatchReaderScan scan(*reader);
  return {scan, spec.result_width(), 1, budget, host};
}

}  // namespace

void BuildSide::Build(int thread_count, Host& host) {
  MemoryBudget* const budget = pipeline.budget;
  try {
    table.Build(aggregation ? StoreGroups(pipeline, *aggregation, thread_count, budget, host)
                            : RowStore(pipeline, pipeline.GetLastProgram().output_count(),
                                       thread_count, budget, host),
                budget, host);
  } catch (const MemoryLimitExceeded&) {
    ThrowFallback(FallbackCode::kScanMemoryLimit, "The joined table ", name,
                  " needs more than the ", budget->limit(), " bytes that memory_limit allows.");
  }
  if (requires_unique_keys && !table.is_unique())
    ThrowFallback(FallbackCode::kDuplicateJoinKey, "The table ", name,
                  " has several rows for one key, and the answer depends on their order.");
  if (requires_non_null_keys && table.has_null_key())
    ThrowCompatibilityFallback(FallbackCode::kNullInSubquery, name);
}

ScanPipeline::ScanPipeline(MemoryBudget* memory_budget) : budget(memory_budget) {}
ScanPipeline::~ScanPipeline() = default;

ScanTotals ScanPipeline::ScanInto(Sink& sink, int thread_count, Host& host) {
  const absl::Cleanup release = [&] {
    for (const auto& side : sides) side->table.Release();
  };
  const RowStore no_rows;
  const bool has_right_join = !stages.empty() && stages[0].side->kind == HashJoin::kRight;
  const auto build = [&](const std::unique_ptr<BuildSide>& side) {
    side->Build(thread_count, host);
    return side->kind == HashJoin::kLeft || side->table.rows().row_count() > 0;
  };
  if ((is_empty && !has_right_join) || !std::ranges::all_of(sides, build))
    return RowStoreScan(no_rows, {}, nullptr).ScanInto(sink, 1, host);

  std::optional<UnmatchedRows> unmatched_rows;
  try {
    if (has_right_join)
      unmatched_rows.emplace(stages[0].side->table, GetFirstProgram().output_count(), budget);
  } catch (const MemoryLimitExceeded&) {
    ThrowFallback(FallbackCode::kScanMemoryLimit, "The join to ", stages[0].side->name,
                  " needs more than the ", budget->limit(), " bytes that memory_limit allows.");
  }
  const auto add_stages = [&](std::unique_ptr<Scanner> scanner, Host& worker) {
    if (reader == nullptr)
      scanner = MakeProgramScanner(std::move(scanner), input_program, budget, worker);
    for (const Stage& stage : stages) {
      if (stage.side->kind == HashJoin::kRight) {
        scanner = unmatched_rows->MakeScanner(std::move(scanner));
      } else if (!stage.side->table.is_unique()) {
        scanner = MakeExpansionScanner(std::move(scanner), stage.side->table);
      }
      scanner = MakeProgramScanner(std::move(scanner), stage.program, budget, worker);
    }
    return scanner;
  };
  if (stored_rows != nullptr || is_empty)
    return RowStoreScan(is_empty ? no_rows : *stored_rows, {}, add_stages)
        .ScanInto(sink, thread_count, host);
  std::vector<TreeScan::Input> trees;
  if (reader != nullptr) trees.push_back({reader->tree, reader->program});
  for (const auto& arm : arms) trees.push_back({arm->reader->tree, arm->reader->program});
  return TreeScan(std::move(trees), budget, add_stages).ScanInto(sink, thread_count, host);
}

ScanTotals DirectSource::ScanSorted(Sink& sink, int thread_count, Host& host) {
  const size_t column_count = pipeline.GetLastProgram().output_count();
  RowStore rows;
  Buffer<RowNumber> order;
  try {
    rows = RowStore(pipeline, column_count, thread_count, pipeline.budget, host);
    order = SortRows(rows, order_keys, thread_count, pipeline.budget, host);
  } catch (const MemoryLimitExceeded&) {
    ThrowFallback(FallbackCode::kScanMemoryLimit,
                  "Sorting the rows into SQLite's order needs more than the ",
                  pipeline.budget->limit(), " bytes that memory_limit allows.");
  }
  Program without_keys;
  for (size_t column = 0; column + order_keys.size() < column_count; ++column)
    without_keys.AddOutput(without_keys.Input(static_cast<int>(column)));
  const auto drop_keys = [&](std::unique_ptr<Scanner> scanner, Host& worker) {
    return MakeProgramScanner(std::move(scanner), without_keys, pipeline.budget, worker);
  };
  return RowStoreScan(rows, order, drop_keys).ScanInto(sink, thread_count, host);
}

ScanTotals DirectSource::ScanInto(Sink& sink, int thread_count, Host& host) {
  inputs.VerifyPages();
  SortOrderVerifier verifier(order_keys, sink);
  const ScanTotals totals =
      ordering == Ordering::kSorted
          ? ScanSorted(sink, thread_count, host)
          : pipeline.ScanInto(ordering == Ordering::kVerified ? verifier : sink, thread_count,
                              host);
  inputs.VerifyPages();
  return totals;
}

}  // namespace hashagg
