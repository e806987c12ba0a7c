#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "core/common/memory/budget.h"
#include "core/parallel/resource_limits.h"
#include "extension/planner/context.h"
#include "extension/planner/cost_model.h"
#include "extension/runtime/connection_state.h"
#include "extension/snapshot/snapshot.h"
#include "extension/sqlite/statement.h"

namespace hashagg {

// Prepares SQL of a plan, with all of its parameters bound.
using Preparer = std::function<Statement(const std::string&)>;

// What one run adds to the planner's context: its snapshot and its memory budget.
class RunContext final : public Context {
 public:
  RunContext(ConnectionState& state, Arguments arguments)
      : Context(state.db, state.collations, *state.own_aggregates, std::move(arguments)),
        state(state),
        snapshot(state.db, state.wal_headers) {}

  MemoryBudget* GetMemoryBudget() override { return &memory_budget; }

  // Returns the part of the memory limit that is not in use.
  size_t GetFreeBytes() const {
    return limits.data_bytes - std::min(limits.data_bytes, memory_usage.used());
  }

  ConnectionState& state;
  Snapshot snapshot;
  const ResourceLimits limits =
      ComputeResourceLimits(state.thread_count(), state.memory_limit(), MeasureAddressSpace());
  // Counts `memory_budget` and the buffers of spills, which size themselves and are never refused.
  MemoryBudget memory_usage{SIZE_MAX};
  // Shared by the run's groupings and its stored result.
  MemoryBudget memory_budget{limits.data_bytes, &memory_usage};
  StatementWork statement_work;
  bool needs_few_rows = false;  // The reader has a small LIMIT.
  bool is_plan_cached = false;  // An earlier run made the plan.

 private:
  void BeginRead(const std::string& schema) override { snapshot.Pin(schema); }
};

}  // namespace hashagg
