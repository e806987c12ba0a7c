#include "extension/planner/planner.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <functional>

#include "core/common/hash_map.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/having_limit_pushdown.h"
#include "extension/planner/outer_query.h"
#include "extension/planner/pinned_scan.h"
#include "extension/planner/row_order.h"
#include "extension/planner/row_query.h"
#include "extension/planner/scan_sharing.h"
#include "extension/planner/statement_analysis.h"
#include "extension/planner/uniqueness.h"
#include "extension/sql/resolve.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

std::unexpected<FallbackReason> MakeJoinOrderFallback() {
  return MakeFallback(FallbackCode::kOuterPlan,
                      "SQLite would join the hashed groups in another order than its own.");
}

// Whether the grouping is a lone count(*), or a lone min or max that SQLite searches for.
bool IsSimpleAggregate(const GroupingAnalysis& grouping, const LoopNest& native) {
  if (grouping.kind != GroupingAnalysis::kUngrouped) return false;
  if (grouping.core.from.empty()) return true;
  const Expr& call = *grouping.aggregates[0];
  const auto is_same_call = [&](const Expr* other) {
    return other->name == call.name && other->operands.size() == call.operands.size();
  };
  if (grouping.core.having != nullptr || !absl::c_all_of(grouping.aggregates, is_same_call) ||
      native.loops.empty())
    return false;
  if (call.name == "count") {
    return call.operands.empty() && call.filter == nullptr && grouping.core.where == nullptr &&
           native.loops.size() == 1 && grouping.core.results.size() == 1 &&
           &call == grouping.core.results[0].expr.get();
  }
  if ((call.name != "min" && call.name != "max") || grouping.aggregates.size() > 1) return false;
  const ExprType type = grouping.GetType(*call.operands[0]);
  const bool is_rowid = IsColumn(*call.operands[0]) && type.collation.empty();
  return is_rowid || native.loops[0].is_search;
}

// SQLite counts a table's rows without decoding them, and finds a lone min or max in an index.
Expected<> CheckNeedsScan(const GroupingAnalysis& grouping, const LoopNest& native,
                          Context& context) {
  if (!IsSimpleAggregate(grouping, native)) return {};
  const std::string& function = grouping.aggregates[0]->name;
  if (native.loops.empty() || FindLoopTables(native.loops[0], grouping.core, context).empty()) {
    return MakeFallback(FallbackCode::kNothingToHash, "The lone ", function,
                        "() reads no ordinary table directly, so there is nothing to hash.");
  }
  return MakeFallback(FallbackCode::kNoScan, "SQLite computes ", function,
                      "() without decoding every row (", native.loops[0].ToString(), ").");
}

// Whether `select` is in an expression, and needs nothing of the query around it.
bool IsUncorrelatedSubquery(const Select& select) {
  bool alone = select.role != Select::kFrom && select.role != Select::kCte &&
               !IsCorrelated(*select.cores[0]);
  ForEachSelect(select, [&](const Select& part) {
    for (const auto& core : part.cores)
      ForEachSource(*core, [&](const TableRef& source) { alone = alone && source.cte == nullptr; });
  });
  return alone;
}

bool IsRowidLookup(const AccessPath& loop) {
  return loop.method == AccessPath::kRowid && loop.IsEqualitySearch(1);
}

void AddRowidSearchedTable(const Relation* table, GroupingPlan& plan) {
  if (!absl::c_linear_search(plan.rowid_searched_tables, table))
    plan.rowid_searched_tables.push_back(table);
}

