#pragma once

#include <memory>
#include <vector>

#include "core/operators/spill/spilled_groups.h"

namespace hashagg {

// Applies DISTINCT on disk, for a group whose set of values does not fit in memory.
//
// Grouping by the keys and the value finds the row in which each value first occurs. The rows are
// then read again with a new column, which has the value in those rows and NULL in all others:
//
//   x:           7  3  7     5  3
//   new column:  7  3  NULL  5  NULL          sum(DISTINCT x) is the sum of this column
class ExternalMarkDistinct final : public RowSource {
 public:
  // Whether `spec` has a DISTINCT aggregate, and all of them can be computed in this way.
  static bool CanRewrite(const GroupingSpec& spec);
  // `spec` without DISTINCT, for the rows that this makes from a source with `column_count`
  // columns.
  static GroupingSpec Rewrite(GroupingSpec spec, size_t column_count);

  // Reads `source` once for each DISTINCT aggregate. `source` and `file` must outlive this.
  ExternalMarkDistinct(const GroupingSpec& spec, RowSource& source, size_t column_count,
                       TempFile& file, SpillOptions options, Host& host);

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;
  size_t added_columns() const { return arguments_.size(); }

 private:
  class Marker;

  struct Argument {
    int column;
    std::unique_ptr<SpilledGroups> first_rows;  // Their numbers ascend in the last column.
  };

  RowSource& source_;
  std::vector<Argument> arguments_;
};

}  // namespace hashagg
