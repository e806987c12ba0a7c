#include "extension/sql/grouping_sets.h"

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <utility>

#include "core/common/hash_map.h"
#include "extension/sql/grouped_core.h"
#include "extension/sql/names.h"
#include "extension/sql/printer.h"
#include "extension/sql/set_union.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

using Replacement = std::optional<std::string>;

class SetExpander {
 public:
  SetExpander(const Query& query, absl::FunctionRef<bool(const Expr&)> is_aggregate,
              int compound_limit)
      : query_(query),
        is_aggregate_(is_aggregate),
        options_{compound_limit, MakeUnusedName(query.text)} {
    ForEachSelect(*query.select, [&](const Select& select) { AnalyzeSelect(select); });
  }

  std::string Print() {
    return MakePrinter([this](const Expr& expr) { return ReplaceInAnyContext(expr); })
        .Print(*query_.select);
  }

 private:
  void AnalyzeSelect(const Select& select) {
    for (const std::unique_ptr<SelectCore>& core : select.cores) {
      if (core->group_by.empty()) continue;
      GroupedCore grouped(query_, *core, is_aggregate_);
      if (UsesGroupingSets(*core)) {
        cores_.try_emplace(core.get(), std::move(grouped));
      } else {
        ReplaceGroupingCallsWithZero(grouped);
      }
    }
    if (select.cores.size() == 1) return;
    // A compound's ORDER BY term may match by an expression that the rewrite removes, so replace
    // each term with its ordinal.
    for (const OrderTerm& term : select.order_by) {
      const Expr& value = SkipCollate(*term.expr);
      constant_replacements_[&value] = absl::StrCat(value.binding.index + 1);
    }
  }

  // With a plain GROUP BY every key is present, so grouping() is 0.
  void ReplaceGroupingCallsWithZero(const GroupedCore& grouped) {
    for (const auto& [expr, use] : grouped.uses()) {
      if (use.kind == GroupedCore::Use::kGrouping) constant_replacements_[expr] = PrintMask(0);
    }
  }

  Replacement ReplaceInAnyContext(const Expr& expr) const {
    if (const auto found = constant_replacements_.find(&expr);
        found != constant_replacements_.end())
      return found->second;
    if (!IsGroupingCall(expr)) return std::nullopt;
    throw std::invalid_argument(
        "grouping() may be used only in the result list, HAVING or ORDER BY of a query with GROUP "
        "BY, and not inside an aggregate");
  }

  // A subquery may read the keys of enclosing queries, so their `hook` also applies inside it.
  Printer MakePrinter(const ExprHook& hook) const {
    const auto expand_select = [this, hook](const Select& select) -> Replacement {
      if (select.cores.size() > 1 || !cores_.contains(select.cores[0].get())) return std::nullopt;
      const Printer printer = MakePrinter(hook);
      return absl::StrCat(printer.PrintCtes(select), *ExpandCore(*select.cores[0], hook), " ",
                          printer.PrintLimit(select));
    };
    const auto expand_core = [this, hook](const SelectCore& core) {
      return ExpandCore(core, hook);
    };
    return Printer(query_, {.expr = hook, .select = expand_select, .core = expand_core});
  }

  Replacement ExpandCore(const SelectCore& core, const ExprHook& outer) const {
    const auto found = cores_.find(&core);
    if (found == cores_.end()) return std::nullopt;
    return PrintUnion(query_, found->second, options_, [&](ExprHook inner) {
      return MakePrinter([inner = std::move(inner), &outer](const Expr& expr) {
        Replacement text = inner(expr);
        return text ? text : outer(expr);
      });
    });
  }

  const Query& query_;
  absl::FunctionRef<bool(const Expr&)> is_aggregate_;
  const UnionOptions options_;
  HashMap<const SelectCore*, GroupedCore> cores_;
  HashMap<const Expr*, std::string>
      // Replacements that are the same in every arm.
      constant_replacements_;
};

}  // namespace

bool HasGroupingSets(std::string_view text) {
  Tokenizer tokenizer(text);
  Token second_last;
  Token last;
  for (Token token = tokenizer.Next(); token.kind != Token::kEnd; token = tokenizer.Next()) {
    const bool is_call =
        token.Is("(") && (last.Is("rollup") || last.Is("cube") || last.Is("grouping"));
    const bool is_list = token.Is("sets") && last.Is("grouping");
    const bool is_quantifier = last.Is("by") && (token.Is("distinct") || token.Is("all"));
    const bool is_empty_set =
        token.Is(")") && last.Is("(") && (second_last.Is("by") || second_last.Is(","));
    if (is_call || is_list || is_quantifier || is_empty_set) return true;
    second_last = std::exchange(last, token);
  }
  return false;
}

std::string ExpandGroupingSets(const Query& resolved,
                               absl::FunctionRef<bool(const Expr& call)> is_aggregate,
                               int compound_limit) {
  return SetExpander(resolved, is_aggregate, compound_limit).Print();
}

}  // namespace hashagg
