#include "extension/runtime/operator_builder.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <variant>

#include "core/common/hash_map.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/expression_type.h"
#include "extension/planner/uniqueness.h"
#include "extension/runtime/key_range.h"
#include "extension/runtime/query_scope.h"
#include "extension/sql/compatibility_rules.h"

namespace hashagg {
namespace {

// What the builders of one source's pipelines share.
struct BuildContext {
  const Query& query;
  const JoinGraph& graph;
  ScanInputs& inputs;
  RunContext& context;
  bool requires_infallible_terms;
  HashMap<const SubqueryPlan*, const BuildSide*> subquery_sides;
};

// Returns the result of an aggregate over no rows, which is a number or NULL.
Value ComputeEmptyResult(const AggregateSpec& aggregate, const HostTraits& traits) {
  Arena arena;
  const std::unique_ptr<Accumulator> accumulator =
      aggregate.function->make({arena, aggregate.collation, traits});
  accumulator->Grow(1);
  const GroupId group = 0;
  Value result = Value::Null();
  accumulator->Emit({&group, 1}, &result);
  return result;
}

// Compiles the operators along the first children of a tree into one ScanPipeline. A column is
// added to the programs between its table and its use when an expression first needs it.
class PipelineBuilder {
 public:
  PipelineBuilder(BuildContext& shared, ScanPipeline& pipeline)
      : shared_(shared), graph_(shared.graph), context_(shared.context), pipeline_(pipeline) {}

  void AddOperator(const Operator& op) {
    std::visit([&](const auto& node) { AddNode(node, op); }, op.node);
  }

  void AddOutput(ColumnId id) {
    GetProgram().AddOutput(CompileColumn(stages_.size() - 1, id).node);
  }

 private:
  struct Stage {
    Program* program = nullptr;
    std::optional<QueryScope> scope;
    std::map<std::pair<size_t, int>, Operand> columns;
    // The columns of flattened subqueries, and the results of subqueries and their aggregates.
    HashMap<const Expr*, Operand> operands;
    HashMap<const BuildSide*, Program::Node> matches;
  };

  struct Join {
    BuildSide* side;
    std::unique_ptr<PipelineBuilder> builder;
    std::map<std::pair<size_t, int>, size_t> stored_columns;
  };

  Program& GetProgram() const { return *stages_.back().program; }
  ExpressionCompiler& GetCompiler() { return stages_.back().scope->compiler(); }

  void AddStage(Program& program) {
    Stage& stage = stages_.emplace_back();
    stage.program = &program;
    stage.scope.emplace(context_, shared_.query, program,
                        [this](const Expr& expr) { return CompileLeaf(expr); });
  }

  void AddNode(const StatementScan& scan, const Operator& /*op*/) {
    root_table_ = scan.table.value();
    tables_ = GetTableBit(root_table_);
    pipeline_.stored_rows = &shared_.inputs.FetchRows(scan.sql);
    AddStage(pipeline_.input_program);
  }

  void AddNode(const PageScan& scan, const Operator& /*op*/) {
    root_table_ = scan.table;
    tables_ = GetTableBit(root_table_);
    const JoinGraph::Table& table = graph_.tables[scan.table];
    pipeline_.reader = std::make_unique<TableReader>(
        *table.relation, scan.index, shared_.inputs.OpenPages(table.relation->schema), context_);
    AddStage(pipeline_.reader->program);
    TreeSpec& tree = pipeline_.reader->tree;
    tree.checks_order =
        tree.kind == TreeKind::kTable && table.loop && table.loop->method == AccessPath::kRowid;
    const auto evaluate = [&](const ColumnComparison& bound) {
      const Operand value = GetCompiler().Compile(*bound.value);
      return GetProgram().GetConstantValue(ApplyAffinity(
          value.node, GetComparisonType(value.type, graph_.GetType(bound.column, context_))));
    };
    pipeline_.is_empty =
        !ApplyKeyRange(scan, FindBtreeIndex(*table.relation, scan.index, context_), evaluate, tree);
  }

  void AddNode(const UnionAll& node, const Operator& op) {
    root_table_ = node.table;
    tables_ = GetTableBit(root_table_);
    for (const OperatorPtr& child : op.children) {
      ScanPipeline& arm =
          *pipeline_.arms.emplace_back(std::make_unique<ScanPipeline>(pipeline_.budget));
      arms_.emplace_back(std::make_unique<PipelineBuilder>(shared_, arm))->AddOperator(*child);
    }
    AddStage(pipeline_.input_program);
  }

