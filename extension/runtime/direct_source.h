// The running form of a direct alternative, which BuildDirectSource() fills in.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/operators/grouping_spec.h"
#include "core/operators/join_hash_table.h"
#include "core/operators/sort_order_verifier.h"
#include "extension/planner/operator_tree.h"
#include "extension/runtime/scan_inputs.h"
#include "extension/runtime/table_reader.h"

namespace hashagg {

struct BuildSide;

// The rows of one table, statement or UNION ALL, and the joins that they pass through. A join in
// which a row has one match at most is part of a program. Any other ends that program and starts a
// stage.
struct ScanPipeline final : RowSource {
  struct Stage {
    const BuildSide* side;  // The previous program outputs its match first.
    Program program;
  };

  explicit ScanPipeline(MemoryBudget* memory_budget);
  ~ScanPipeline() override;

  Program& GetFirstProgram() { return reader != nullptr ? reader->program : input_program; }
  Program& GetLastProgram() { return stages.empty() ? GetFirstProgram() : stages.back().program; }

  // Builds the sides, scans, and releases them.
  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

  MemoryBudget* const budget;  // Hash tables and oversized rows are charged to it.
  std::unique_ptr<TableReader> reader;
  // Without a reader, the rows are those of `stored_rows` or of `arms`, which have only a reader.
  const RowStore* stored_rows = nullptr;
  std::vector<std::unique_ptr<ScanPipeline>> arms;
  Program input_program;
  bool is_empty = false;  // A constant shows that no row passes the first program's filters.
  std::deque<Stage> stages;
  std::vector<std::unique_ptr<BuildSide>> sides;  // Built in this order.
};

// A hash table, and the pipeline that fills it. Its keys are the pipeline's first outputs.
struct BuildSide {
  BuildSide(MemoryBudget* budget, const std::vector<Collation>& key_collations)
      : pipeline(budget), table(key_collations) {}

  // Throws FallbackError if a requirement below fails, or the table exceeds the budget.
  void Build(int thread_count, Host& host);

  ScanPipeline pipeline;
  JoinHashTable table;
  std::string name;  // For messages.
  // kLeft also stands for a subquery: an empty table leaves the probing rows in place.
  HashJoin::Kind kind = HashJoin::kLeft;
  std::optional<GroupingSpec> aggregation;  // If the table holds the groups of the pipeline's rows.
  bool requires_unique_keys = false;
  bool requires_non_null_keys = false;
};

// Must not outlive `inputs`.
struct DirectSource final : RowSource {
  explicit DirectSource(ScanInputs& scan_inputs)
      : inputs(scan_inputs), pipeline(&scan_inputs.context().memory_budget) {}

  // Throws FallbackError if the pages hold something that only SQLite can judge, or if the rows do
  // not have an order that was to be verified.
  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

  ScanInputs& inputs;
  ScanPipeline pipeline;  // Its last outputs are the `order_keys`.
  Ordering::Kind ordering = Ordering::kNative;
  std::vector<VerifiedSortKey> order_keys;

 private:
  ScanTotals ScanSorted(Sink& sink, int thread_count, Host& host);
};

}  // namespace hashagg
