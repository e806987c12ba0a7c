#include "extension/planner/outer_query.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <set>

#include "extension/planner/expression_facts.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// A column has an affinity and a collation. This takes away those that `type` lacks.
std::string PrintTypePreservingColumn(const std::string& column, const ExprType& type,
                                      bool as_aggregate, Context& context) {
  std::string sql = column;
  const bool has_affinity = type.affinity != Affinity::kNone;
  if (as_aggregate) {
    context.RequireBuiltin("max", 1);
    sql = absl::StrCat("max(", column, ")");
  } else if (type.collation.empty() || (type.explicit_collation && !has_affinity)) {
    context.RequireBuiltin("coalesce", 2);
    sql = absl::StrCat("coalesce(", column, ", NULL)");
    // Only a rowid and a CAST are replaced while they have an affinity and no collation. Casting
    // leaves the value of either as it is.
    if (has_affinity) sql = absl::StrCat("CAST(", sql, " AS ", GetTypeName(type.affinity), ")");
  } else if (!has_affinity) {
    sql = absl::StrCat("(+", column, ")");
  }
  return type.explicit_collation
             ? absl::StrCat("(", sql, " COLLATE ", QuoteName(type.collation), ")")
             : sql;
}

}  // namespace

std::string PrintGroupColumnName(size_t column) { return absl::StrCat("`#", column, "`"); }
std::string PrintKeyColumnName(size_t key) { return absl::StrCat("`#k", key, "`"); }

std::string PrintOrderBy(const Select& select, const Printer& printer) {
  if (select.order_by.empty()) return "";
  return absl::StrCat(" ORDER BY ", absl::StrJoin(select.order_by, ", ",
                                                  [&](std::string* out, const OrderTerm& term) {
                                                    out->append(printer.Print(term));
                                                  }));
}

std::string PrintOuterQuery(const Query& query, const GroupingAnalysis& grouping,
                            const GroupingPlan& plan, const OuterOptions& options,
                            const Hooks& inner, Context& context) {
  // Every result gets an alias here, which could capture a name that ORDER BY meant for another.
  std::set<const Expr*> positions;
  for (const OrderTerm& term : grouping.select.order_by) positions.insert(&SkipCollate(*term.expr));

  Hooks hooks = inner;
  hooks.expr = [&](const Expr& expr) -> std::optional<std::string> {
    if (const std::optional<size_t> column = plan.FindColumn(expr)) {
      // With no GROUP BY, max() of the one row keeps the query an aggregate.
      const bool as_aggregate =
          grouping.kind == GroupingAnalysis::kUngrouped && context.IsAggregate(expr);
      return PrintTypePreservingColumn(PrintGroupColumnName(*column), plan.columns[*column].type,
                                       as_aggregate, context);
    }
    if (IsAlias(expr) && positions.contains(&expr)) return absl::StrCat(expr.binding.index + 1);
    if (expr.binding.kind == Binding::kString) return QuoteText(expr.name);
    return inner.expr(expr);
  };
  const Printer printer(query, hooks);

  const SelectCore& core = grouping.core;
  const bool is_distinct = grouping.kind == GroupingAnalysis::kDistinct;
  const bool keeps_distinct = is_distinct ? options.keeps_distinct : core.distinct;
  std::string sql = keeps_distinct ? "SELECT DISTINCT " : "SELECT ";
  absl::StrAppend(&sql,
                  absl::StrJoin(core.results, ", ",
                                [&](std::string* out, const ResultColumn& result) {
                                  absl::StrAppend(out, printer.Print(*result.expr), " AS ",
                                                  QuoteName(result.name));
                                }),
                  " FROM ", options.table);
  for (size_t key = 0; key < grouping.keys.size() && !(is_distinct && keeps_distinct); ++key) {
    absl::StrAppend(&sql, key == 0 ? " GROUP BY " : ", ", PrintKeyColumnName(key));
  }
  for (const Expr* term : grouping.having) {
    absl::StrAppend(&sql, term == grouping.having[0] ? " HAVING (" : " AND (", printer.Print(*term),
                    ")");
  }
  if (!core.windows.empty()) absl::StrAppend(&sql, " WINDOW ", printer.PrintWindows(core));
  if (grouping.owns_tail) {
    if (options.keeps_order_by) sql += PrintOrderBy(grouping.select, printer);
    absl::StrAppend(&sql, " ", printer.PrintLimit(grouping.select));
  }
  return sql;
}

}  // namespace hashagg
