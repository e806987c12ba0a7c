#include "extension/planner/subquery_plan.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "core/operators/order_independence.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/loop_order.h"
#include "extension/planner/uniqueness.h"
#include "extension/sql/canonical.h"
#include "extension/sql/resolve.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/explain.h"

namespace hashagg {
namespace {

class SubqueryPlanner {
 public:
  SubqueryPlanner(const Query& query, const ScanPlan& scan, const Expr& expr, JoinGraph& graph,
                  Context& context)
      : query_(query),
        scan_(scan),
        expr_(expr),
        select_(*expr.select),
        core_(*select_.cores[0]),
        graph_(graph),
        context_(context),
        plan_{.expr = &expr} {}

  Expected<SubqueryPlan> Plan() && {
    if (select_.cores.size() > 1 || core_.is_values) return Reject("is a compound");
    if (expr_.kind != Expr::kExists && core_.results.size() != 1)
      return Reject("has several columns");
    if (Contains(expr_, [&](const Expr& node) { return IsVolatileCall(node, context_); }))
      return Reject("is not deterministic");
    const auto sql = scan_.subqueries.find(&select_);
    const Expected<> planned = sql == scan_.subqueries.end() ? PlanCorrelated()
                               : expr_.kind == Expr::kIn     ? PlanIn(sql->second)
                                                             : PlanConstant(sql->second);
    return planned.transform([&] { return std::move(plan_); });
  }

 private:
  std::unexpected<FallbackReason> Reject(const char* cause) const {
    constexpr size_t kMaxQuotedBytes = 60;
    return MakeFallback(
        FallbackCode::kUnsupportedSubquery, "The direct scan cannot evaluate the subquery (",
        query_.Text(select_.span).substr(0, kMaxQuotedBytes), "), which ", cause, ".");
  }

  const Expr& GetResult() const { return *core_.results[0].expr; }

  bool ContainsNode(absl::FunctionRef<bool(const Expr&)> test) const {
    bool is_found = false;
    Walk(select_, [&](const Expr& node) { return !(is_found = is_found || test(node)); });
    return is_found;
  }

  bool HasAggregate() const {
    return ContainsNode([&](const Expr& node) { return context_.IsAggregate(node); });
  }

  // Whether it filters one ordinary table, and perhaps aggregates it.
  bool IsSimple() const {
    const bool keeps_first_row =
        select_.limit == nullptr || (expr_.kind != Expr::kIn && select_.offset == nullptr &&
                                     TryGetOrdinal(*select_.limit).value_or(0) > 0);
    return core_.from.size() == 1 && IsTable(core_.from[0], context_) && keeps_first_row &&
           select_.order_by.empty() && core_.having == nullptr &&
           !ContainsNode([](const Expr& node) {
             return node.select != nullptr || node.over != nullptr || IsAlias(node);
           });
  }

  void ListStatementTables() {
    ForEachSelect(select_, [&](const Select& part) {
      for (const auto& core : part.cores) {
        ForEachSource(*core, [&](const TableRef& source) {
          if (IsTable(source, context_))
            plan_.statement_tables.push_back(context_.GetRelation(source));
        });
      }
    });
  }

  // Returns every loop that SQLite may have for the subquery's table.
  std::vector<AccessPath> FindLoops() const {
    std::vector<AccessPath> loops;
    const auto add_loops = [&](const LoopNest& nest, bool is_top) {
      for (AccessPath loop : nest.loops) {
        const bool is_candidate = std::exchange(loop.is_semi_join, false) || !is_top;
        if (!is_candidate || !ReadsSource(loop, core_.from[0])) continue;
        if (!is_top && nest.loops.size() > 1) loop.method = AccessPath::kMultiIndexOr;
        if (!std::ranges::contains(loops, loop)) loops.push_back(loop);
      }
    };
    add_loops(scan_.native_access.top, /*is_top=*/true);
    for (const LoopNest& nest : scan_.native_access.nested) add_loops(nest, /*is_top=*/false);
    return loops;
  }

  Expected<> PlanConstant(const std::string& sql) {
    plan_.sql = absl::StrCat("SELECT ", expr_.kind == Expr::kExists ? "EXISTS (" : "(", sql, ")");
    if (!AccessPlan{scan_.native_access.top, ExplainAccess(context_, plan_.sql).nested}.Follows(
            scan_.native_access))
      return Reject("SQLite plans together with the query around it");
    const std::string original = Printer(query_).Print(expr_);
    plan_.type = {ProbeTypes(context_.db(), "", {&original, 1}, "")[0].affinity};
    ListStatementTables();
    return {};
  }

