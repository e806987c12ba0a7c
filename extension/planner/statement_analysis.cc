#include "extension/planner/statement_analysis.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "extension/planner/access_plan.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/scan_plan.h"
#include "extension/planner/uniqueness.h"
#include "extension/sql/canonical.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

bool IsWithin(const Select* inner, const Select* outer) {
  while (inner != nullptr && inner != outer) inner = inner->parent;
  return inner != nullptr;
}

bool IsJoin(const SelectCore& core) {
  return core.from.size() > 1 || (!core.from.empty() && core.from[0].kind == TableRef::kJoin);
}

// Whether `other` may read the rows of `select`: it is around it, or `select` is part of a CTE.
bool MayRead(const SelectCore& other, const Select& select) {
  if (other.parent == &select) return false;
  for (const Select* around = &select; around != nullptr; around = around->parent) {
    if (around == other.parent ||
        (around->role == Select::kCte && !IsWithin(other.parent, &select)))
      return true;
    if (around->role != Select::kFrom && around->role != Select::kCte) break;
  }
  return false;
}

constexpr std::string_view kArithmeticCalls[] = {"avg", "count", "round", "sum", "total"};

bool IsRealColumn(const Expr& expr, Context& context) {
  const Expr* column = FindTableColumn(expr);
  if (column == nullptr || column->binding.index == Binding::kRowid) return false;
  const int index = column->binding.index;
  const Relation* table = context.GetRelation(*column->binding.source);
  return table != nullptr && table->kind == Relation::kTable &&
         context.catalog().GetLayout(*table).columns[index].affinity == Affinity::kReal;
}

bool IsGeneratedReal(const Expr& expr, Context& context) {
  const Expr* column = FindTableColumn(expr);
  const Relation* table =
      column != nullptr ? context.GetRelation(*column->binding.source) : nullptr;
  return table != nullptr && column->binding.index != Binding::kRowid &&
         table->columns[column->binding.index].is_virtual && IsRealColumn(expr, context);
}

// IN applies a column's affinity to its value where it lies, which the group's other uses of it may
// see. That turns a whole real into an integer, and may change anything that a compound gives.
void CheckSearches(const Query& query, const SelectCore& core, Context& context) {
  const auto searches = [&](const Expr& expr) {
    // A list of one or two is tested by comparisons, which convert nothing.
    return expr.kind == Expr::kIn && (expr.select != nullptr || expr.operands.size() > 3) &&
           (IsRealColumn(*expr.operands[0], context) ||
            MayDefyAffinity(*expr.operands[0], context));
  };
  const auto check = [&](const Expr& expr) {
    if (Contains(expr, searches, [&](const Expr& part) { return context.IsAggregate(part); }))
      ThrowCompatibilityFallback(FallbackCode::kInConvertsValue, query.Text(expr.span));
  };
  for (const ResultColumn& result : core.results) check(*result.expr);
  if (core.having != nullptr) check(*core.having);
}

// Only for a CTE's sole reader does SQLite test WHERE in each arm, with that arm's affinity.
void CheckSharedCompound(const Cte& cte) {
  if (cte.hint == Cte::kNotMaterialized && cte.uses > 1 && cte.select->cores.size() > 1)
    ThrowCompatibilityFallback(FallbackCode::kSharedCompound, cte.name);
}

// In f(a.x ORDER BY b.y), SQLite may take x for y if they have the same place in their tables.
bool MayConfuseColumns(const Expr& call, Context& context) {
  if (call.operands.size() != 1 || call.order_by.size() != 1) return false;
  const auto may_be_rowid = [&](const Expr& column) {
    return IsTable(*column.binding.source, context) && IsPrimaryKey(column, context);
  };
  const auto confusable = [&](const Expr* a, const Expr* b) {
    return a != nullptr && b != nullptr && IsColumn(*a) && IsColumn(*b) &&
           a->binding.source != b->binding.source &&
           (a->binding.index == b->binding.index || (may_be_rowid(*a) && may_be_rowid(*b)));
  };
  const Expr& value = *call.operands[0];
  const Expr& term = *call.order_by[0].expr;
  return confusable(&value, &term) || confusable(FindTableColumn(value), FindTableColumn(term));
}

bool ReadsSortedDistinct(const SelectCore& core) {
  bool found = false;
  ForEachSource(core, [&](const TableRef& source) {
    const SelectCore* inner = FindInnerCore(source);
    found |= inner != nullptr && inner->distinct && !inner->parent->order_by.empty() &&
             inner->parent->limit == nullptr;
  });
  return found;
}

