#pragma once

#include <span>
#include <vector>

#include "core/common/compare.h"
#include "core/common/fallback.h"
#include "core/common/literal.h"
#include "core/parallel/pipeline.h"

namespace hashagg {

// One column of an order of rows.
struct VerifiedSortKey {
  bool operator==(const VerifiedSortKey&) const = default;

  Collation collation;
  bool descending;
};

// Passes rows on to a sink, and throws FallbackError unless they are sorted. Each batch ends with a
// column for each key, which the sink does not see. A log's rows are mostly in the order of its
// index on time, and this verifies that a table scan gave the same order as that index.
class SortOrderVerifier final : public Sink {
 public:
  // The keys and the sink must outlive it.
  SortOrderVerifier(std::span<const VerifiedSortKey> keys, Sink& sink) : keys_(keys), sink_(sink) {}

  size_t Start(int thread_count) override;
  std::unique_ptr<LocalSink> CreateLocalSink(Host& host) override;

 private:
  class LocalVerifier;

  const std::span<const VerifiedSortKey> keys_;

  Sink& sink_;
  size_t stage_ = 0;           // Its own, after the sink's.
  std::vector<Literal> last_;  // The keys of the latest row. Accessed only inside stage_.
};

}  // namespace hashagg
