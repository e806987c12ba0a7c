#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "core/common/hash_map.h"
#include "extension/planner/context.h"
#include "extension/planner/grouping_plan.h"
#include "extension/planner/scan_plan.h"

namespace hashagg {

// Returns whether the expressions of a scan's direct alternatives compile.
using CompileTest = absl::FunctionRef<bool(const Query&, const ScanPlan&)>;

// Collects a statement's scans. Groupings of the same rows, such as grouping sets, share one.
class ScanSharing {
 public:
  ScanSharing(const Query& query, Context& context, CompileTest can_compile,
              std::vector<ScanPlan>& scans)
      : query_(query), context_(context), can_compile_(can_compile), scans_(scans) {}

  // Adds `scan`, or its inputs to an earlier scan, and points `grouping` at the result. Fails if
  // the scan has no alternative.
  Expected<> Add(ScanPlan scan, GroupingPlan& grouping);

 private:
  bool TryMerge(size_t scan_index, const ScanPlan& scan, GroupingPlan& grouping);
  bool IsDirect(const ScanPlan& scan) const { return scan.direct && can_compile_(query_, scan); }

  const Query& query_;
  Context& context_;
  const CompileTest can_compile_;
  std::vector<ScanPlan>& scans_;
  HashMap<std::string, size_t> scan_by_clauses_;
};

}  // namespace hashagg
