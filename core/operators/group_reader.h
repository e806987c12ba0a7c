#pragma once

#include <memory>
#include <span>

#include "core/hash/key_sort.h"
#include "core/operators/aggregator.h"
#include "core/operators/groups.h"

namespace hashagg {

// Reads the results of `groups`, in that order. It computes them in chunks, each on up to
// `thread_count` threads that end before Next() returns. The arguments must outlive the reader.
std::unique_ptr<BatchReader> CreateGroupReader(const Aggregator& aggregator,
                                               std::span<const GroupRef> groups, int thread_count);

}  // namespace hashagg
