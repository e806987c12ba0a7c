#include "extension/planner/grouping_analysis.h"

#include <absl/algorithm/container.h>

#include "extension/planner/expression_facts.h"
#include "extension/planner/expression_type.h"
#include "extension/sql/canonical.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/resolve.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/explain.h"

namespace hashagg {
namespace {

bool IsSubquery(const Expr& expr) { return expr.select != nullptr; }

// Whether `test` holds in `expr` outside its subqueries. The value before IN is not in one.
bool ContainsDirectly(const Expr& expr, absl::FunctionRef<bool(const Expr&)> test) {
  bool found = test(expr);
  ForEachOperand(expr,
                 [&](const Expr& operand) { found = found || ContainsDirectly(operand, test); });
  return found;
}

// Whether `core` is its statement's only one, reads only tables, and runs an aggregate for each
// row.
bool HasCorrelatedAggregate(const SelectCore& core, Context& context) {
  const auto is_table = [&](const TableRef& source) { return IsTable(source, context); };
  if (core.parent->cores.size() > 1 || core.from.empty() || !absl::c_all_of(core.from, is_table))
    return false;
  bool is_found = false;
  Walk(*core.parent, [&](const Expr& expr) {
    is_found =
        is_found || (expr.kind == Expr::kSubquery && IsCorrelated(*expr.select->cores[0]) &&
                     Contains(expr, [&](const Expr& node) { return context.IsAggregate(node); }));
    return !is_found;
  });
  return is_found;
}

}  // namespace

std::optional<GroupingAnalysis::Kind> GroupingAnalysis::FindKind(const SelectCore& core,
                                                                 Context& context) {
  if (core.is_values) return std::nullopt;
  if (!core.group_by.empty()) return kGroupBy;
  const auto any_result = [&](absl::FunctionRef<bool(const Expr&)> test) {
    return absl::c_any_of(core.results, [&](const ResultColumn& result) {
      return ContainsDirectly(*result.expr, test);
    });
  };
  if (any_result([&](const Expr& expr) { return context.IsAggregate(expr); })) return kUngrouped;
  // In a subquery that is a value or a test, SQLite ignores DISTINCT or stops at the first row.
  const Select::Role role = core.parent->role;
  const bool yields_rows =
      role == Select::kStatement || role == Select::kFrom || role == Select::kCte;
  if (core.distinct && yields_rows) return kDistinct;
  if (role == Select::kStatement && HasCorrelatedAggregate(core, context)) return kRows;
  return std::nullopt;
}

GroupingAnalysis::GroupingAnalysis(const SelectCore& core, Kind kind, Context& context,
                                   const Printer& source)
    : core(core),
      select(*core.parent),
      kind(kind),
      owns_tail(select.cores.size() == 1),
      is_statement(owns_tail && select.role == Select::kStatement),
      with(source.PrintVisibleCtes(core)),
      from(source.PrintFrom(core)),
      having(SplitConjuncts(core.having.get())),
      context_(context) {
  ProbeColumns(source);
  const auto add_key = [&](const Expr& expr) {
    keys.push_back(
        {&expr, EncodeCanonical(expr), context.collations.RequireBuiltin(GetType(expr).collation)});
  };
  for (const ExprPtr& term : core.group_by) add_key(*term);
  if (kind == kDistinct) {
    for (const ResultColumn& result : core.results) add_key(*result.expr);
  }
  if (kind == kGroupBy) SplitHaving();
  for (const Expr* expr : GetGroupExpressions()) Collect(*expr);
  const auto is_integer = [](const ExprPtr& term) {
    return TryGetOrdinal(SkipAlias(SkipCollate(*term))).has_value();
  };
  if (has_window && absl::c_any_of(core.group_by, is_integer))
    ThrowCompatibilityFallback(FallbackCode::kConstantKeyUnderWindow,
                               source.Print(**absl::c_find_if(core.group_by, is_integer)));
}

bool GroupingAnalysis::IsOwnColumn(const Expr& expr) const {
  return IsColumn(expr) && expr.binding.core == &core;
}

std::vector<const Expr*> GroupingAnalysis::GetGroupExpressions() const {
  std::vector<const Expr*> all;
  all.reserve(core.results.size() + select.order_by.size() + having.size());
  for (const ResultColumn& result : core.results) all.push_back(result.expr.get());
  if (owns_tail) {
    for (const OrderTerm& term : select.order_by) all.push_back(term.expr.get());
  }
  all.insert(all.end(), having.begin(), having.end());
  for (const Window& window : core.windows)
    ForEachOperand(window, [&](const Expr& expr) { all.push_back(&expr); });
  return all;
}

// The host is asked, since a column's type through compounds and views differs between versions.
void GroupingAnalysis::ProbeColumns(const Printer& source) {
  std::vector<std::string> sql;
  std::vector<ExprType*> types;
  const auto note = [&](const Expr& expr) {
    if (!IsOwnColumn(expr)) return true;
    const auto [entry, added] = column_types_.try_emplace(EncodeCanonical(expr));
    if (added) {
      sql.push_back(source.Print(expr));
      types.push_back(&entry->second);
    }
    return true;
  };
  for (const Expr* expr : GetGroupExpressions()) Walk(*expr, note);
  for (const ExprPtr& term : core.group_by) Walk(*term, note);
  if (sql.empty()) return;
  std::vector<ExprType> probed = ProbeTypes(context_.db(), with, sql, from);
  for (size_t i = 0; i < types.size(); ++i) *types[i] = std::move(probed[i]);
}

ExprType GroupingAnalysis::GetType(const Expr& expr) const {
  return hashagg::GetType(expr, context_.traits(), [&](const Expr& leaf) {
    return IsOwnColumn(leaf) ? column_types_.at(EncodeCanonical(leaf)) : ExprType();
  });
}

std::optional<size_t> GroupingAnalysis::FindKey(const Expr& expr) const {
  const std::string canonical = EncodeCanonical(expr);
  const auto key =
      absl::c_find_if(keys, [&](const Key& key) { return key.canonical == canonical; });
  return key == keys.end() ? std::nullopt : std::optional<size_t>(key - keys.begin());
}

// SQLite tests a term of only BINARY keys and constants on each row, before it groups.
void GroupingAnalysis::SplitHaving() {
  // Were a subquery in FROM, our WHERE would be pushed into it, and SQLite's moved term is not.
  const bool reads_tables =
      absl::c_all_of(core.from, [&](const TableRef& source) { return IsTable(source, context_); });
  std::erase_if(having, [&](const Expr* term) {
    if (Contains(
            *term,
            [&](const Expr& node) { return IsSubquery(node) || context_.IsAggregate(node); }) &&
        !IsAlias(*term) && !IsMadeOfKeys(*term)) {
      return false;
    }
    const bool moves = reads_tables && IsMadeOfKeys(*term) && Contains(*term, IsColumn);
    const auto is_of_compound = [&](const Expr& node) {
      return IsOwnColumn(node) && MayDefyAffinity(node, context_);
    };
    if (!moves && IsMadeOfKeys(*term) && Contains(*term, is_of_compound))
      ThrowCompatibilityFallback(FallbackCode::kHavingOnCompound, with + from);
    if (moves) moved_terms.push_back(term);
    having_may_split_groups |= !moves;
    return moves;
  });
}

bool GroupingAnalysis::IsMadeOfKeys(const Expr& term) const {
  const auto is_not_constant = [&](const Expr& node) {
    // To SQLite, like() is not deterministic after PRAGMA case_sensitive_like.
    return VariesByRow(node, context_) ||
           (node.name == "like" && GetFunctionCall(node) && !context_.Describe(node).deterministic);
  };
  return !Contains(term, is_not_constant, [&](const Expr& node) {
    const std::optional<size_t> key = node.kind == Expr::kLiteral ? std::nullopt : FindKey(node);
    return key && keys[*key].collation == Collation::kBinary &&
           !Contains(node, [&](const Expr& part) {
             return IsSubquery(part) || IsVolatileCall(part, context_);
           });
  });
}

void GroupingAnalysis::Collect(const Expr& expr) {
  if (context_.IsAggregate(expr)) {
    aggregates.push_back(&expr);
    return;
  }
  if (IsOwnColumn(expr)) bare_columns.push_back(&expr);
  has_window |= expr.over != nullptr;
  ForEachOperand(expr, [&](const Expr& operand) { Collect(operand); });
  if (!IsSubquery(expr)) return;
  Walk(*expr.select, [&](const Expr& inner) {
    if (IsOwnColumn(inner)) bare_columns.push_back(&inner);
    has_inner_aggregate |= context_.IsAggregate(inner) &&
                           Contains(inner, [&](const Expr& part) { return IsOwnColumn(part); });
    return true;
  });
}

}  // namespace hashagg
