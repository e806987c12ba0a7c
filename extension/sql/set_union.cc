#include "extension/sql/set_union.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/common/hash_map.h"
#include "extension/sql/canonical.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// A top-level statement and a subquery use different rules to name their result columns.
std::string GetResultName(const Query& query, const SelectCore& core, const ResultColumn& result) {
  if (core.parent->role != Select::kStatement) return result.name;
  if (result.alias) return *result.alias;
  const Binding& binding = result.expr->binding;
  if (binding.kind == Binding::kColumn) {
    return binding.index == Binding::kRowid ? "rowid" : binding.source->columns[binding.index].name;
  }
  return SkipCollate(*result.expr).kind == Expr::kName ? query.Text(result.span) : result.name;
}

// Ignores window functions inside subqueries.
bool HasWindow(const Expr& original) {
  const Expr& expr = SkipAlias(original);
  bool found = expr.over != nullptr;
  ForEachOperand(expr, [&](const Expr& operand) { found = found || HasWindow(operand); });
  return found;
}

std::string PrintSortDirection(const OrderTerm& term) {
  std::string text = term.descending ? " DESC" : "";
  if (term.nulls_first) text += *term.nulls_first ? " NULLS FIRST" : " NULLS LAST";
  return text;
}

std::string JoinArms(std::vector<std::string> arms, size_t limit) {
  while (arms.size() > limit) {
    const std::vector<std::string> inner = std::exchange(arms, {});
    for (size_t i = 0; i < inner.size(); i += limit) {
      const auto chunk = std::span(inner).subspan(i, std::min(limit, inner.size() - i));
      arms.push_back(absl::StrCat("SELECT * FROM (", absl::StrJoin(chunk, " UNION ALL "), ")"));
    }
  }
  return absl::StrJoin(arms, " UNION ALL ");
}

class UnionPrinter {
 public:
  UnionPrinter(const Query& query, const GroupedCore& grouped, const UnionOptions& options,
               const PrinterFactory& make_printer)
      : query_(query),
        grouped_(grouped),
        core_(grouped.core()),
        options_(options),
        make_printer_(make_printer),
        outer_printer_(
            make_printer([this](const Expr& expr) { return ReplaceForOuterSelect(expr); })) {
    if (core_.parent->cores.size() == 1) order_by_ = core_.parent->order_by;
  }

  std::string Print() {
    const auto has_window = [](const ResultColumn& result) { return HasWindow(*result.expr); };
    const bool could_be_plain = core_.parent->cores.size() == 1 && !core_.distinct &&
                                grouped_.keys().sets().size() <= GetMaxArmCount() &&
                                std::ranges::none_of(core_.results, has_window);
    const std::optional<std::string> order_by =
        could_be_plain ? PrintOrderByOrdinals() : std::nullopt;
    if (!order_by) return PrintOuterSelect();
    for (const ResultColumn& result : core_.results) {
      columns_.push_back({result.expr.get(), GetResultName(query_, core_, result)});
    }
    return PrintCompound() + *order_by;
  }

 private:
  size_t GetMaxArmCount() const {
    return options_.compound_limit <= 0 ? kMaxGroupingSets : std::max(options_.compound_limit, 2);
  }

  std::string PrintCompound() const {
    return JoinArms(PrintArms(grouped_, columns_, options_.unused_prefix, make_printer_),
                    GetMaxArmCount());
  }

  // Returns nullopt unless every ORDER BY term matches a result column.
  std::optional<std::string> PrintOrderByOrdinals() const {
    HashMap<std::string, int> result_indexes;
    for (size_t i = 0; i < core_.results.size() && !order_by_.empty(); ++i) {
      result_indexes.try_emplace(EncodeCanonical(*core_.results[i].expr), i);
    }
    std::string text;
    for (const OrderTerm& term : order_by_) {
      const Expr& value = SkipCollate(*term.expr);
      int result_index = value.binding.index;
      if (grouped_.FindAliasedResult(value) == nullptr) {
        const auto found = result_indexes.find(EncodeCanonical(value));
        if (found == result_indexes.end()) return std::nullopt;
        result_index = found->second;
      }
      absl::StrAppend(&text, text.empty() ? " ORDER BY " : ", ", result_index + 1);
      if (&value != term.expr.get())
        absl::StrAppend(&text, " COLLATE ", QuoteName(term.expr->name));
      text += PrintSortDirection(term);
    }
    return text;
  }

  // The arms compute the window-free subexpressions, and the outer SELECT computes the rest.
  std::string PrintOuterSelect() {
    std::string head = core_.distinct ? "SELECT DISTINCT " : "SELECT ";
    for (const ResultColumn& result : core_.results) {
      const Expr& expr = *result.expr;
      absl::StrAppend(&head, &result == core_.results.data() ? "" : ", ",
                      HasWindow(expr) ? outer_printer_.Print(expr) : GetOrAddArmColumn(expr),
                      " AS ", QuoteName(GetResultName(query_, core_, result)));
      outer_printer_.CheckLength(head.size());
    }
    std::string tail = core_.windows.empty() ? "" : " WINDOW " + outer_printer_.PrintWindows(core_);
    for (const OrderTerm& term : order_by_) {
      absl::StrAppend(&tail, &term == order_by_.data() ? " ORDER BY " : ", ",
                      outer_printer_.Print(term));
      outer_printer_.CheckLength(tail.size());
    }
    if (columns_.empty()) columns_.push_back({.name = options_.unused_prefix});
    return absl::StrCat(head, " FROM (", PrintCompound(), ")", tail);
  }

  std::optional<std::string> ReplaceForOuterSelect(const Expr& expr) {
    if (const Expr* result = grouped_.FindAliasedResult(expr)) {
      return HasWindow(*result) ? absl::StrCat("(", outer_printer_.Print(*result), ")")
                                : GetOrAddArmColumn(*result);
    }
    if (grouped_.FindUse(expr) != nullptr || expr.binding.core == &core_)
      return GetOrAddArmColumn(expr);
    // Keep constants, which window frame bounds require, and COLLATE, so that it remains explicit.
    const bool is_unchanged = expr.kind == Expr::kCollate || expr.kind == Expr::kRow ||
                              grouped_.IsNested(expr) || HasWindow(expr) || !DependsOnGroup(expr);
    return is_unchanged ? std::nullopt : std::optional(GetOrAddArmColumn(expr));
  }

  bool DependsOnGroup(const Expr& expr) const {
    return ContainsExpr(expr, [&](const Expr& part) {
      return part.binding.core == &core_ || grouped_.FindUse(part) != nullptr;
    });
  }

  // Returns the name of the arm column that computes `expr`.
  std::string GetOrAddArmColumn(const Expr& expr) {
    const auto [entry, is_new] = column_indexes_.try_emplace(&expr, columns_.size());
    if (is_new)
      columns_.push_back({&expr, absl::StrCat(options_.unused_prefix, columns_.size() + 1)});
    return columns_[entry->second].name;
  }

  const Query& query_;
  const GroupedCore& grouped_;
  const SelectCore& core_;
  const UnionOptions& options_;
  const PrinterFactory& make_printer_;
  const Printer outer_printer_;
  std::span<const OrderTerm> order_by_;
  std::vector<ArmColumn> columns_;
  HashMap<const Expr*, size_t> column_indexes_;
};

}  // namespace

std::string PrintUnion(const Query& query, const GroupedCore& grouped, const UnionOptions& options,
                       const PrinterFactory& make_printer) {
  return UnionPrinter(query, grouped, options, make_printer).Print();
}

}  // namespace hashagg
