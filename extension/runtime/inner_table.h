// The inner virtual tables through which an outer query reads finished groups.
#pragma once

#include <string>

#include "extension/planner/grouping_plan.h"
#include "extension/runtime/connection_state.h"

namespace hashagg {

// The name of a table with the plan's keys and columns, which is registered if it is new.
std::string GetInnerTableName(const GroupingPlan& plan, ConnectionState& state);

}  // namespace hashagg