bool MayHaveBlobDefault(const Expr& expr, Context& context) {
  if (!IsColumn(expr) || expr.binding.index == Binding::kRowid) return false;
  const Relation* table = context.GetRelation(*expr.binding.source);
  return table != nullptr && table->columns[expr.binding.index].has_default &&
         absl::StrContains(absl::AsciiStrToLower(table->create_sql), "x'");
}

bool IsEmptyIn(const Expr& expr) {
  return expr.kind == Expr::kIn && expr.operands.size() == 1 && expr.select == nullptr;
}

// SQLite's parser may replace `x IN ()` and `x AND 0` with a constant, and forget what x held.
bool MayBeFolded(const Expr& expr) {
  if (expr.kind != Expr::kBinary || expr.name != "and") return IsEmptyIn(expr);
  return absl::c_any_of(SplitConjuncts(&expr), [](const Expr* term) {
    return IsEmptyIn(*term) || TryGetOrdinal(*term) == 0;
  });
}

}  // namespace

StatementAnalysis::StatementAnalysis(const Query& query, Context& context)
    : query_(query), context_(context) {
  Walk(*query.select, [&](const Expr& expr) {
    AnalyzeExpression(expr);
    return true;
  });
  ForEachSelect(*query.select, [&](const Select& select) {
    absl::c_for_each(select.ctes, CheckSharedCompound);
    for (const auto& core : select.cores) {
      CheckGeneratedReals(*core);
      CheckSearches(query, *core, context);
      if (core->where != nullptr || core->having != nullptr || IsJoin(*core))
        filtering_cores_.push_back(core.get());
    }
    if (select.cores.size() == 1) return;
    for (const OrderTerm& term : select.order_by) compound_terms_.insert(&SkipCollate(*term.expr));
  });
}

void StatementAnalysis::AnalyzeExpression(const Expr& expr) {
  if (expr.kind == Expr::kCall && expr.name == kFeedFunction)
    ThrowFallback(FallbackCode::kInternalFunction, "The query calls the internal function ",
                  kFeedFunction, "().");
  if (IsVolatileCall(expr, context_)) {
    if (context_.Describe(expr).builtin)
      ThrowFallback(FallbackCode::kVolatileFunction, "The function ", expr.name,
                    "() is not deterministic.");
    has_volatile_call_ = true;
  }
  if (MayConfuseColumns(expr, context_))
    ThrowCompatibilityFallback(FallbackCode::kAggregateOrderByColumn, query_.Text(expr.span));
  if (MayHaveBlobDefault(expr, context_) && context_.encoding() != SQLITE_UTF8)
    ThrowCompatibilityFallback(FallbackCode::kBlobDefault, expr.name);
  if (MayBeFolded(expr))
    Walk(expr, [&](const Expr& part) { return AnalyzeFoldedExpression(part); });
  reads_subtypes_ = reads_subtypes_ || ReadsSubtypes(expr, context_);
  if (expr.select == nullptr) return;
  Walk(*expr.select, [&](const Expr& inner) {
    if (IsAlias(inner) && !IsWithin(inner.binding.core->parent, expr.select.get()))
      inner_aliases_.insert(&inner);
    return true;
  });
}

bool StatementAnalysis::AnalyzeFoldedExpression(const Expr& expr) {
  const bool is_aggregate = context_.IsAggregate(expr);
  if (expr.kind == Expr::kCollate || expr.over != nullptr ||
      (is_aggregate && (expr.name == "min" || expr.name == "max")))
    ThrowCompatibilityFallback(FallbackCode::kFoldedExpression, query_.Text(expr.span));
  may_drop_aggregate_ |= is_aggregate;
  return true;
}

// SQLite holds such a column's whole values as marked integers, and a sorter may lose the mark.
// Arithmetic makes true reals of them.
void StatementAnalysis::CheckGeneratedReals(const SelectCore& core) {
  const auto computes = [](const Expr& expr) {
    return expr.kind == Expr::kBinary ||
           (expr.kind == Expr::kCall && absl::c_linear_search(kArithmeticCalls, expr.name));
  };
  const auto is_generated_real = [&](const Expr& expr) { return IsGeneratedReal(expr, context_); };
  for (const ResultColumn& result : core.results) {
    if (IsColumn(*result.expr) && !core.distinct && core.group_by.empty() &&
        core.parent->cores.size() == 1)
      continue;
    if (Contains(*result.expr, is_generated_real, computes))
      ThrowCompatibilityFallback(FallbackCode::kGeneratedRealColumn, result.name);
  }
}

