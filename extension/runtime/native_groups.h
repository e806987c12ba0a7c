#pragma once

#include <memory>
#include <string>

#include "core/operators/groups.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_plan.h"
#include "extension/runtime/run_context.h"

namespace hashagg {

// The groups of one grouping, computed by SQLite while the outer query keeps running. This is the
// fallback for a grouping that fails after rows were returned and the database has changed, when
// running the whole query again would give other rows. Readers throw SqlError.
class NativeGroups final : public Groups {
 public:
  // `plan` must outlive it. An empty `order` means the order of first rows. `encoding` is the
  // database's.
  NativeGroups(const GroupingPlan& plan, const ScanPlan& scan, const SortOrder& order, int encoding,
               Preparer prepare);

  std::unique_ptr<BatchReader> Read() const override;
  size_t count() const override { return 0; }

 private:
  class Reader;

  const GroupingPlan& plan_;
  const std::string sql_;
  const int encoding_;
  const Preparer prepare_;
};

}  // namespace hashagg