// Whether a direct scan may take the result of `grouping` as one of its tables. That result must
// need no CTE, and have no value that storing it in a temporary table would convert.
bool MayJoinGroups(const GroupingAnalysis& grouping, Context& context) {
  const Select& select = grouping.select;
  const auto may_convert = [&](const ResultColumn& result) {
    const Expr& value = SkipCollate(*result.expr);
    return grouping.GetType(value).affinity != Affinity::kNone &&
           (FindTableColumn(value) == nullptr || MayDefyAffinity(value, context));
  };
  return select.cores.size() == 1 &&
         (select.role == Select::kFrom || select.role == Select::kCte) &&
         absl::c_none_of(grouping.core.results, may_convert) &&
         absl::c_none_of(grouping.GetGroupExpressions(), [](const Expr* expr) {
           return Contains(*expr, [](const Expr& node) { return node.select != nullptr; });
         });
}

class Planner {
 public:
  Planner(std::shared_ptr<const Query> query, Context& context, const PlannerOptions& options)
      : plan_{.query = std::move(query)},
        query_(*plan_.query),
        context_(context),
        options_(options),
        analysis_(query_, context),
        scans_(query_, context, options.can_compile, plan_.scans) {
    plan_.run_parameter = query_.parameter_count + 1;
  }

  Expected<StatementPlan> Plan() && {
    ForEachSelect(*query_.select, [&](const Select& select) {
      for (const auto& core : select.cores) PlanCore(*core);
    });
    if (plan_.groupings.empty()) return std::unexpected(unhashed_reason_);
    if (replacements_.empty()) return std::move(plan_);
    plan_.outer_sql = Printer(query_, MakeInnerHooks()).Print(*query_.select);
    const Select& top = *query_.select;
    const bool replaces_only_statement = replacements_.size() == 1 && top.cores.size() == 1 &&
                                         replacements_.contains(top.cores[0].get());
    if (!replaces_only_statement && !FollowsOriginal(ExplainAccess(context_, plan_.outer_sql)))
      return MakeJoinOrderFallback();
    return std::move(plan_);
  }

 private:
  void PlanCore(const SelectCore& core) {
    const std::optional<GroupingAnalysis::Kind> kind = GroupingAnalysis::FindKind(core, context_);
    if (!kind || IsCorrelated(core) || analysis_.IsRecursive(core)) return;
    if (kind == GroupingAnalysis::kRows && !plan_.groupings.empty()) return;
    context_.host.CheckInterrupt();
    Expected<GroupingPlan> grouping =
        CatchFallback([&] { return PlanGrouping(core, *kind); }).and_then(std::identity());
    if (!grouping &&
        (kind == GroupingAnalysis::kRows || grouping.error().code == FallbackCode::kNoScan ||
         grouping.error().code == FallbackCode::kNothingToHash)) {
      unhashed_reason_ = grouping.error();  // Reported only if the query has no other grouping.
    } else {
      plan_.groupings.push_back(std::move(grouping));
    }
  }