  Expected<> PlanIn(const std::string& sql) {
    if (!IsColumn(GetResult()) || select_.limit != nullptr)
      return Reject("has a LIMIT or a computed column");
    plan_.kind = SubqueryPlan::kIn;
    if (IsSimple() && !core_.distinct && core_.group_by.empty() &&
        (core_.where == nullptr || !MayFail(*core_.where, context_)) &&
        std::ranges::none_of(FindLoops(), &AccessPath::is_search)) {
      const Relation& relation = *context_.GetRelation(core_.from[0]);
      plan_.may_miss_null = core_.where == nullptr && HasDescendingIndex(relation);
      return AddTable().transform([&] { AddInKey(); });
    }
    const Printer printer(query_);
    const std::string column = printer.Print(GetResult());
    plan_.type = ProbeTypes(context_.db(), "", {&column, 1}, printer.PrintFrom(core_))[0];
    plan_.sql = sql;
    plan_.table = graph_.tables.size();
    plan_.keys = {{expr_.operands[0].get(), nullptr, false}};
    graph_.tables.push_back({.sql = sql, .types = {plan_.type}, .columns = {0}});
    ListStatementTables();
    plan_.may_miss_null = core_.where == nullptr &&
                          std::ranges::any_of(plan_.statement_tables, [&](const Relation* table) {
                            return HasDescendingIndex(*table);
                          });
    return {};
  }

  bool HasDescendingIndex(const Relation& table) const {
    const IndexLayout* own_btree = FindBtreeIndex(table, "", context_);
    return (own_btree != nullptr && own_btree->fields[0].descending) ||
           std::ranges::any_of(
               context_.catalog().ListIndexNames(table), [&](const std::string& name) {
                 return context_.catalog().GetIndexLayout(table, name).fields[0].descending;
               });
  }

  void AddInKey() {
    plan_.type = graph_.GetType(GetResult(), context_);
    plan_.keys.push_back({expr_.operands[0].get(), &GetResult(), false});
  }

  // Splits WHERE into filters and keys.
  Expected<> AddTable() {
    plan_.table = graph_.tables.size();
    JoinGraph::Table& table =
        graph_.tables.emplace_back(core_.from.data(), context_.GetRelation(core_.from[0]));
    if (const std::vector<AccessPath> loops = FindLoops();
        loops.size() == 1 && loops[0].method != AccessPath::kMultiIndexOr) {
      table.loop = loops[0];
    } else if (loops.empty() && plan_.kind == SubqueryPlan::kIn) {
      // SQLite looks each value up in an index of the table.
      table.loop = {.method = AccessPath::kRowid, .equality_count = 1, .is_search = true};
    }
    AppendTerms(core_.where.get(), table.on);
    for (Term& term : table.on) {
      if (ReadsSubquery(*term.whole)) return Reject("reads a column that is another subquery");
      graph_.AnalyzeTerm(term, context_);
      if (IsSubset(term.tables, GetTableBit(plan_.table))) {
        plan_.filters.push_back(term);
      } else if (const std::optional<JoinKey> key =
                     MatchJoinKey(term, graph_.GetJoinedTables(), GetTableBit(plan_.table))) {
        plan_.keys.push_back(*key);
      } else {
        return Reject("depends on the query around it through more than equalities");
      }
    }
    if (expr_.kind != Expr::kExists &&
        (ReadsSubquery(GetResult()) ||
         !IsSubset(graph_.GetTableMask(GetResult()), GetTableBit(plan_.table))))
      return Reject("returns a column of the query around it");
    return {};
  }

  bool ReadsSubquery(const Expr& expr) const {
    bool is_found = false;
    graph_.ForEachNode(expr, [&](const Expr& node) { is_found |= node.select != nullptr; });
    return is_found;
  }