  void AddNode(const Filter& filter, const Operator& op) {
    AddOperator(*op.children[0]);
    for (const Term& term : filter.terms) {
      const Program::Node condition = CompileTerm(term);
      const std::optional<Value> value = GetProgram().GetConstantValue(condition);
      pipeline_.is_empty |=
          value && !IsTrue(*value) && !has_fallible_filter_ && pipeline_.stages.empty();
      has_fallible_filter_ |= GetProgram().CanFail(condition);
      GetProgram().AddFilter(condition);
    }
  }

  void AddNode(const HashJoin& node, const Operator& op) {
    AddOperator(*op.children[0]);
    Join join = AddBuildSide(node.keys, {}, *op.children[1]);
    BuildSide& side = *join.side;
    side.kind = node.kind;
    side.requires_unique_keys = node.is_unique;
    tables_ |= join.builder->tables_;
    joins_.push_back(std::move(join));

    Program::Node& match = stages_.back().matches[&side] = CompileProbe(side, node.keys, {}).first;
    if (node.kind != HashJoin::kLeft) GetProgram().AddFilter(match);
    for (const Term& term : node.residual_terms) {
      const Program::Node condition = CompileTerm(term);
      if (node.kind != HashJoin::kLeft) {
        GetProgram().AddFilter(condition);
        continue;
      }
      match = GetCompiler().When(condition, match);
      std::erase_if(stages_.back().columns, [&](const auto& column) {
        return (GetTableBit(column.first.first) & joins_.back().builder->tables_) != 0;
      });
    }
    if (node.is_unique && node.kind != HashJoin::kRight) return;
    AddStage(pipeline_.stages.emplace_back(&side).program);
    GetMatch(stages_.size() - 1, side);
  }

  void AddNode(const SubqueryBuild& node, const Operator& op) {
    const SubqueryPlan& plan = *node.plan;
    const Join join = AddBuildSide(plan.keys, plan.type, *op.children[0]);
    BuildSide& side = *join.side;
    shared_.subquery_sides[&plan] = &side;
    side.requires_non_null_keys = plan.may_miss_null;
    side.requires_unique_keys = plan.kind == SubqueryPlan::kLookup && !plan.is_order_native;
    if (plan.kind == SubqueryPlan::kLookup) join.builder->AddInfallibleOutput(*plan.result);
    if (plan.kind != SubqueryPlan::kAggregate) return;

    GroupingSpec& spec = side.aggregation.emplace();
    spec.host = context_.traits();
    spec.out_of_order = !plan.is_order_native;
    for (const JoinKey& key : plan.keys)
      spec.keys.push_back({static_cast<int>(spec.keys.size()), GetKeyCollation(key, plan.type)});
    for (const SubqueryPlan::AggregateCall& aggregate : plan.aggregates) {
      spec.aggregates.push_back(aggregate.spec);
      for (const ExprPtr& argument : aggregate.call->operands)
        spec.aggregates.back().arguments.push_back(join.builder->AddInfallibleOutput(*argument));
    }
  }

  void AddNode(const Project& project, const Operator& op) {
    for (const OperatorPtr& subquery : std::span(op.children).subspan(1)) AddOperator(*subquery);
    AddOperator(*op.children[0]);
    for (const Input& input : project.inputs) {
      Program::Node node = input.expr != nullptr ? GetCompiler().Compile(*input.expr).node
                                                 : GetProgram().Constant(Value::Integer(1));
      if (input.condition != nullptr)
        node = GetCompiler().When(GetCompiler().CompileCondition(*input.condition), node);
      GetProgram().AddOutput(node);
    }
  }

  // `statement_type` is that of a key with no build expression.
  ExprType GetKeyType(const JoinKey& key, const ExprType& statement_type) const {
    const ExprType build =
        key.build != nullptr ? graph_.GetType(*key.build, context_) : statement_type;
    const ExprType probe = graph_.GetType(*key.probe, context_);
    return key.build_is_left ? GetComparisonType(build, probe) : GetComparisonType(probe, build);
  }

  Collation GetKeyCollation(const JoinKey& key, const ExprType& statement_type) const {
    return context_.collations.RequireBuiltin(GetKeyType(key, statement_type).collation);
  }

  Program::Node ApplyAffinity(Program::Node node, const ExprType& comparison) {
    return GetCompiler().Coerce({node, {comparison.affinity}}, {node, {}}).left;
  }

