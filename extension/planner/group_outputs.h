#pragma once

#include <optional>
#include <string>

#include "extension/planner/grouping_analysis.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_plan.h"

namespace hashagg {

// What the planner knows of the query around a grouping.
struct OuterQueryProperties {
  bool has_volatile_call = false;  // Of the application's.
  bool reads_subtypes = false;
  // A WHERE elsewhere may be pushed into this grouping.
  bool may_be_filtered = false;
  // SQLite would pass its rows through a sorter, which keeps no subtypes.
  bool sorts_rows = false;
  bool reads_virtual_table = false;
};

// Decides what the engine keeps for each group, and so what stands for each aggregate and column
// in the outer query. It fills in the plan's spec and columns, and its scan's inputs.
class GroupOutputs {
 public:
  // Throws FallbackError.
  GroupOutputs(const GroupingAnalysis& grouping, const OuterQueryProperties& outer,
               Context& context, const Printer& source, GroupingPlan& plan, ScanPlan& scan);

 private:
  bool NeedsReplay();
  bool CanCompute(const Expr& call);
  bool CanQuote(const Expr& value);
  bool LeaksSubtype(const Expr& expr, bool enclosed);
  bool KeepsSubtype(const Expr& column) const;
  bool FindConversionsInPlace() const;
  bool IsMinMax(const Expr& call) const;
  bool IsMinMaxRowKnown() const;

  void AddKeys();
  void AddAggregates();
  void AddBareColumns();
  void AddBufferedRows();
  void RequireSingleRepresentation();

  int AddInput(const Expr* expr, Input::Reading reading, const Expr* condition = nullptr);
  size_t AddAggregate(const AggregateSpec& aggregate);
  void Substitute(const Expr& expr, const GroupColumn& column);
  std::optional<size_t> FindBinaryKey(const Expr& expr) const;

  const GroupingAnalysis& grouping_;
  const OuterQueryProperties& outer_;
  Context& context_;
  const Printer& source_;
  GroupingPlan& plan_;
  ScanPlan& scan_;
  const bool converts_in_place_;
  std::vector<const Expr*> min_max_calls_;  // The calls of min and max, without repeats.
};

}  // namespace hashagg
