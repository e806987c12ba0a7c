#include "extension/runtime/key_range.h"

#include <cmath>
#include <utility>

namespace hashagg {
namespace {

// Each bound is a filter too, so one that is not a number of moderate size is ignored.
int64_t ConvertToRowid(const std::optional<Value>& bound, int64_t default_rowid) {
  if (!bound || !bound->is(kNumbers) || std::abs(bound->number()) > 0x1p62) return default_rowid;
  return bound->type == kReal ? static_cast<int64_t>(bound->real()) : bound->integer();
}

}  // namespace

bool ApplyKeyRange(const PageScan& scan, const IndexLayout* index, BoundEvaluator evaluate,
                   TreeSpec& tree) {
  for (size_t field = 0; field < scan.key_range.size(); ++field) {
    KeyBound range{scan.key_range[field][0].collation,
                   index != nullptr && index->fields[field].descending};
    for (const ColumnComparison& bound : scan.key_range[field]) {
      const std::optional<Value> value = evaluate(bound);
      if (!value) continue;
      if (value->type == kNull) return false;
      if (bound.kind != ColumnComparison::kUpperBound &&
          (!range.first || Compare(*value, *range.first, range.collation) > 0))
        range.first = value;
      if (bound.kind != ColumnComparison::kLowerBound &&
          (!range.last || Compare(*value, *range.last, range.collation) < 0))
        range.last = value;
    }
    if (index == nullptr) {
      tree.rowids = {ConvertToRowid(range.first, tree.rowids.first),
                     ConvertToRowid(range.last, tree.rowids.last)};
      tree.checks_order = true;
      return !range.first || !range.first->is(kStrings);
    }
    if (range.descending) std::swap(range.first, range.last);
    tree.key_range.push_back(range);
  }
  return true;
}

}  // namespace hashagg
