#include "core/expressions/program.h"

#include <algorithm>

#include "core/common/fallback.h"
#include "core/expressions/call_cache.h"

namespace hashagg {
namespace {

// Each call takes a column of the evaluator's fixed working space, and so shortens its slices.
constexpr size_t kMaxCalls = 2000;
// Constants are not charged to the memory budget.
constexpr size_t kMaxConstantBytes = size_t{8} << 20;

// The cost of a function that is not cheap. Branches that cost this much in total are worth
// selecting rows for.
constexpr int kExpensiveCallCost = 12;

class HostFunction final : public ScalarFunction {
 public:
  Vector Evaluate(const Invocation& call) const override {
    std::fill_n(call.results, call.row_count, Value::Deferred());
    return {call.results, kDeferred};
  }
};

template <typename Map, typename Make>
Map::mapped_type InternNode(Map& nodes, typename Map::key_type key, Make make) {
  const auto found = nodes.find(key);
  return found != nodes.end() ? found->second : nodes.emplace(std::move(key), make()).first->second;
}

// Deferred unless all the arguments are constant and the function does not defer the result.
Value FoldConstants(const ScalarFunction& function, const CallSite& site, Arena& arena) {
  std::vector<Vector> arguments;
  for (const std::optional<Value>& argument : site.arguments) {
    if (!argument) return Value::Deferred();
    arguments.push_back({&*argument, argument->type});
  }
  Value result = Value::Null();
  return function.Evaluate({arguments, 1, &result, arena})[0];
}

}  // namespace

Program::Node Program::Input(int column) {
  return InternNode(inputs_, column,
                    [&] { return Add({.kind = Definition::kInput, .column = column}); });
}

Program::Node Program::Constant(const Value& value) {
  const bool string = value.is(kStrings);
  if (string && value.size > kMaxConstantBytes - constant_bytes_)
    ThrowFallback(FallbackCode::kProgramTooLarge,
                  "The query's constants exceed the direct scan's limit of 8 MiB.");
  return InternNode(constants_,
                    {value.type, string ? 0 : value.bits, std::string(string ? value.bytes() : "")},
                    [&] {
                      constant_bytes_ += value.size;
                      return Add({.kind = Definition::kConstant, .constant = Literal(value)});
                    });
}

Program::Node Program::Call(const std::string& name, std::vector<Node> arguments,
                            Collation collation, const HostTraits& host) {
  if (const std::optional<Node> node = TryCall(name, std::move(arguments), collation, host))
    return *node;
  ThrowFallback(FallbackCode::kUnsupportedExpression,
                "The direct scan cannot evaluate " + name + "() with these arguments.");
}

std::optional<Program::Node> Program::TryCall(const std::string& name, std::vector<Node> arguments,
                                              Collation collation, const HostTraits& host) {
  return InternNode(calls_, {name, arguments, collation},
                    [&] { return CreateCall(name, std::move(arguments), collation, host); });
}

Program::Node Program::Call(std::shared_ptr<const ScalarFunction> function,
                            std::vector<Node> arguments) {
  return AddCall({.kind = Definition::kCall,
                  .function = std::move(function),
                  .arguments = std::move(arguments)});
}

Program::Node Program::CallHost(const std::string& expression, std::vector<Node> arguments,
                                bool can_fail) {
  return *InternNode(calls_, {expression, arguments, Collation::kBinary}, [&] {
    return AddNamedCall({.name = expression,
                         .function = std::make_shared<HostFunction>(),
                         .arguments = std::move(arguments),
                         .can_fail = can_fail,
                         .cost = kExpensiveCallCost});
  });
}

void Program::EnableCallCache(Host& connection_host, MemoryBudget* budget) {
  if (call_cache_ == nullptr) call_cache_ = std::make_shared<CallCache>(connection_host, budget);
}

void Program::AddFilter(Node condition) { filters_.push_back(condition); }

void Program::AddOutput(Node node) { outputs_.push_back(node); }

std::vector<ColumnAccess> Program::GetInputAccess(size_t column_count) const {
  std::vector<ColumnAccess> columns(column_count, ColumnAccess::kType);
  const auto require = [&](std::span<const Node> nodes, ColumnAccess access) {
    for (const Node node : nodes) {
      if (nodes_[node].kind != Definition::kInput) continue;
      ColumnAccess& column = columns[nodes_[node].column];
      column = std::max(column, access);
    }
  };
  require(filters_, ColumnAccess::kBytes);
  require(outputs_, ColumnAccess::kBytes);
  for (const Definition& call : nodes_) {
    if (call.arguments.empty()) continue;
    const FunctionProperties properties = GetFunctionProperties(call.name);
    require(call.arguments, properties.has(kReadsOnlyType)       ? ColumnAccess::kType
                            : properties.has(kReadsOnlyBlobSize) ? ColumnAccess::kBlobSize
                                                                 : ColumnAccess::kBytes);
  }
  return columns;
}

std::optional<Value> Program::GetConstantValue(Node node) const {
  if (nodes_[node].kind != Definition::kConstant) return std::nullopt;
  return nodes_[node].constant.value();
}

CallSite Program::DescribeCall(const std::string& name, std::span<const Node> arguments,
                               const HostTraits& host) const {
  CallSite site{.name = name, .host = host};
  for (const Node argument : arguments) site.arguments.push_back(GetConstantValue(argument));
  return site;
}

Program::Node Program::Add(Definition definition) {
  nodes_.push_back(std::move(definition));
  return static_cast<Node>(nodes_.size() - 1);
}

Program::Node Program::AddCall(Definition call) {
  if (++call_count_ > kMaxCalls)
    ThrowFallback(FallbackCode::kProgramTooLarge, "The query exceeds the direct scan's limit of ",
                  kMaxCalls, " operators and functions.");
  call.can_fail |= call.function->CanFail();
  for (const Node argument : call.arguments) call.can_fail |= CanFail(argument);
  return Add(std::move(call));
}

Program::Node Program::AddNamedCall(Definition call) {
  constexpr Node kVaryingArgument = -1;
  std::vector<Node> signature = call.arguments;
  for (uint32_t i = 0; i < signature.size(); ++i) {
    call.cost = std::min(call.cost + nodes_[signature[i]].cost, kExpensiveCallCost);
    if (!nodes_[signature[i]].varies()) continue;
    call.varying_arguments.push_back(i);
    signature[i] = kVaryingArgument;
  }
  call.signature_id =
      signature_ids_.try_emplace({call.name, std::move(signature)}, signature_ids_.size())
          .first->second;
  call.kind = call.varying_arguments.empty() ? Definition::kConstantCall : Definition::kCall;
  if (!call.varies()) {
    call.cost = 0;
    call.lazy_function = nullptr;
  }
  return AddCall(std::move(call));
}

bool Program::ShouldEvaluateLazily(std::span<const Node> branches,
                                   FunctionProperties properties) const {
  // A branch that can fail must be evaluated for at least the rows for which SQLite evaluates it.
  if (std::ranges::any_of(branches, [&](Node branch) { return CanFail(branch); }))
    return !properties.has(kEvaluatesAllBranches);
  int cost = 0;
  for (const Node branch : branches) cost += nodes_[branch].cost;
  return cost >= kExpensiveCallCost;
}

std::optional<Program::Node> Program::CreateCall(const std::string& name,
                                                 std::vector<Node> arguments, Collation collation,
                                                 const HostTraits& host) {
  CallSite site = DescribeCall(name, arguments, host);
  site.collation = collation;
  site.time_zone = &time_zone_;
  std::unique_ptr<ScalarFunction> function = MakeScalarFunction(site);
  if (function == nullptr) return std::nullopt;
  Arena arena;
  const Value folded = FoldConstants(*function, site, arena);
  if (folded.type != kDeferred) return Constant(folded);

  const FunctionProperties properties = GetFunctionProperties(name);
  const auto* conditional = dynamic_cast<const ConditionalFunction*>(function.get());
  const bool is_lazy =
      conditional != nullptr && ShouldEvaluateLazily(std::span(arguments).subspan(1), properties);
  return AddNamedCall({.name = name,
                       .function = std::move(function),
                       .arguments = std::move(arguments),
                       .can_fail = properties.can_fail(site),
                       .cost = properties.has(kCheapFunction) ? 1 : kExpensiveCallCost,
                       .lazy_function = is_lazy ? conditional : nullptr});
}

}  // namespace hashagg