  Expected<GroupingPlan> PlanGrouping(const SelectCore& core, GroupingAnalysis::Kind kind) {
    if (const auto excluded = options_.excluded_groupings.find(&core);
        excluded != options_.excluded_groupings.end())
      return std::unexpected(excluded->second);
    // A scan has no result list, so each alias that its clauses use is written out.
    Hooks hooks = MakeInnerHooks();
    const Printer inner(query_, hooks);
    hooks.expr = [&](const Expr& expr) -> std::optional<std::string> {
      if (!IsAlias(expr) || expr.binding.core != &core) return PrintCompoundTerm(expr);
      if (analysis_.IsInSubquery(expr))
        ThrowFallback(FallbackCode::kUnsupportedSyntax, "A subquery uses the alias ", expr.name,
                      " of the grouping around it.");
      return absl::StrCat("(", inner.Print(SkipAlias(expr)), ")");
    };
    const Printer source(query_, hooks);
    const GroupingAnalysis grouping(core, kind, context_, source);
    if (kind == GroupingAnalysis::kDistinct &&
        (grouping.has_window || grouping.has_inner_aggregate || !grouping.aggregates.empty())) {
      return MakeFallback(FallbackCode::kNothingToHash,
                          "SQLite applies this DISTINCT after a window function or an aggregate.");
    }

    GroupingPlan plan{.core = &core, .is_distinct = kind == GroupingAnalysis::kDistinct};
    ScanPlan scan;
    const auto runs_backward = [&] { return analysis_.RunsBackward(); };
    const auto pin = [&](const std::vector<AccessPath>& loops) {
      return MakePinnedScans(query_, scan, loops, hooks, context_);
    };
    NativeGrouping native{.sql = grouping.with + inner.Print(core),
                          .needs_few_rows = options_.needs_few_rows,
                          .statement_runs_backward = runs_backward,
                          .pinned_scans = pin};
    if (grouping.owns_tail)
      absl::StrAppend(&native.sql, PrintOrderBy(grouping.select, inner), " ",
                      inner.PrintLimit(grouping.select));
    const auto explain = grouping.has_window ? ExplainBeneathWindows : ExplainAccess;
    native.access = explain(context_, native.sql);
    Expected<> valid = grouping.is_statement && !replacements_.empty()
                           ? AdoptOriginal(explain(context_, query_.text).top, native.access.top)
                           : Expected<>();
    if (valid) valid = CheckNeedsScan(grouping, native.access.top, context_);
    if (valid && kind == GroupingAnalysis::kRows)
      valid = CheckRowQuery(grouping, native.access, context_);
    if (valid && !grouping.is_statement) valid = CheckSameInPlace(grouping, native);
    if (!valid) return std::unexpected(valid.error());

    AuthorizeTogether(grouping);
    scan = MakeScan(grouping, source);
    const OuterQueryProperties outer =
        analysis_.GetOuterQueryProperties(grouping, native.access.top);
    if (kind == GroupingAnalysis::kRows) {
      AddRowOutputs(grouping, source, plan, scan);
    } else {
      const GroupOutputs outputs(grouping, outer, context_, source, plan, scan);
    }
    if (plan.buffered_rows && kind != GroupingAnalysis::kGroupBy) {
      if (plan.is_distinct && !outer.has_volatile_call)
        return MakeFallback(FallbackCode::kJsonSubtype,
                            "A function may read the subtypes of this DISTINCT's values.");
      return MakeFallback(
          FallbackCode::kNothingToHash,
          "With no GROUP BY, and a function that only SQLite can call, there is nothing to hash.");
    }
    for (const ExprPtr& term : core.group_by) {
      // A constant is written as a string, which cannot be taken for an ordinal.
      absl::StrAppend(&native.group_by, native.group_by.empty() ? " GROUP BY " : ", ",
                      Contains(*term, IsColumn) ? source.Print(*term) : "''");
    }
    if (scan.inputs.size() > GetMaxInputCount(context_)) {
      return MakeFallback(FallbackCode::kTooManyInputs, "The grouping reads ", scan.inputs.size(),
                          " values from each row, and a function takes at most ",
                          GetMaxInputCount(context_), ".");
    }
    scan.reads_subtypes = outer.reads_subtypes;
    if (!outer.reads_subtypes)
      scan.subqueries.insert(derived_tables_.begin(), derived_tables_.end());
    if (const Expected<> matched = MatchRowOrder(query_, grouping, native, context_, plan, scan);
        !matched)
      return std::unexpected(matched.error());
    if (scan.direct && !(*scan.direct)->subqueries.empty()) {
      for (const JoinGraph::Table& table : (*scan.direct)->tables) {
        if (table.loop && table.relation != nullptr && IsRowidLookup(*table.loop))
          AddRowidSearchedTable(table.relation, plan);
      }
    }
    for (const LoopNest* nest : {&native.access.top, &scan.access.top})
      AddRowidSearchedTables(*nest, plan);

    // SQLite may drop the ORDER BY of a subquery with DISTINCT, but not of one with GROUP BY.
    const bool may_lose_order = !grouping.is_statement && !grouping.select.order_by.empty();
    OuterOptions options{.keeps_distinct = may_lose_order || analysis_.IsJoined(grouping)};
    if (MaySortByKeys(grouping, native.access.top, plan)) {
      if (std::optional<SortOrder> order = FindKeyOrder(grouping)) {
        plan.order = std::move(order);
        plan.spec.preserves_insertion_order = false;
        options.keeps_order_by = false;
      }
    }
    if (scan.is_result) options.keeps_order_by = native.access.top.sorts_result;
    const bool outer_sorts =
        grouping.owns_tail && options.keeps_order_by && !grouping.select.order_by.empty();
    plan.postprocessing = PushDownHavingAndLimit(grouping, plan, outer_sorts, context_);
    options.table = absl::StrCat("main.", options_.get_inner_table(plan), "(?", plan_.run_parameter,
                                 ", ", plan_.groupings.size(), ")");
    std::string sql = PrintOuterQuery(query_, grouping, plan, options, MakeInnerHooks(), context_);
    context_.RequireAuthorized(kFeedFunction, 1);
    if (const Expected<> added = scans_.Add(std::move(scan), plan); !added)
      return std::unexpected(added.error());
    if (MayJoinGroups(grouping, context_)) derived_tables_.emplace(&grouping.select, sql);
    replacements_[&core] = std::move(sql);
    return plan;
  }

