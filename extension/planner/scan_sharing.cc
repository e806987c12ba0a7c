#include "extension/planner/scan_sharing.h"

#include <algorithm>
#include <utility>

#include "core/operators/order_independence.h"
#include "extension/planner/join_graph_builder.h"

namespace hashagg {
namespace {

bool MayShare(const ScanPlan& scan, const GroupingPlan& grouping) {
  // An input that reads another grouping needs that one finished first.
  const auto reads_groups = [](const Input& input) {
    return input.sql.contains(kGroupTablePrefix);
  };
  return scan.feed && !(grouping.postprocessing && grouping.postprocessing->may_stop_scan) &&
         !scan.access.top.has_automatic_index() &&
         std::ranges::none_of(scan.access.nested, &LoopNest::has_automatic_index) &&
         std::ranges::none_of(scan.inputs, reads_groups);
}

}  // namespace

Expected<> ScanSharing::Add(ScanPlan scan, GroupingPlan& grouping) {
  if (!scan.feed && !scan.direct)
    return std::unexpected(DescribeMissingFeed(scan, scan.direct.error()));
  if (!grouping.spec.preserves_insertion_order) {
    scan.order.keys = grouping.spec.keys;
    scan.order.may_ignore_order = IsOrderIndependenceProvable(grouping.spec);
  }
  const bool may_share = MayShare(scan, grouping);
  const std::string clauses = scan.with + scan.clauses + scan.group_by;
  const auto earlier = scan_by_clauses_.find(clauses);
  if (may_share && earlier != scan_by_clauses_.end() && TryMerge(earlier->second, scan, grouping))
    return {};

  grouping.scan_index = scans_.size();
  if (may_share) scan_by_clauses_[clauses] = scans_.size();
  scans_.push_back(std::move(scan));
  return {};
}

bool ScanSharing::TryMerge(size_t scan_index, const ScanPlan& scan, GroupingPlan& grouping) {
  const ScanPlan& earlier = scans_[scan_index];
  if (*scan.feed != *earlier.feed || !scan.access.Follows(earlier.access) ||
      !earlier.access.Follows(scan.access))
    return false;
  ScanPlan merged = earlier;
  std::vector<int> merged_columns;
  merged_columns.reserve(scan.inputs.size());
  for (const Input& input : scan.inputs) merged_columns.push_back(merged.Add(input));

  std::erase_if(merged.order.keys, [&](const KeyColumn& key) {
    return std::ranges::none_of(scan.order.keys, [&](const KeyColumn& other) {
      return merged_columns[other.column] == key.column && other.collation == key.collation;
    });
  });
  merged.order.may_ignore_order &= scan.order.may_ignore_order;
  merged.order.is_proof_likely &= scan.order.is_proof_likely;
  // If SQLite has different loops for the groupings, the feed's order suits them all.
  const bool has_same_loops = scan.native_access.top.loops == earlier.native_access.top.loops &&
                              scan.direction == earlier.direction;
  if (!has_same_loops) {
    merged.native_access = merged.access;
    merged.direction =
        *merged.feed == Ordering::kNative ? Direction::kForward : Direction::kUnknown;
  }
  if (merged.inputs.size() > earlier.inputs.size() ||
      merged.native_access.top.loops != earlier.native_access.top.loops) {
    // More columns may lose a covering index, or add an expression that only the feed can compute.
    if (merged.inputs.size() > GetMaxInputCount(context_) ||
        !ExplainAccess(context_, merged.PrintFeedSql()).Follows(earlier.access))
      return false;
    merged.direct = BuildJoinGraph(query_, merged, context_);
    if (!IsDirect(merged) && IsDirect(earlier)) return false;
  }
  scans_[scan_index] = std::move(merged);
  for (KeyColumn& key : grouping.spec.keys) key.column = merged_columns[key.column];
  for (AggregateSpec& aggregate : grouping.spec.aggregates) {
    for (int& argument : aggregate.arguments) argument = merged_columns[argument];
  }
  grouping.scan_index = scan_index;
  return true;
}

}  // namespace hashagg
