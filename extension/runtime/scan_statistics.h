#pragma once

#include "extension/planner/cost_model.h"
#include "extension/runtime/scan_inputs.h"

namespace hashagg {

// Measures a scan's tables by reading a few of their pages. All arguments must outlive it.
class ScanStatistics final : public Statistics {
 public:
  ScanStatistics(const Query& query, const JoinGraph& graph, ScanInputs& inputs)
      : query_(query), graph_(graph), inputs_(inputs) {}

  BtreeSize GetSize(size_t table, const std::string& index) override;
  BtreeSize GetSize(const Relation& table) override { return MeasureBtree(table, ""); }
  double EstimateSelectivity(size_t table, const std::vector<Term>& terms) override;
  bool IsClustered(size_t table, const std::string& index) override;
  double EstimateLeadingValueCount(size_t table, const std::string& index) override;
  StatementWork GetStatementWork() override { return inputs_.context().statement_work; }
  int GetThreadCount() override { return inputs_.context().limits.thread_count; }

 private:
  BtreeSize MeasureBtree(const Relation& table, const std::string& index);

  const Query& query_;
  const JoinGraph& graph_;
  ScanInputs& inputs_;
};

}  // namespace hashagg
