#include "extension/sql/order_terms.h"

#include <optional>
#include <string>
#include <vector>

#include "core/common/fallback.h"
#include "extension/sql/canonical.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

Expr& SkipCollateMutable(Expr& term) { return const_cast<Expr&>(SkipCollate(term)); }

bool ReplaceWithResultAlias(Expr& value, const SelectCore& core, std::optional<int> result_index) {
  if (!result_index) return false;
  value = {.kind = Expr::kName,
           .span = value.span,
           .name = core.results[*result_index].name,
           .binding = {Binding::kAlias, &core, nullptr, *result_index}};
  return true;
}

std::optional<int> FindResultByOrdinal(const Expr& value, const SelectCore& core) {
  if (value.kind == Expr::kIn && !value.select && value.operands.size() == 1) {
    ThrowCompatibilityFallback(FallbackCode::kFoldedExpression, "a term of GROUP BY or ORDER BY");
  }
  const std::optional<int32_t> ordinal = TryGetOrdinal(value);
  if (!ordinal) return std::nullopt;
  if (*ordinal < 1 || static_cast<size_t>(*ordinal) > core.results.size()) {
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "The GROUP BY or ORDER BY ordinal ", *ordinal,
                  " is not between 1 and ", core.results.size(), ".");
  }
  return *ordinal - 1;
}

std::optional<int> FindResultByOrdinalOrAlias(const Expr& value, const SelectCore& core,
                                              Lookup& lookup) {
  if (value.kind == Expr::kName && value.table.empty()) return lookup.FindAlias(core, value.name);
  return FindResultByOrdinal(value, core);
}

// Binds the names in `value` in the scope of `core` only. Returns false if any fails to bind.
bool TryToBind(Expr& value, const SelectCore& core, Lookup& lookup) {
  const Scope scope{&core, core.from, Scope::kVisible};
  const auto fails_to_bind = [&](const Expr& expr) {
    lookup.ConsumeSteps(1);
    if (expr.kind != Expr::kName) return expr.select != nullptr;
    const_cast<Expr&>(expr).binding = lookup.Find(expr, &scope);
    return expr.binding.kind == Binding::kUnresolved;
  };
  return !ContainsExpr(value, fails_to_bind);
}

// Whether one is the rowid, and the other a column that could be its alias.
bool MayBothBeRowid(const Binding& a, const Binding& b) {
  return a.source != nullptr && a.source == b.source &&
         (a.index == Binding::kRowid) != (b.index == Binding::kRowid);
}

std::optional<int> FindResultByExpression(Expr& value, const SelectCore& core, Lookup& lookup) {
  if (!TryToBind(value, core, lookup)) return std::nullopt;
  const std::string term_encoding = EncodeCanonical(value);
  lookup.ConsumeSteps(term_encoding.size());
  bool is_uncertain = false;
  for (size_t i = 0; i < core.results.size(); ++i) {
    const Expr& result = SkipCollate(*core.results[i].expr);
    const std::string result_encoding = EncodeCanonical(result);
    lookup.ConsumeSteps(result_encoding.size());
    if (result_encoding == term_encoding && !is_uncertain) return static_cast<int>(i);
    is_uncertain = is_uncertain || MayBothBeRowid(value.binding, result.binding);
  }
  if (is_uncertain) ThrowCompatibilityFallback(FallbackCode::kVersionDependentName, value.name);
  return std::nullopt;
}

}  // namespace

bool BindOrdinal(Expr& term, const SelectCore& core) {
  Expr& value = SkipCollateMutable(term);
  return ReplaceWithResultAlias(value, core, FindResultByOrdinal(value, core));
}

bool BindOrdinalOrAlias(Expr& term, const SelectCore& core, Lookup& lookup) {
  Expr& value = SkipCollateMutable(term);
  return ReplaceWithResultAlias(value, core, FindResultByOrdinalOrAlias(value, core, lookup));
}

void BindCompoundOrderBy(Select& select, Lookup& lookup) {
  for (OrderTerm& term : select.order_by) {
    Expr& value = SkipCollateMutable(*term.expr);
    std::optional<int> result_index;
    for (const std::unique_ptr<SelectCore>& core : select.cores) {
      result_index = FindResultByOrdinalOrAlias(value, *core, lookup);
      if (!result_index) result_index = FindResultByExpression(value, *core, lookup);
      if (result_index) break;
    }
    if (!ReplaceWithResultAlias(value, *select.cores[0], result_index)) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "ORDER BY term ",
                    &term - select.order_by.data() + 1,
                    " matches no result column of its compound query.");
    }
  }
}

}  // namespace hashagg
