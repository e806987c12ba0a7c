#include "extension/runtime/compiled_grouping.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "extension/runtime/query_scope.h"

namespace hashagg {
namespace {

// Selecting more groups than this is no cheaper than sorting them all.
constexpr int64_t kMaxTopN = 100'000;

// Compiles expressions over finished groups.
class GroupScope {
 public:
  GroupScope(const Query& query, const GroupingPlan& plan, Context& context, Program& program)
      : scope_(
            context, query, program,
            [&, this](const Expr& expr) -> std::optional<Operand> {
              const std::optional<size_t> column = plan.FindColumn(expr);
              if (!column) return std::nullopt;
              const GroupColumn& output = plan.columns[*column];
              if (!std::ranges::contains(columns_read_, output.index))
                columns_read_.push_back(output.index);
              return Operand{program.Input(static_cast<int>(output.index)), output.type};
            },
            QueryScope::kNoHostCalls) {}

  QueryScope* operator->() { return &scope_; }
  const std::vector<size_t>& columns_read() const { return columns_read_; }

 private:
  std::vector<size_t> columns_read_;
  QueryScope scope_;
};

// Returns the sum of LIMIT and OFFSET, if both are at most kMaxTopN.
std::optional<size_t> EvaluateGroupLimit(const GroupPostprocessing& steps, GroupScope& scope) {
  int64_t total = 0;
  for (const Expr* term : steps.limit_terms) {
    const std::optional<Value> value = scope->EvaluateIfConstant(*term);
    if (!value || value->type != kInteger || value->integer() < 0 || value->integer() > kMaxTopN)
      return std::nullopt;
    total += value->integer();
  }
  return std::max<int64_t>(total, 1);
}

// Throws FallbackError if HAVING does not compile.
void CompileGroupFilter(const Query& query, const GroupingPlan& plan, Context& context,
                        CompiledGrouping& compiled) {
  const GroupPostprocessing& steps = *plan.postprocessing;
  const bool uses_limit = steps.may_stop_scan || steps.top_n_term != nullptr;
  if (steps.having.empty() && !uses_limit) return;
  auto filter = std::make_unique<GroupFilter>();
  Program& program = filter->program;
  GroupScope scope(query, plan, context, program);

  // One filter for all terms, so that any error that SQLite could raise is raised here too.
  std::optional<Program::Node> conjunction;
  for (const Expr* term : steps.having) {
    const Program::Node condition = scope->compiler().CompileCondition(*term);
    conjunction = conjunction ? scope->compiler().And(*conjunction, condition) : condition;
  }
  if (conjunction) program.AddFilter(*conjunction);
  program.AddOutput(program.Input(static_cast<int>(plan.spec.result_width())));

  const std::optional<size_t> limit =
      uses_limit
          ? CatchFallback([&] { return EvaluateGroupLimit(steps, scope); }).value_or(std::nullopt)
          : std::nullopt;
  if (steps.may_stop_scan) compiled.spec.group_limit = limit;
  if (const OrderTerm* term = steps.top_n_term; limit && term != nullptr) {
    if (const Expected<Operand> rank =
            CatchFallback([&] { return scope->compiler().Compile(*term->expr); })) {
      program.AddOutput(rank->node);
      filter->top = {*limit, term->descending, term->nulls_first.value_or(!term->descending)};
    }
  }
  if (!conjunction && !filter->top) return;
  filter->columns_read = scope.columns_read();
  compiled.filter = std::move(filter);
  compiled.spec.filter = compiled.filter.get();
}

Program CompileProjection(const Query& query, const GroupingPlan& plan, Context& context) {
  Program projection;
  GroupScope scope(query, plan, context, projection);
  for (const Expr* result : plan.postprocessing->projection)
    projection.AddOutput(scope->compiler().Compile(*result).node);
  return projection;
}

}  // namespace

CompiledGrouping CompileGrouping(const Query& query, const GroupingPlan& plan, Context& context) {
  CompiledGrouping compiled{plan.spec};
  if (!plan.postprocessing ||
      !CatchFallback([&] { CompileGroupFilter(query, plan, context, compiled); }) ||
      plan.postprocessing->projection.empty())
    return compiled;
  if (Expected<Program> projection =
          CatchFallback([&] { return CompileProjection(query, plan, context); }))
    compiled.projection = *std::move(projection);
  return compiled;
}

}  // namespace hashagg