// SQLite may copy an outer search into HAVING, where it converts a group's value in place. Only a
// column with an affinity is converted alike in the outer query.
void StatementAnalysis::CheckOuterSearches(const GroupingAnalysis& grouping) const {
  const auto is_unlike = [&](const Expr& use) {
    for (const Expr* column = &use; IsColumn(*column);) {
      const SelectCore* inner = FindInnerCore(*column->binding.source);
      if (inner == nullptr) break;
      column = &SkipCollate(*inner->results[column->binding.index].expr);
      if (inner != &grouping.core) continue;
      return context_.IsAggregate(*column) ||
             (IsColumn(*column) && grouping.GetType(*column).affinity == Affinity::kNone);
    }
    return false;
  };
  const auto check = [&](const Expr& expr) {
    if (expr.kind == Expr::kIn && expr.select != nullptr && Contains(*expr.operands[0], is_unlike))
      ThrowCompatibilityFallback(FallbackCode::kSearchConvertsValue, query_.Text(expr.span));
    return true;
  };
  for (const SelectCore* core : filtering_cores_) {
    if (!MayRead(*core, grouping.select)) continue;
    for (const Expr* clause : {core->where.get(), core->having.get()}) {
      if (clause != nullptr) Walk(*clause, check);
    }
    for (const TableRef& source : core->from) {
      if (source.on != nullptr) Walk(*source.on, check);
    }
  }
}

OuterQueryProperties StatementAnalysis::GetOuterQueryProperties(const GroupingAnalysis& grouping,
                                                                const LoopNest& native) const {
  CheckOuterSearches(grouping);
  if (may_drop_aggregate_ && grouping.kind != GroupingAnalysis::kGroupBy)
    ThrowCompatibilityFallback(FallbackCode::kFoldedExpression, query_.Text(grouping.core.span));
  const bool streams = grouping.kind == GroupingAnalysis::kGroupBy && !native.sorts_groups;
  if ((streams || !grouping.select.order_by.empty() || IsJoin(grouping.core)) &&
      ReadsSortedDistinct(grouping.core))
    ThrowCompatibilityFallback(FallbackCode::kSortedDistinctSubquery, grouping.from);
  if (has_volatile_call_) {
    // Flattening a subquery copies its calls to each place that uses them.
    bool in_source = !grouping.is_statement || !grouping.with.empty();
    ForEachSource(grouping.core, [&](const TableRef& source) {
      if (source.select == nullptr) return;
      Walk(*source.select, [&](const Expr& expr) {
        return !(in_source = in_source || IsVolatileCall(expr, context_));
      });
    });
    if (in_source)
      ThrowFallback(
          FallbackCode::kVolatileFunction,
          "A query with subqueries calls a function that the application has not marked as "
          "deterministic.");
  }
  return {.has_volatile_call = has_volatile_call_,
          .reads_subtypes = reads_subtypes_,
          .may_be_filtered = MayBeFiltered(grouping),
          .sorts_rows = native.sorts_groups,
          .reads_virtual_table =
              std::ranges::contains(native.loops, AccessPath::kVirtualTable, &AccessPath::method)};
}

bool StatementAnalysis::MayBeFiltered(const GroupingAnalysis& grouping) const {
  return absl::c_any_of(filtering_cores_,
                        [&](const SelectCore* core) { return MayRead(*core, grouping.select); });
}

bool StatementAnalysis::IsJoined(const GroupingAnalysis& grouping) const {
  return absl::c_any_of(filtering_cores_, [&](const SelectCore* core) {
    return IsJoin(*core) && MayRead(*core, grouping.select);
  });
}

bool StatementAnalysis::IsRecursive(const SelectCore& core) const {
  bool recursive = false;
  ForEachSource(core, [&](const TableRef& source) {
    recursive =
        recursive || (source.cte != nullptr && IsWithin(core.parent, source.cte->select.get()));
  });
  return recursive;
}

const std::vector<BackwardLoop>& StatementAnalysis::GetBackwardLoops() {
  if (!backward_loops_)
    backward_loops_ = ExplainBtreeAccesses(context_, query_.text).backward_loops;
  return *backward_loops_;
}

bool StatementAnalysis::HasSameDirections(const std::string& part_sql) {
  const BtreeAccesses part = ExplainBtreeAccesses(context_, part_sql);
  // A cursor has another index in the whole statement.
  const auto summarize = [&](const std::vector<BackwardLoop>& loops) {
    std::set<std::pair<BtreeId, bool>> summary;
    for (const BackwardLoop& loop : loops) {
      if (std::ranges::contains(part.read, loop.btree))
        summary.emplace(loop.btree, loop.is_in_list);
    }
    return summary;
  };
  return summarize(part.backward_loops) == summarize(GetBackwardLoops());
}

}  // namespace hashagg
