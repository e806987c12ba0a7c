// Estimates the work of SQLite's loops and of the direct scan's operators, in nanoseconds on a
// typical machine. Where it is unsure, it assumes that SQLite's plan is cheap.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "extension/planner/join_graph.h"
#include "extension/planner/operator_tree.h"

namespace hashagg {

struct BtreeSize {
  double row_count = 0;
  double byte_count = 0;
};

// What a run has done to compute the statements that a scan reads.
struct StatementWork {
  double grouped_row_count = 0;
  double instruction_count = 0;  // Of SQLite's virtual machine.
};

// Measurements of one snapshot. `table` is an index in the JoinGraph's tables, and an empty `index`
// means the table's own rows. Methods throw FallbackError.
class Statistics {
 public:
  virtual ~Statistics() = default;

  virtual BtreeSize GetSize(size_t table, const std::string& index) = 0;
  virtual BtreeSize GetSize(const Relation& table) = 0;
  // Returns the fraction of rows that satisfy `terms`, which read no other table.
  virtual double EstimateSelectivity(size_t table, const std::vector<Term>& terms) = 0;
  // Whether adjacent entries of `index` mostly lead to nearby rows of the table.
  virtual bool IsClustered(size_t table, const std::string& index) = 0;
  // Returns how many distinct values the first field of `index` has. It errs toward too many.
  virtual double EstimateLeadingValueCount(size_t table, const std::string& index) = 0;
  virtual StatementWork GetStatementWork() = 0;
  virtual int GetThreadCount() = 0;
};

// Takes each measurement when it is first needed. All arguments must outlive it.
class CostModel {
 public:
  CostModel(const JoinGraph& graph, Statistics& statistics, Context& context);

  // Whether any plan is so quick that no sample would pay.
  bool is_input_small() const { return is_input_small_; }

  BtreeSize GetSize(size_t table, const std::string& index = "");
  bool IsClustered(size_t table, const std::string& index);

  // Returns the number of rows in the join of `tables`, after the terms on them.
  double EstimateRowCount(TableMask tables);

  // Returns the cost of SQLite's loops and subqueries, and of passing `inputs` to an aggregate.
  double EstimateNativeCost(const std::vector<Input>& inputs);

  // Returns what SQLite would spend to compute the scan's statements again.
  double EstimateRepeatedCost();

  double EstimateScanCost(const PageScan& scan);

  double EstimateBuildCost(double row_count, size_t column_count, bool has_integer_key) const;
  double EstimateProbeCost(double row_count, bool has_integer_key, bool is_unique) const;
  double EstimateSortCost(double row_count, size_t column_count, size_t key_count) const;
  // Returns the cost of aggregating `row_count` rows.
  double EstimateSinkCost(double row_count) const;
  // Returns the cost of storing `row_count` rows and passing them through a virtual table.
  static double EstimateResultCost(double row_count, size_t column_count);

 private:
  // An equality, written or implied, of a column with a value from other tables.
  struct Link {
    ColumnId column;
    TableMask value_tables;
    std::optional<ColumnId> value_column;
  };

  void AddLinks(const std::vector<Term>& terms);
  bool IsUniqueColumn(ColumnId id);
  double EstimateDomainSize(const Link& link);
  double EstimateKeyCount(size_t table, TableMask outer_tables, const std::vector<int>* columns);
  std::vector<Term> ListOwnTerms(size_t table, const std::vector<int>* columns) const;
  double EstimateSelectivity(size_t table, const std::vector<int>* columns = nullptr);
  double EstimateSubquerySelectivity(const Term& term);
  std::vector<int> ListSearchedColumns(size_t table);
  bool HasUnestimatedJoinTerm(size_t table, std::optional<int> column) const;
  double EstimateSearchRowCount(size_t table, TableMask outer_tables,
                                std::vector<std::pair<size_t, double>>& implied);
  double EstimateLoopCost(size_t table, double outer_row_count, double visited_row_count);
  double EstimateSubqueryCost(const SubqueryPlan& subquery);

  const JoinGraph& graph_;
  Statistics& statistics_;
  Context& context_;
  double thread_count_ = 1;
  bool is_input_small_ = false;
  std::vector<Link> links_;
  std::map<std::pair<size_t, std::string>, BtreeSize> sizes_;
  std::map<std::pair<size_t, std::string>, bool> clustering_;
  std::map<std::vector<const Expr*>, double> selectivities_;  // By the terms.
  std::map<TableMask, double> row_counts_;
  std::map<size_t, double> leading_value_counts_;
};

}  // namespace hashagg