  Expected<> PlanCorrelated() {
    if (!IsSimple())
      return Reject("depends on the query around it, and is more than a filter on one table");
    const bool is_aggregate = HasAggregate() || !core_.group_by.empty();
    if (is_aggregate && expr_.kind != Expr::kSubquery)
      return Reject("has an aggregate under IN or EXISTS");
    if (expr_.kind == Expr::kIn && (expr_.negated || core_.distinct || !IsColumn(GetResult()) ||
                                    !std::ranges::contains(graph_.where, &expr_, &Term::whole)))
      return Reject("depends on the query around it, and is not a plain IN in WHERE");
    if (expr_.kind == Expr::kSubquery && scan_.reads_subtypes && !is_aggregate &&
        FindStoredColumn(GetResult(), context_) == nullptr)
      return Reject("may return a JSON subtype");
    plan_.kind = expr_.kind != Expr::kSubquery ? SubqueryPlan::kExists
                 : is_aggregate                ? SubqueryPlan::kAggregate
                                               : SubqueryPlan::kLookup;
    if (Expected<> added = AddTable(); !added) return added;
    if (expr_.kind == Expr::kIn) AddInKey();
    if (plan_.kind == SubqueryPlan::kExists) return {};

    plan_.result = &GetResult();
    plan_.type = {graph_.GetType(GetResult(), context_).affinity};
    Dependencies known(graph_, context_);
    for (size_t table = 0; table < graph_.joined_count; ++table) known.AddTable(table);
    for (const ExprPtr& key : core_.group_by) {
      const std::optional<ColumnId> id = graph_.FindColumn(*key, context_);
      if (!id || !known.HasColumn(*id, context_.collations.RequireBuiltin(
                                           graph_.GetType(*key, context_).collation)))
        return Reject("may have several groups");
      plan_.has_group_by = true;
    }
    const std::optional<OrderKeys> native_order = known.Reduce(
        {GetLoopOrder(graph_, plan_.table, graph_.tables[plan_.table].loop, context_)});
    plan_.is_order_native =
        native_order &&
        native_order == known.Reduce({GetBtreeOrder(graph_, plan_.table, "", context_)});
    return is_aggregate ? AddAggregates() : Expected<>();
  }

  // SQLite takes the first match for the min or max of a column that WHERE equates with a value,
  // although values that an affinity makes equal may differ.
  bool IsEquatedInWhere(const Expr& argument) const {
    const std::optional<ColumnId> column = graph_.FindColumn(argument, context_);
    return column && std::ranges::any_of(graph_.tables[plan_.table].on, [&](const Term& term) {
             const Expr& whole = *term.whole;
             const bool is_equality = term.left != nullptr || whole.kind == Expr::kIn ||
                                      (whole.kind == Expr::kBinary && whole.name == "is");
             return is_equality && std::ranges::any_of(whole.operands, [&](const ExprPtr& operand) {
                      return graph_.FindColumn(*operand, context_) == column;
                    });
           });
  }

  Expected<> AddAggregates() {
    bool is_supported = true;
    Walk(GetResult(), [&](const Expr& node) {
      is_supported = is_supported && !IsColumn(node);
      if (!context_.IsAggregate(node)) return true;
      const int argument_count = static_cast<int>(node.operands.size());
      AggregateSpec spec{FindAggregate(node.name, argument_count)};
      is_supported =
          is_supported && spec.function != nullptr &&
          spec.function->origin == AggregateFunction::kSqlite &&
          (spec.function->conversion.empty() || spec.function->conversion == kToSummand) &&
          node.filter == nullptr && node.order_by.empty();
      if (!is_supported) return false;
      context_.RequireBuiltin(node.name, argument_count);
      const bool is_min_max = node.name == "min" || node.name == "max";
      if (is_min_max || node.distinct)
        spec.collation = context_.collations.RequireBuiltin(
            graph_.GetType(*node.operands[0], context_).collation);
      if (node.distinct && !is_min_max) spec.rows = AggregateSpec::kDistinct;
      // SQLite may find a lone max() by reading an index backward.
      if (is_min_max && graph_.tables[plan_.table].loop.value_or(AccessPath()).is_search)
        plan_.is_order_native = false;
      plan_.aggregates.push_back({&node, spec});
      return false;
    });
    if (!is_supported)
      return Reject(
          "has a bare column, or an aggregate other than count, sum, total, avg, min and max");
    GroupingSpec grouping;
    for (const SubqueryPlan::AggregateCall& aggregate : plan_.aggregates) {
      const Expr& call = *aggregate.call;
      if ((call.name == "min" || call.name == "max") && IsEquatedInWhere(*call.operands[0]))
        return Reject("takes the min or max of a column that its WHERE equates with a value");
      grouping.aggregates.push_back(aggregate.spec);
    }
    if (!plan_.is_order_native && !IsOrderIndependenceProvable(grouping))
      return Reject("depends on the order of an index");
    return {};
  }

  const Query& query_;
  const ScanPlan& scan_;
  const Expr& expr_;
  const Select& select_;
  const SelectCore& core_;
  JoinGraph& graph_;
  Context& context_;
  SubqueryPlan plan_;
};

}  // namespace

Expected<SubqueryPlan> PlanSubquery(const Query& query, const ScanPlan& scan, const Expr& expr,
                                    JoinGraph& graph, Context& context) {
  return SubqueryPlanner(query, scan, expr, graph, context).Plan();
}

}  // namespace hashagg
