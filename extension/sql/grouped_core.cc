#include "extension/sql/grouped_core.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <stdexcept>

#include "core/common/fallback.h"
#include "extension/sql/lookup.h"
#include "extension/sql/names.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// The mask must fit a signed 64-bit integer.
constexpr size_t kMaxGroupingArguments = 63;

bool ReadsRows(const Expr& expr) {
  return ContainsExpr(expr, [](const Expr& part) { return part.binding.core || part.select; });
}

}  // namespace

bool IsGroupingCall(const Expr& expr) {
  return expr.kind == Expr::kCall && expr.name == "grouping";
}

GroupedCore::GroupedCore(const Query& query, const SelectCore& core,
                         absl::FunctionRef<bool(const Expr&)> is_aggregate)
    : query_(query), core_(core), keys_(core) {
  std::vector<const Expr*> clauses;
  const auto add_nested = [&](const Select& select) { AddSubqueries(select); };
  ForEachSelect(core, add_nested);
  if (core.having) clauses.push_back(core.having.get());
  for (const Window& window : core.windows) {
    ForEachOperand(window, [&](const Expr& part) { clauses.push_back(&part); });
  }
  if (core.parent->cores.size() == 1) {
    for (const OrderTerm& term : core.parent->order_by) {
      ForEachSelect(*term.expr, add_nested);
      clauses.push_back(term.expr.get());
    }
  }
  for (const ResultColumn& result : core.results) FindUses(*result.expr, true, is_aggregate);
  for (const Expr* clause : clauses) FindUses(*clause, false, is_aggregate);
}

// Must be called in post-order: in source order, each select after those that it contains.
void GroupedCore::AddSubqueries(const Select& select) {
  while (!subqueries_.empty() && select.span.Contains(subqueries_.back())) subqueries_.pop_back();
  subqueries_.push_back(select.span);
  for (const std::unique_ptr<SelectCore>& core : select.cores) {
    for (const ResultColumn& result : core->results) {
      if (result.alias) nested_names_.insert(FoldName(*result.alias));
    }
    ForEachSource(*core, [&](const TableRef& source) {
      nested_names_.insert(FoldName(GetQualifier(source)));
      for (const SourceColumn& column : source.columns) nested_names_.insert(FoldName(column.name));
    });
  }
}

// A constant matches a key only as a whole result column, so the key 1 does not match in `a + 1`.
void GroupedCore::FindUses(const Expr& root, bool is_result,
                           absl::FunctionRef<bool(const Expr&)> is_aggregate) {
  Walk(root, [&](const Expr& expr) {
    // FindKey() is also called for aliases, so that its work limit bounds their later expansion.
    const std::optional<int> key = keys_.FindKey(expr);
    if (expr.kind == Expr::kCollate || expr.binding.kind == Binding::kAlias) return true;
    const bool is_plain_call = expr.kind == Expr::kCall && !expr.over;
    if (is_plain_call && IsGroupingCall(expr) && OwnsCall(expr)) {
      uses_[&expr] = MakeGroupingUse(expr);
    } else if (is_plain_call && !IsGroupingCall(expr) && is_aggregate(expr) && OwnsCall(expr)) {
      uses_[&expr] = {Use::kAggregate};
    } else if (key && ((is_result && &expr == &SkipCollate(root)) || ReadsRows(expr))) {
      uses_[&expr] = {Use::kKey, {*key}};
    }
    return !uses_.contains(&expr);
  });
}

// An aggregate belongs to the innermost enclosing query whose columns it reads.
bool GroupedCore::OwnsCall(const Expr& call) const {
  if (!IsNested(call)) return true;
  const auto reads_this_core = [&](const Expr& part) { return part.binding.core == &core_; };
  const auto reads_inner_core = [&](const Expr& part) {
    const SelectCore* owner = part.binding.core;
    return owner != nullptr && owner != &core_ && core_.parent->span.Contains(owner->span) &&
           !call.span.Contains(owner->span);
  };
  return ContainsExpr(call, reads_this_core) && !ContainsExpr(call, reads_inner_core);
}

GroupedCore::Use GroupedCore::MakeGroupingUse(const Expr& call) {
  if (call.operands.empty() || call.operands.size() > kMaxGroupingArguments || call.distinct ||
      call.filter || !call.order_by.empty()) {
    throw std::invalid_argument(
        absl::StrCat("grouping() takes a plain list of 1 to ", kMaxGroupingArguments, " keys"));
  }
  Use use{Use::kGrouping};
  for (const ExprPtr& argument : call.operands) {
    const std::optional<int> key = keys_.FindKey(*argument);
    if (!key) {
      throw std::invalid_argument(absl::StrCat(
          "the argument of grouping() is not a key of GROUP BY: ", query_.Text(argument->span)));
    }
    use.keys.push_back(*key);
  }
  return use;
}

const GroupedCore::Use* GroupedCore::FindUse(const Expr& expr) const {
  const auto found = uses_.find(&expr);
  return found == uses_.end() ? nullptr : &found->second;
}

bool GroupedCore::IsNested(const Expr& expr) const {
  const auto subquery = std::partition_point(subqueries_.begin(), subqueries_.end(),
                                             [&](Span span) { return span.end < expr.span.end; });
  return subquery != subqueries_.end() && subquery->Contains(expr.span);
}

const Expr* GroupedCore::FindAliasedResult(const Expr& expr) const {
  if (expr.binding.kind != Binding::kAlias || expr.binding.core != &core_) return nullptr;
  const Expr& result = *core_.results[expr.binding.index].expr;
  const auto would_change = [&](const Expr& part) {
    // An aggregate that reads no columns would become an aggregate of the subquery.
    if (part.kind == Expr::kCall) return FindUse(part) != nullptr && !ReadsRows(part);
    return part.kind == Expr::kName &&
           (IsRowidName(part.name) ||
            nested_names_.contains(FoldName(part.table.empty() ? part.name : part.table)));
  };
  if (IsNested(expr) && ContainsExpr(result, would_change)) {
    ThrowFallback(FallbackCode::kUnsupportedSyntax,
                  "With grouping sets, a subquery cannot use the alias \"", expr.name,
                  "\". Repeat its expression instead.");
  }
  return &result;
}

}  // namespace hashagg