  Join AddBuildSide(const std::vector<JoinKey>& keys, const ExprType& statement_type,
                    const Operator& rows) {
    std::vector<Collation> collations;
    collations.reserve(keys.size());
    for (const JoinKey& key : keys) collations.push_back(GetKeyCollation(key, statement_type));
    BuildSide& side =
        *pipeline_.sides.emplace_back(std::make_unique<BuildSide>(pipeline_.budget, collations));
    auto builder = std::make_unique<PipelineBuilder>(shared_, side.pipeline);
    builder->AddOperator(rows);
    side.name = graph_.GetName(builder->root_table_);
    if (std::ranges::contains(collations, Collation::kRTrim))
      ThrowCompatibilityFallback(FallbackCode::kRtrimJoin, side.name);
    for (const JoinKey& key : keys) {
      const Program::Node node = key.build != nullptr ? builder->CompileInfallible(*key.build)
                                                      : builder->GetProgram().Input(0);
      builder->GetProgram().AddOutput(
          builder->ApplyAffinity(node, GetKeyType(key, statement_type)));
    }
    return {&side, std::move(builder)};
  }

  // Returns the match, and the last key.
  std::pair<Program::Node, Program::Node> CompileProbe(const BuildSide& side,
                                                       const std::vector<JoinKey>& keys,
                                                       const ExprType& statement_type) {
    std::vector<Program::Node> probes;
    for (const JoinKey& key : keys) {
      const Program::Node node = GetCompiler().Compile(*key.probe).node;
      if (shared_.requires_infallible_terms) RequireInfallible(node, *key.probe);
      probes.push_back(ApplyAffinity(node, GetKeyType(key, statement_type)));
    }
    return {GetProgram().Call(side.table.CreateProbeFunction(), probes),
            probes.empty() ? 0 : probes.back()};
  }

  void RequireInfallible(Program::Node node, const Expr& expr) const {
    if (GetProgram().CanFail(node))
      ThrowFallback(FallbackCode::kFallibleCondition, "The expression ",
                    Printer(shared_.query).Print(expr),
                    " could raise an error, so the order of testing matters.");
  }

  Program::Node CompileInfallible(const Expr& expr) {
    const Program::Node node = GetCompiler().Compile(expr).node;
    RequireInfallible(node, expr);
    return node;
  }

  // Returns the output's column.
  int AddInfallibleOutput(const Expr& expr) {
    GetProgram().AddOutput(CompileInfallible(expr));
    return static_cast<int>(GetProgram().output_count()) - 1;
  }

  Program::Node CompileTerm(const Term& term) {
    ExpressionCompiler& compiler = GetCompiler();
    Program::Node condition = 0;
    if (term.whole != nullptr) {
      condition = compiler.CompileCondition(*term.whole);
    } else {
      const auto sides =
          compiler.Coerce(compiler.Compile(*term.left), compiler.Compile(*term.right));
      condition =
          GetProgram().Call("=", {sides.left, sides.right}, sides.collation, context_.traits());
    }
    if (shared_.requires_infallible_terms) RequireInfallible(condition, *term.expressions()[0]);
    return condition;
  }

  // Returns the node of `stage` that has the value of `node` in the stage before.
  Program::Node ImportNode(size_t stage, Program::Node node) {
    Program& previous = *stages_[stage - 1].program;
    previous.AddOutput(node);
    return stages_[stage].program->Input(static_cast<int>(previous.output_count()) - 1);
  }

  Program::Node GetMatch(size_t stage, const BuildSide& side) {
    auto& matches = stages_[stage].matches;
    if (const auto known = matches.find(&side); known != matches.end()) return known->second;
    return matches[&side] = ImportNode(stage, GetMatch(stage - 1, side));
  }

  Operand CompileColumn(size_t stage, ColumnId id) {
    const std::pair key(id.table, id.column);
    auto& columns = stages_[stage].columns;
    if (const auto known = columns.find(key); known != columns.end()) return known->second;
    Operand operand{0, graph_.GetType(id, context_)};
    Program& program = *stages_[stage].program;
    if (id.table != root_table_) {
      Join& join = *std::ranges::find_if(joins_, [&](const Join& other) {
        return (other.builder->tables_ & GetTableBit(id.table)) != 0;
      });
      const auto [stored, is_new] =
          join.stored_columns.try_emplace(key, join.builder->GetProgram().output_count());
      if (is_new) join.builder->AddOutput(id);
      operand.node = program.Call(join.side->table.CreateFetchFunction(stored->second),
                                  {GetMatch(stage, *join.side)});
    } else if (stage > 0) {
      operand.node = ImportNode(stage, CompileColumn(stage - 1, id).node);
    } else if (pipeline_.reader != nullptr) {
      operand.node = pipeline_.reader->Column(id.column).node;
    } else {
      int input = id.column;
      for (const auto& [arm, builder] : std::views::zip(graph_.tables[id.table].arms, arms_))
        input = builder->AddInfallibleOutput(*arm.core->results[id.column].expr);
      operand.node = program.Input(input);
    }
    return columns[key] = operand;
  }

