#include "extension/sql/expand.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "core/common/fallback.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/names.h"

namespace hashagg {
namespace {

// The Lookup steps consumed per created node. Bounds the memory used by star expansion.
constexpr size_t kStepsPerNode = 32;

ExprPtr MakeColumnReference(const SelectCore& core, const LeafColumn& column, Lookup& lookup) {
  auto expr = std::make_unique<Expr>();
  expr->kind = Expr::kName;
  expr->name = column.name();
  expr->table = GetQualifier(*column.source);
  expr->schema = column.source->schema;
  expr->quoted = true;
  expr->binding = {Binding::kColumn, &core, column.source, column.index};
  lookup.ConsumeSteps(kStepsPerNode + expr->name.size() + expr->table.size() + expr->schema.size());
  return expr;
}

bool HasRightJoin(std::span<const TableRef> items) {
  return std::ranges::any_of(items, [](const TableRef& item) {
    return item.join == TableRef::kRight || item.join == TableRef::kFull;
  });
}

// Returns the columns of `items` called `name`, excluding hidden columns if `natural` is true.
std::vector<LeafColumn> FindColumnsByName(std::span<const TableRef> items, const std::string& name,
                                          bool natural, Lookup& lookup) {
  std::vector<LeafColumn> columns;
  for (const TableRef& item : items) {
    const std::optional<LeafColumn> column = lookup.FindColumn(item, name);
    if (column && !(natural && column->source->columns[column->index].hidden)) {
      columns.push_back(*column);
    }
  }
  return columns;
}

void EquateItemColumns(const SelectCore& core, std::span<TableRef> items, size_t item_index,
                       Lookup& lookup) {
  TableRef& item = items[item_index];
  std::vector<std::string> names = item.using_names;
  if (item.natural) {
    for (const LeafColumn& column : lookup.GetVisibleColumns(item)) names.push_back(column.name());
  }
  for (const std::string& name : names) {
    const auto left = FindColumnsByName(items.first(item_index), name, item.natural, lookup);
    if (left.empty() && item.natural) continue;
    const std::optional<LeafColumn> right = lookup.FindColumn(item, name);
    if (left.empty() || !right) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The column \"", name,
                    "\" is not on both sides of its join.");
    }
    item.equated.emplace_back(MakeColumnReference(core, left[0], lookup),
                              MakeColumnReference(core, *right, lookup));
    item.equated.back().first->binding.merged = left.size() > 1 && HasRightJoin(items);
  }
}

// To the left of a RIGHT or FULL join, `*` gives the merged value of a USING column. So does `t.*`,
// but only before SQLite 3.54.
ExprPtr MakeStarColumn(const SelectCore& core, size_t item_index, const LeafColumn& column,
                       bool is_qualified, Lookup& lookup) {
  ExprPtr expr = MakeColumnReference(core, column, lookup);
  const auto later_items = std::span(core.from).subspan(item_index + 1);
  const auto joins_on_column = [&](const TableRef& item) {
    return lookup.JoinsOn(item, expr->name);
  };
  lookup.ConsumeSteps(later_items.size());
  if (HasRightJoin(later_items) && std::ranges::any_of(later_items, joins_on_column)) {
    if (is_qualified) {
      ThrowCompatibilityFallback(FallbackCode::kVersionDependentName, expr->table + ".*");
    }
    expr->table.clear();
    expr->schema.clear();
    const Scope scope{&core, core.from};
    expr->binding = lookup.Find(*expr, &scope);
    if (expr->binding.kind != Binding::kColumn)
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The column \"", expr->name,
                    "\" in the expansion of * is ambiguous.");
  }
  return expr;
}

void ExpandStar(SelectCore& core, const ResultColumn& star, Lookup& lookup) {
  const size_t initial_result_count = core.results.size();
  const std::string& table = star.star_table;
  lookup.ConsumeSteps(core.from.size());
  for (size_t i = 0; i < core.from.size(); ++i) {
    const TableRef& item = core.from[i];
    if (!table.empty() && item.kind != TableRef::kJoin && !IsSameName(table, GetQualifier(item)))
      continue;
    for (const LeafColumn& column : lookup.GetVisibleColumns(item)) {
      const bool is_included = table.empty() ? !lookup.JoinsOn(item, column.name())
                                             : IsSameName(table, GetQualifier(*column.source));
      if (!is_included) continue;
      core.results.push_back({.expr = MakeStarColumn(core, i, column, !table.empty(), lookup),
                              .span = star.span,
                              .name = column.name()});
    }
  }
  if (core.results.size() == initial_result_count)
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "The wildcard ", table,
                  table.empty() ? "*" : ".*", " matches no columns.");
}

}  // namespace

void EquateColumns(const SelectCore& core, std::span<TableRef> items, Lookup& lookup) {
  for (size_t i = 1; i < items.size(); ++i) EquateItemColumns(core, items, i, lookup);
}

void ExpandStars(SelectCore& core, Lookup& lookup) {
  const auto is_star = [](const ResultColumn& result) { return result.expr == nullptr; };
  if (std::ranges::none_of(core.results, is_star)) return;
  for (ResultColumn& result : std::exchange(core.results, {})) {
    if (is_star(result)) {
      ExpandStar(core, result, lookup);
    } else {
      core.results.push_back(std::move(result));
    }
  }
}

}  // namespace hashagg
