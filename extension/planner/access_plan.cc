#include "extension/planner/access_plan.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace hashagg {
namespace {

// The steps of an OR, and the second pass of a RIGHT JOIN, belong to the loops around them.
bool IsPartOfLoop(const PlanStep& step) {
  return step.kind == PlanStep::kLoop && step.loop.method >= AccessPath::kMultiIndexOr;
}

void AddStep(const PlanStep& step, LoopNest& nest) {
  if (step.kind == PlanStep::kLoop) nest.loops.push_back(step.loop);
  nest.sorts_groups |= step.kind == PlanStep::kGroupBySorter;
  nest.sorts_result |= step.kind == PlanStep::kOrderBySorter;
  nest.removes_duplicates |= step.kind == PlanStep::kDistinctSet;
  nest.has_distinct_aggregate |= step.kind == PlanStep::kAggregateDistinctSet;
}

std::vector<PlanStep> ExplainSteps(Context& context, const std::string& sql) {
  return ExplainQueryPlan(context.db(), sql, context.arguments,
                          context.catalog().GetViewDefinitions());
}

// SQLite wraps a SELECT in a subquery for each window that it has. It numbers those from the
// outside in, after all that were written.
size_t CountWindowLayers(const std::vector<PlanStep>& steps) {
  size_t layers = 0;
  for (int previous = 0; layers < steps.size(); ++layers) {
    const PlanStep& step = steps[layers];
    if (step.kind != PlanStep::kCoroutine || step.subquery_number <= previous) break;
    previous = step.subquery_number.value_or(0);
  }
  return layers;
}

AccessPlan ReadPlan(const std::vector<PlanStep>& steps, size_t layers) {
  std::map<int, LoopNest> nests;
  std::map<int, int> owner_of;
  AccessPlan plan;
  const PlanStep* derived = nullptr;
  for (const PlanStep& step : steps) {
    if (step.kind == PlanStep::kMaterialization || step.kind == PlanStep::kCoroutine) {
      derived = &step;
      ++plan.derived_table_count;
    }
    if (derived != nullptr && step.parent == derived->id && step.kind == PlanStep::kCompound)
      plan.compounds.emplace_back(derived->kind, derived->name);
    const int owner = owner_of.contains(step.parent) ? owner_of[step.parent] : step.parent;
    if (IsPartOfLoop(step)) owner_of[step.id] = owner;
    AddStep(step, nests[owner]);
  }
  int top = 0;
  for (const PlanStep& layer : std::span(steps).first(layers))
    nests.erase(std::exchange(top, layer.id));
  plan.top = std::move(nests[top]);
  plan.derived_table_count -= layers;
  for (auto& [id, nest] : nests) {
    if (id != top && !nest.loops.empty()) plan.nested.push_back(std::move(nest));
  }
  return plan;
}

}  // namespace

bool LoopNest::reads_groups() const {
  return loops.size() == 1 && absl::StrContains(loops[0].table, kGroupTablePrefix);
}

bool LoopNest::has_automatic_index() const {
  return std::ranges::contains(loops, AccessPath::kAutomaticIndex, &AccessPath::method);
}

bool AccessPlan::Follows(const AccessPlan& other) const {
  const auto are_among = [](const auto& some, const auto& all) {
    return absl::c_all_of(some, [&](const auto& one) { return absl::c_linear_search(all, one); });
  };
  return absl::c_equal(top.loops, other.top.loops, std::mem_fn(&AccessPath::HasSameOrder)) &&
         are_among(nested, other.nested) && are_among(compounds, other.compounds);
}

AccessPlan ExplainAccess(Context& context, const std::string& sql) {
  return ReadPlan(ExplainSteps(context, sql), 0);
}

AccessPlan ExplainBeneathWindows(Context& context, const std::string& sql) {
  const std::vector<PlanStep> steps = ExplainSteps(context, sql);
  return ReadPlan(steps, CountWindowLayers(steps));
}

BtreeAccesses ExplainBtreeAccesses(Context& context, const std::string& sql) {
  return ExplainBtreeAccesses(context.db(), sql, context.arguments);
}

}  // namespace hashagg