  std::optional<Operand> CompileLeaf(const Expr& expr) {
    const Expr* definition = IsColumn(expr) ? graph_.FindFlattenedDefinition(expr) : &expr;
    if (definition == nullptr) {
      const ColumnId id = graph_.FindOwnColumn(expr, context_).value();
      if ((GetTableBit(id.table) & tables_) == 0)
        ThrowFallback(FallbackCode::kUnsupportedJoin, "An ON clause reads ",
                      graph_.GetName(id.table), ", which is joined later.");
      return CompileColumn(stages_.size() - 1, id);
    }
    auto& operands = stages_.back().operands;
    if (IsColumn(expr)) {
      const auto known = operands.find(definition);
      const Operand operand = known != operands.end()
                                  ? known->second
                                  : operands[definition] = GetCompiler().Compile(*definition);
      return Operand{operand.node, GetSubqueryColumnType(operand.type), operand.has_subquery};
    }
    if (const auto known = operands.find(&expr); known != operands.end()) return known->second;
    if (expr.select == nullptr) return std::nullopt;
    const Operand result = CompileSubquery(*graph_.FindSubquery(expr));
    return operands[&expr] = result;
  }

  Operand CompileSubquery(const SubqueryPlan& plan) {
    const Expr& expr = *plan.expr;
    Program& program = GetProgram();
    if (plan.kind == SubqueryPlan::kConstant) {
      const RowStore& rows = shared_.inputs.FetchRows(plan.sql);
      return {program.Constant(rows.row_count() > 0 ? rows.GetColumn(0)[1] : Value::Null()),
              plan.type};
    }
    const BuildSide& side = *shared_.subquery_sides.at(&plan);
    const auto [match, last_key] = CompileProbe(side, plan.keys, plan.type);
    if (expr.kind == Expr::kExists) return {GetCompiler().IsNotNull(match), {}};
    if (expr.kind == Expr::kIn) {
      const ExprType sought = graph_.GetType(*expr.operands[0], context_);
      if (plan.type.affinity == Affinity::kReal || sought.affinity == Affinity::kReal)
        ThrowCompatibilityFallback(FallbackCode::kRealInSubquery, shared_.query.Text(expr.span));
      const Program::Node is_found =
          plan.kind == SubqueryPlan::kIn
              ? program.Call(side.table.CreateInFunction(), {match, last_key})
              : GetCompiler().IsNotNull(match);
      return {expr.negated ? GetCompiler().Not(is_found) : is_found,
              DeriveType(expr, {&sought, 1}, context_.traits())};
    }
    size_t column = plan.keys.size();
    if (plan.kind == SubqueryPlan::kLookup)
      return {program.Call(side.table.CreateFetchFunction(column), {match}), plan.type};
    for (const SubqueryPlan::AggregateCall& aggregate : plan.aggregates) {
      const Program::Node stored = program.Call(side.table.CreateFetchFunction(column++), {match});
      const Program::Node empty_result =
          program.Constant(ComputeEmptyResult(aggregate.spec, context_.traits()));
      stages_.back().operands[aggregate.call] = {
          program.Call("case", {match, stored, empty_result}, Collation::kBinary,
                       context_.traits()),
          graph_.GetType(*aggregate.call, context_)};
    }
    const Program::Node result = GetCompiler().Compile(*plan.result).node;
    return {plan.has_group_by ? GetCompiler().When(match, result) : result, plan.type};
  }

  BuildContext& shared_;
  const JoinGraph& graph_;
  RunContext& context_;
  ScanPipeline& pipeline_;
  size_t root_table_ = 0;
  TableMask tables_ = 0;  // Those that are joined so far.
  std::deque<Stage> stages_;
  std::vector<std::unique_ptr<PipelineBuilder>> arms_;
  std::vector<Join> joins_;
  bool has_fallible_filter_ = false;
};

}  // namespace

std::unique_ptr<DirectSource> BuildDirectSource(const Query& query, const JoinGraph& graph,
                                                const Operator& root, ScanInputs& inputs) {
  const auto* project = std::get_if<Project>(&root.node);
  BuildContext shared{query, graph, inputs, inputs.context(),
                      project != nullptr && project->reorders_terms};
  auto source = std::make_unique<DirectSource>(inputs);
  PipelineBuilder builder(shared, source->pipeline);
  builder.AddOperator(root);
  source->ordering = root.ordering.kind;
  for (const OrderKey& key : root.ordering.keys) {
    builder.AddOutput(key.id);
    source->order_keys.push_back(key.order);
  }
  return source;
}

}  // namespace hashagg