  // Older hosts find no row when they seek a rowid by the real -2^63, although the two compare
  // equal. The result of a join then depends on which of its loops seek.
  void AddRowidSearchedTables(const LoopNest& nest, GroupingPlan& plan) {
    for (const AccessPath& loop : nest.loops) {
      if (nest.loops.size() < 2 || !IsRowidLookup(loop)) continue;
      for (const Relation* table : FindLoopTables(loop, *plan.core, context_))
        AddRowidSearchedTable(table, plan);
    }
  }

  // Nearly every plan calls these, and one question costs little more than each of several would.
  void AuthorizeTogether(const GroupingAnalysis& grouping) {
    if (!replacements_.empty()) return;
    std::vector<std::pair<std::string, int>> calls = {{kFeedFunction, 1}, {"coalesce", 2}};
    for (const Expr* call : grouping.aggregates)
      calls.emplace_back(call->name, call->operands.size());
    context_.TryToAuthorize(calls);
  }

  static ScanPlan MakeScan(const GroupingAnalysis& grouping, const Printer& source) {
    ScanPlan scan{&grouping.core, grouping.moved_terms, grouping.with};
    scan.clauses = PrintClauses(grouping.from, scan.GetFilters(), source);
    ForEachSelect(grouping.core, [&](const Select& select) {
      if (IsUncorrelatedSubquery(select)) scan.subqueries[&select] = source.Print(select);
    });
    return scan;
  }

  // Where SQLite sorts its results it computes them all first, so any error comes before any row.
  bool MaySortByKeys(const GroupingAnalysis& grouping, const LoopNest& native,
                     const GroupingPlan& plan) {
    if (!native.sorts_groups && grouping.kind != GroupingAnalysis::kDistinct) return false;
    return !native.sorts_result ||
           (!plan.buffered_rows &&
            absl::c_none_of(grouping.GetGroupExpressions(),
                            [&](const Expr* expr) { return MayFail(*expr, context_); }));
  }

  // With inner groupings replaced, SQLite may choose other loops than it does for the query itself.
  Expected<> AdoptOriginal(LoopNest original, LoopNest& native) {
    if (original.sorts_groups != native.sorts_groups)
      return MakeFallback(FallbackCode::kOuterPlan,
                          "SQLite takes the order of these groups from a subquery.");
    if (original.loops != native.loops && analysis_.RunsBackward()) return MakeJoinOrderFallback();
    native = std::move(original);
    return {};
  }

