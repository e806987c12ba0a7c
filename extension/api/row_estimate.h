#pragma once

#include <cstdint>
#include <string>

#include "core/common/hash_map.h"
#include "extension/planner/access_plan.h"
#include "extension/planner/context.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Estimates how many rows SQLite reads for a plan, without parameter values or ANALYZE. It counts
// the rows of each loop in the database, and stops each count at `limit`.
class RowEstimator {
 public:
  RowEstimator(Context& context, int64_t limit) : context_(context), limit_(limit) {}

  // `access` is the plan of `query`, or of a part of it. A result of `limit` or more is a lower
  // bound. Throws FallbackError, or SqlError if that is fatal.
  double EstimateRowsRead(const Query& query, const AccessPlan& access);

 private:
  double EstimateLoop(const Query& query, const AccessPath& loop);
  double EstimateSearch(const Query& query, const SelectCore& core, const TableRef& source,
                        const AccessPath& loop);
  double CountRows(const std::string& from);

  Context& context_;
  const int64_t limit_;
  HashMap<std::string, double> row_counts_;  // By the argument of CountRows().
};

}  // namespace hashagg
