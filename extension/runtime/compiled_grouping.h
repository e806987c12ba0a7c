#pragma once

#include <memory>
#include <optional>

#include "core/expressions/program.h"
#include "core/operators/grouping_spec.h"
#include "extension/planner/context.h"
#include "extension/planner/grouping_plan.h"

namespace hashagg {

// A grouping with its GroupPostprocessing compiled for one run's arguments.
struct CompiledGrouping {
  GroupingSpec spec;
  std::unique_ptr<GroupFilter> filter;  // Which `spec` points to.
  // From the groups to the query's result, where that needs no outer query.
  std::optional<Program> projection;
};

// A step whose expressions do not compile is left to the outer query. Throws only fatal errors.
CompiledGrouping CompileGrouping(const Query& query, const GroupingPlan& plan, Context& context);

}  // namespace hashagg