  // SQLite may push an outer WHERE or a compound's ORDER BY into a grouping, and then reach its
  // rows another way.
  Expected<> CheckSameInPlace(const GroupingAnalysis& grouping, const NativeGrouping& native) {
    const AccessPlan& alone = native.access;
    if (!unclaimed_nests_) unclaimed_nests_ = GetOriginalAccess().nested;
    const auto nest = absl::c_find_if(*unclaimed_nests_, [&](const LoopNest& other) {
      return other.loops == alone.top.loops && other.sorts_groups == alone.top.sorts_groups &&
             (grouping.kind != GroupingAnalysis::kDistinct ||
              other.removes_duplicates == alone.top.removes_duplicates);
    });
    if (nest == unclaimed_nests_->end() ||
        !FollowsOriginal({GetOriginalAccess().top, alone.nested}) ||
        (!alone.top.is_full_scan() && (!grouping.owns_tail || analysis_.MayBeFiltered(grouping)) &&
         !analysis_.HasSameDirections(native.sql))) {
      return MakeFallback(
          FallbackCode::kOuterPlan,
          "SQLite plans this grouping with the query around it, as when it turns an outer WHERE "
          "into an index search.");
    }
    unclaimed_nests_->erase(nest);
    return {};
  }

  bool FollowsOriginal(AccessPlan outer) {
    if (outer.top.reads_groups()) outer.top = GetOriginalAccess().top;
    std::erase_if(outer.nested, [](const LoopNest& nest) { return nest.reads_groups(); });
    return outer.Follows(GetOriginalAccess()) &&
           outer.top.sorts_groups == GetOriginalAccess().top.sorts_groups;
  }

  const AccessPlan& GetOriginalAccess() {
    return original_ ? *original_ : original_.emplace(ExplainAccess(context_, query_.text));
  }

  // A compound's ORDER BY is matched against its arms' expressions, which are being replaced.
  std::optional<std::string> PrintCompoundTerm(const Expr& expr) const {
    return analysis_.IsCompoundTerm(expr) ? std::optional(absl::StrCat(expr.binding.index + 1))
                                          : std::nullopt;
  }

  // Hooks that replace the groupings planned so far.
  Hooks MakeInnerHooks() const {
    return {.expr = [this](const Expr& expr) { return PrintCompoundTerm(expr); },
            .select = [this](const Select& select) -> std::optional<std::string> {
              const auto found = replacements_.find(select.cores[0].get());
              if (select.cores.size() > 1 || found == replacements_.end()) return std::nullopt;
              return Printer(query_, MakeInnerHooks()).PrintCtes(select) + found->second;
            },
            .core = [this](const SelectCore& core) -> std::optional<std::string> {
              const auto found = replacements_.find(&core);
              return found == replacements_.end() ? std::nullopt : std::optional(found->second);
            }};
  }

  StatementPlan plan_;
  const Query& query_;
  Context& context_;
  const PlannerOptions& options_;
  StatementAnalysis analysis_;
  ScanSharing scans_;
  HashMap<const SelectCore*, std::string> replacements_;
  HashMap<const Select*, std::string> derived_tables_;  // The replacements that a scan may join.
  std::optional<AccessPlan> original_;
  std::optional<std::vector<LoopNest>> unclaimed_nests_;
  FallbackReason unhashed_reason_{
      FallbackCode::kNoGrouping,
      "The query has no GROUP BY, DISTINCT or aggregate that runs once."};
};

}  // namespace

Expected<StatementPlan> PlanQuery(std::shared_ptr<const Query> query, Context& context,
                                  const PlannerOptions& options) {
  return CatchFallback([&]() -> Expected<StatementPlan> {
           const bool reverses = RunMetadataQuery("reverse_unordered_selects", [&] {
             return QueryFirstRow(context.db(), "PRAGMA reverse_unordered_selects").Integer(0) != 0;
           });
           if (reverses)
             return MakeFallback(FallbackCode::kReverseUnorderedSelects,
                                 "PRAGMA reverse_unordered_selects is on.");
           // Keys, comparisons and indexes all default to BINARY.
           context.collations.RequireBuiltin("BINARY");
           return Planner(std::move(query), context, options).Plan();
         })
      .and_then(std::identity());
}

}  // namespace hashagg
