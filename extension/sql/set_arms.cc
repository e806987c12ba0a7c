#include "extension/sql/set_arms.h"

#include <absl/strings/str_cat.h>

#include <cstdint>

#include "extension/sql/canonical.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

class ArmPrinter {
 public:
  ArmPrinter(const GroupedCore& grouped, const PrinterFactory& make_printer)
      : grouped_(grouped),
        core_(grouped.core()),
        row_printer_(
            make_printer([this](const Expr& expr) { return InlineAlias(expr, row_printer_); })),
        group_printer_(
            make_printer([this](const Expr& expr) { return ReplaceForCurrentSet(expr); })) {
    if (!core_.from.empty())
      absl::StrAppend(&from_and_where_, " FROM ", row_printer_.PrintFrom(core_));
    if (core_.where) absl::StrAppend(&from_and_where_, " WHERE ", row_printer_.Print(*core_.where));
  }

  std::string Print(const KeySets::Set& set, const std::vector<ArmColumn>& columns,
                    const std::string& unused_prefix) {
    key_mask_ = grouped_.keys().GetKeyMask(set);
    has_aggregate_ = false;
    std::vector<std::string> values;
    size_t length = 0;
    for (const ArmColumn& column : columns) {
      values.push_back(column.expr == nullptr ? "NULL" : group_printer_.Print(*column.expr));
      CheckLength(length += values.back().size());
    }
    if (set.empty() && (core_.having || !has_aggregate_)) {
      return PrintGrandTotal(values, columns, unused_prefix);
    }
    std::string arm = PrintSelectList(values, columns) + from_and_where_;
    for (size_t i = 0; i < set.size(); ++i) {
      absl::StrAppend(&arm, i == 0 ? " GROUP BY " : ", ", PrintTerm(set[i]));
      CheckLength(arm.size());
    }
    if (core_.having) absl::StrAppend(&arm, " HAVING ", group_printer_.Print(*core_.having));
    return arm;
  }

  void CheckLength(size_t length) const { row_printer_.CheckLength(length); }

 private:
  static std::string PrintSelectList(const std::vector<std::string>& values,
                                     const std::vector<ArmColumn>& columns) {
    std::string list;
    for (size_t i = 0; i < values.size(); ++i) {
      absl::StrAppend(&list, i == 0 ? "SELECT " : ", ", values[i], " AS ",
                      QuoteName(columns[i].name));
    }
    return list;
  }

  // count(*) forces exactly one output row. HAVING becomes an outer WHERE, because it requires
  // GROUP BY before SQLite 3.39.
  std::string PrintGrandTotal(const std::vector<std::string>& values,
                              const std::vector<ArmColumn>& columns,
                              const std::string& unused_prefix) {
    std::vector<std::string> names;
    std::vector<ArmColumn> inner;
    for (size_t i = 0; i < values.size(); ++i) {
      names.push_back(absl::StrCat(unused_prefix, i + 1));
      inner.push_back({.name = names.back()});
    }
    std::string arm = absl::StrCat(PrintSelectList(names, columns), " FROM (",
                                   PrintSelectList(values, inner), ", count(*)");
    if (!core_.having) return absl::StrCat(arm, from_and_where_, ")");
    return absl::StrCat(arm, ", ", group_printer_.Print(*core_.having), " AS ", unused_prefix,
                        "having", from_and_where_, ") WHERE ", unused_prefix, "having");
  }

  std::string PrintTerm(int term_index) const {
    const KeySets::Term& term = grouped_.keys().terms()[term_index];
    std::string text = row_printer_.Print(*term.value);
    if (TryGetOrdinal(*term.value)) text += " + 0";
    if (term.collation.empty()) return text;
    return absl::StrCat("(", text, ") COLLATE ", QuoteName(term.collation));
  }

  std::optional<std::string> InlineAlias(const Expr& expr, const Printer& printer) const {
    const Expr* result = grouped_.FindAliasedResult(expr);
    if (result == nullptr) return std::nullopt;
    // In a subquery's ORDER BY, a number would be an ordinal.
    const bool is_number = TryGetOrdinal(SkipCollate(*result)).has_value();
    return absl::StrCat("(", printer.Print(*result), is_number ? " + 0)" : ")");
  }

  std::optional<std::string> ReplaceForCurrentSet(const Expr& expr) {
    const GroupedCore::Use* use = grouped_.FindUse(expr);
    if (use == nullptr) return InlineAlias(expr, group_printer_);
    if (use->kind == GroupedCore::Use::kGrouping) {
      int64_t mask = 0;
      for (const int key : use->keys) mask = mask * 2 + (key_mask_[key] ? 0 : 1);
      return PrintMask(mask);
    }
    if (use->kind == GroupedCore::Use::kKey && !key_mask_[use->keys[0]]) return "NULL";
    if (use->kind == GroupedCore::Use::kAggregate && !grouped_.IsNested(expr))
      has_aggregate_ = true;
    return row_printer_.Print(expr);
  }

  const GroupedCore& grouped_;
  const SelectCore& core_;
  const Printer row_printer_;    // For per-row expressions, which are the same in every arm.
  const Printer group_printer_;  // For per-group expressions of the current set.
  std::string from_and_where_;
  std::vector<bool> key_mask_;
  bool has_aggregate_ = false;
};

}  // namespace

std::string PrintMask(int64_t mask) { return absl::StrCat("(", mask, " + 0)"); }

std::vector<std::string> PrintArms(const GroupedCore& grouped,
                                   const std::vector<ArmColumn>& columns,
                                   const std::string& unused_prefix,
                                   const PrinterFactory& make_printer) {
  ArmPrinter printer(grouped, make_printer);
  std::vector<std::string> arms;
  size_t length = 0;
  for (const KeySets::Set& set : grouped.keys().sets()) {
    arms.push_back(printer.Print(set, columns, unused_prefix));
    printer.CheckLength(length += arms.back().size());
  }
  return arms;
}

}  // namespace hashagg
