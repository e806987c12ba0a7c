#include "core/expressions/schedule.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

namespace hashagg {

class ScheduleBuilder {
 public:
  ScheduleBuilder(const Program& program, bool uses_branches)
      : program_(program), nodes_(program.nodes_), uses_branches_(uses_branches) {}

  // Returns nullopt if the branches exceed a limit.
  std::optional<Schedule> Build() && {
    schedule_.steps.resize(nodes_.size());
    schedule_.stages.resize(program_.filters_.size() + 1);
    AssignStages();
    for (Node node = 0; std::cmp_less(node, nodes_.size()); ++node) {
      const std::span<const Node> arguments = GetEagerArguments(node);
      schedule_.steps[node].node = node;
      schedule_.steps[node].arguments.assign(arguments.begin(), arguments.end());
      Scope top{.stage = schedule_.steps[node].first_stage};
      if (top.stage == SIZE_MAX || !nodes_[node].varies()) continue;
      schedule_.stages[top.stage].push_back(node);
      if (!AddBranches(node, top)) return std::nullopt;
      schedule_.branch_buffer_count =
          std::max(schedule_.branch_buffer_count, top.inner_buffer_count);
    }
    schedule_.column_count = std::max<size_t>(CountColumns(), 1);
    return std::move(schedule_);
  }

 private:
  using Node = Program::Node;

  // A node that several branches share has a step in each, and each level takes stack space.
  static constexpr size_t kMaxBranchSteps = 10'000;
  static constexpr size_t kMaxBranchDepth = 100;

  // A branch under construction, or the top level if it has no parent.
  struct Scope {
    Scope* parent = nullptr;
    size_t stage = 0;
    size_t depth = 0;
    std::map<Node, size_t> step_by_node;
    Schedule::Branch branch;
    size_t inner_buffer_count = 0;
  };

  bool HasBranches(Node node) const {
    return uses_branches_ && nodes_[node].lazy_function != nullptr;
  }

  std::span<const Node> GetEagerArguments(Node node) const {
    const std::span<const Node> arguments = nodes_[node].arguments;
    return HasBranches(node) ? arguments.first(1) : arguments;
  }

  void RequireInStage(Node node, size_t stage) {
    Schedule::Step& step = schedule_.steps[node];
    step.first_stage = std::min(step.first_stage, stage);
    step.last_stage = std::max(step.last_stage, stage);
  }

  void AssignStages() {
    const size_t filter_count = program_.filters_.size();
    for (size_t stage = 0; stage < filter_count; ++stage)
      RequireInStage(program_.filters_[stage], stage);
    for (const Node output : program_.outputs_) RequireInStage(output, filter_count);

    // The first stage that reads each node, in a branch or not.
    std::vector<size_t> read_stages(nodes_.size(), SIZE_MAX);
    // Reverse order visits every consumer of a node before the node itself.
    for (Node node = static_cast<Node>(nodes_.size()) - 1; node >= 0; --node) {
      const size_t read_stage = std::min(read_stages[node], schedule_.steps[node].first_stage);
      if (read_stage == SIZE_MAX) continue;
      for (const Node argument : nodes_[node].arguments)
        read_stages[argument] = std::min(read_stages[argument], read_stage);
      // Inputs and a join's lookups are computed once, and not in every branch that reads them.
      if (nodes_[node].name.empty() && !nodes_[node].can_fail) RequireInStage(node, read_stage);
      const size_t stage = schedule_.steps[node].first_stage;
      if (stage == SIZE_MAX) continue;
      for (const Node argument : GetEagerArguments(node)) RequireInStage(argument, stage);
    }
  }

  bool IsComputed(Node node, const Scope& scope) const {
    for (const Scope* outer = &scope; outer->parent != nullptr; outer = outer->parent) {
      if (outer->step_by_node.contains(node)) return true;
    }
    return !nodes_[node].varies() || schedule_.steps[node].first_stage <= scope.stage;
  }

  // Returns the step that has `node` for the rows of `scope`. Requires IsComputed().
  size_t ResolveStep(Node node, Scope& scope) {
    if (!nodes_[node].varies()) return node;
    if (scope.parent == nullptr) {
      RequireInStage(node, scope.stage);
      return node;
    }
    if (const auto found = scope.step_by_node.find(node); found != scope.step_by_node.end())
      return found->second;
    const size_t source = ResolveStep(node, *scope.parent);
    return AddStep({node, {source}}, scope, scope.branch.imports);
  }

  size_t AddStep(Schedule::Step step, Scope& scope, std::vector<size_t>& list) {
    list.push_back(scope.step_by_node[step.node] = schedule_.steps.size());
    schedule_.steps.push_back(std::move(step));
    return list.back();
  }

  // Adds the steps that every row of the branch needs.
  void AddCalls(Node result, Scope& scope) {
    std::set<Node> calls;
    for (std::vector<Node> pending = {result}; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      if (!IsComputed(node, scope) && calls.insert(node).second)
        pending.append_range(GetEagerArguments(node));
    }
    for (const Node node : calls) {
      Schedule::Step step{node};
      for (const Node argument : GetEagerArguments(node))
        step.arguments.push_back(ResolveStep(argument, scope));
      AddStep(std::move(step), scope, scope.branch.calls);
    }
    scope.branch.result = ResolveStep(result, scope);
  }

  bool AddBranches(size_t step, Scope& parent) {
    const Node node = schedule_.steps[step].node;
    if (!HasBranches(node)) return true;
    for (const Node argument : std::span(nodes_[node].arguments).subspan(1)) {
      if (parent.depth == kMaxBranchDepth ||
          schedule_.steps.size() > nodes_.size() + kMaxBranchSteps)
        return false;
      Scope scope{&parent, parent.stage, parent.depth + 1};
      AddCalls(argument, scope);
      for (const size_t call : scope.branch.calls) {
        if (!AddBranches(call, scope)) return false;
      }
      parent.inner_buffer_count =
          std::max(parent.inner_buffer_count, scope.step_by_node.size() + scope.inner_buffer_count);
      schedule_.steps[step].branches.push_back(std::move(scope.branch));
    }
    return true;
  }

  size_t CountColumns() const {
    std::vector<bool> has_column(nodes_.size());
    for (const Node output : program_.outputs_) has_column[output] = true;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const Program::Definition& definition = nodes_[node];
      if (!definition.varies()) continue;
      if (schedule_.steps[node].first_stage != SIZE_MAX) has_column[node] = true;
      if (definition.kind == Program::Definition::kInput ||
          (definition.function->ReadsConstantsOnce() && !HasBranches(static_cast<Node>(node))))
        continue;
      for (const Node argument : definition.arguments) {
        if (!nodes_[argument].varies()) has_column[argument] = true;
      }
    }
    return std::ranges::count(has_column, true) + schedule_.branch_buffer_count;
  }

  const Program& program_;
  const std::vector<Program::Definition>& nodes_;
  const bool uses_branches_;
  Schedule schedule_;
};

Schedule BuildSchedule(const Program& program) {
  std::optional<Schedule> schedule = ScheduleBuilder(program, /*uses_branches=*/true).Build();
  if (!schedule) schedule = ScheduleBuilder(program, /*uses_branches=*/false).Build();
  return *std::move(schedule);
}

}  // namespace hashagg
