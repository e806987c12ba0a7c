#pragma once

#include <optional>
#include <set>
#include <vector>

#include "extension/planner/access_plan.h"
#include "extension/planner/context.h"
#include "extension/planner/group_outputs.h"
#include "extension/planner/grouping_analysis.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Facts about a whole statement that bear on each grouping in it.
class StatementAnalysis {
 public:
  // Throws FallbackError if no grouping of the statement may be hashed.
  StatementAnalysis(const Query& query, Context& context);

  // Throws FallbackError if the statement around the grouping may change how SQLite computes it.
  OuterQueryProperties GetOuterQueryProperties(const GroupingAnalysis& grouping,
                                               const LoopNest& native) const;
  // Whether the grouping's rows may be one side of a join.
  bool IsJoined(const GroupingAnalysis& grouping) const;
  // Whether `core` is the step of a recursive CTE.
  bool IsRecursive(const SelectCore& core) const;
  // Whether an alias is used in a subquery of the core that defines it.
  bool IsInSubquery(const Expr& alias) const { return inner_aliases_.contains(&alias); }
  bool IsCompoundTerm(const Expr& expr) const { return compound_terms_.contains(&expr); }
  // Whether a WHERE elsewhere may be pushed into the grouping.
  bool MayBeFiltered(const GroupingAnalysis& grouping) const;

  bool RunsBackward() { return !GetBackwardLoops().empty(); }

  // Whether the statement reads each b-tree of `part_sql` in the direction that it has there.
  bool HasSameDirections(const std::string& part_sql);

 private:
  const std::vector<BackwardLoop>& GetBackwardLoops();
  void AnalyzeExpression(const Expr& expr);
  bool AnalyzeFoldedExpression(const Expr& expr);
  void CheckGeneratedReals(const SelectCore& core);
  void CheckOuterSearches(const GroupingAnalysis& grouping) const;

  const Query& query_;
  Context& context_;
  std::vector<const SelectCore*> filtering_cores_;  // Those with WHERE, HAVING or a join.
  std::set<const Expr*> inner_aliases_;
  std::set<const Expr*> compound_terms_;
  bool has_volatile_call_ = false;
  bool reads_subtypes_ = false;
  bool may_drop_aggregate_ = false;
  std::optional<std::vector<BackwardLoop>> backward_loops_;
};

}  // namespace hashagg
