#pragma once

#include <memory>
#include <span>

#include "core/hash/key_sort.h"
#include "core/operators/aggregator.h"
#include "core/operators/groups.h"

namespace hashagg {

// The groups of an aggregator that has seen all of its rows, filtered and sorted. The aggregator
// must outlive them.
class MemoryGroups final : public Groups {
 public:
  MemoryGroups(Aggregator& aggregator, const SortOrder& order, int thread_count,
               MemoryBudget* budget, Host& host);

  std::unique_ptr<BatchReader> Read() const override;
  size_t count() const override { return aggregator_.group_count(); }

 private:
  const Aggregator& aggregator_;
  const int thread_count_;
  Buffer<GroupRef> storage_;
  std::span<GroupRef> groups_;
};

}  // namespace hashagg
