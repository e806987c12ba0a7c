#include "extension/api/row_estimate.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <vector>

#include "extension/sql/quote.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// SQLite's own assumption for an equality on an index without statistics.
constexpr double kDefaultSearchRowCount = 10;

// Returns the columns by which `loop` searches `table`: its equalities, then any range.
std::vector<IndexField> GetSearchedFields(Context& context, const Relation& table,
                                          const AccessPath& loop) {
  if (loop.method == AccessPath::kRowid) return {{IndexField::kRowid, "BINARY", false}};
  std::vector<IndexField> fields = context.catalog().GetIndexLayout(table, loop.index).fields;
  fields.resize(std::min<size_t>(fields.size(), loop.equality_count + (loop.has_range ? 1 : 0)));
  return fields;
}

// Whether `term` compares `column` of `source`, on its left, in a way that an index can search.
bool IsSearchTerm(const Expr& term, const TableRef& source, const TableLayout& layout, int column) {
  constexpr std::string_view kOperators[] = {"=", "is", "<", "<=", ">", ">="};
  const bool is_comparison = term.kind == Expr::kBinary
                                 ? std::ranges::contains(kOperators, term.name)
                                 : term.kind == Expr::kBetween || term.kind == Expr::kIn;
  if (!is_comparison || term.negated || term.select != nullptr) return false;
  const Binding& binding = term.operands[0]->binding;
  return binding.kind == Binding::kColumn && binding.source == &source &&
         (binding.index == column || (layout.IsRowid(binding.index) && layout.IsRowid(column)));
}

// Whether the operands of `term` after the first hold only literals and built-in functions.
bool HasKnownBounds(const Expr& term, Context& context) {
  return std::ranges::none_of(term.operands | std::views::drop(1), [&](const ExprPtr& bound) {
    return ContainsExpr(*bound, [&](const Expr& expr) {
      return expr.kind == Expr::kParameter || expr.kind == Expr::kName || expr.select != nullptr ||
             (GetFunctionCall(expr) && !context.Describe(expr).builtin);
    });
  });
}

}  // namespace

double RowEstimator::EstimateRowsRead(const Query& query, const AccessPlan& access) {
  double total = 0;
  const auto add_nest = [&](const LoopNest& nest) {
    double outer_row_count = 1;
    bool is_branch = false;  // Of an OR or a RIGHT JOIN, which does not nest in the one before.
    for (const AccessPath& loop : nest.loops) {
      if (total >= static_cast<double>(limit_)) return;
      if (loop.method >= AccessPath::kMultiIndexOr) {
        is_branch = true;
      } else if (loop.method == AccessPath::kAutomaticIndex) {
        total += EstimateLoop(query, loop);
      } else {
        const double row_count = outer_row_count * EstimateLoop(query, loop);
        total += row_count;
        if (!std::exchange(is_branch, false)) outer_row_count = std::max(row_count, 1.0);
      }
    }
  };
  add_nest(access.top);
  std::ranges::for_each(access.nested, add_nest);
  return total;
}

// A loop over a subquery counts as one row, since the subquery has loops of its own. The size of a
// virtual table is unknown. If several tables have the loop's name, the largest counts.
double RowEstimator::EstimateLoop(const Query& query, const AccessPath& loop) {
  if (loop.method == AccessPath::kVirtualTable) return kDefaultSearchRowCount;
  if (loop.method == AccessPath::kRowid && loop.IsEqualitySearch(1)) return 1;
  std::optional<double> largest;
  ForEachSelect(*query.select, [&](const Select& select) {
    for (const auto& core : select.cores) {
      ForEachSource(*core, [&](const TableRef& source) {
        const Relation* table = ReadsSource(loop, source) ? context_.GetRelation(source) : nullptr;
        if (table == nullptr || table->kind != Relation::kTable) return;
        const bool is_search = loop.is_search && loop.method != AccessPath::kAutomaticIndex;
        largest = std::max(largest.value_or(0), is_search ? CatchFallback([&] {
                                                              return EstimateSearch(query, *core,
                                                                                    source, loop);
                                                            }).value_or(kDefaultSearchRowCount)
                                                          : CountRows(GetQualifiedName(*table)));
      });
    }
  });
  return largest.value_or(1);
}

// Searches with the query's own terms where their bounds are known. An equality with an unknown
// value takes one from the first rows of the table, and an unknown bound excludes nothing.
double RowEstimator::EstimateSearch(const Query& query, const SelectCore& core,
                                    const TableRef& source, const AccessPath& loop) {
  const Relation& table = *context_.GetRelation(source);
  const TableLayout& layout = context_.catalog().GetLayout(table);
  const std::vector<IndexField> fields = GetSearchedFields(context_, table, loop);
  if (fields.empty()) return 1;  // A min() or max() at one end of the index.

  std::vector<std::string> conditions = {"1"};
  double search_count = 1;
  for (const auto& [position, field] : std::views::enumerate(fields)) {
    if (field.column == IndexField::kExpression) return kDefaultSearchRowCount;
    const size_t condition_count = conditions.size();
    for (const Expr* term : SplitConjuncts(core.where.get())) {
      if (!IsSearchTerm(*term, source, layout, field.column)) continue;
      if (HasKnownBounds(*term, context_)) {
        conditions.push_back(absl::StrCat("(", query.Text(term->span), ")"));
      } else if (term->kind == Expr::kIn) {
        search_count *= static_cast<double>(term->operands.size() - 1);
      }
    }
    if (conditions.size() > condition_count || position >= loop.equality_count) continue;
    conditions.push_back(std::format(
        "{0} COLLATE {1} = (SELECT v FROM (SELECT {0} AS v FROM {2} NOT INDEXED LIMIT 100) "
        "WHERE v NOTNULL)",
        QuoteName(field.column < 0 ? GetRowidName(table) : table.columns[field.column].name),
        QuoteName(field.collation), GetQualifiedName(table)));
  }
  return search_count *
         CountRows(absl::StrCat(GetQualifiedName(table), " AS ",
                                QuoteName(source.alias.empty() ? source.name : source.alias),
                                loop.index.empty() ? "" : " INDEXED BY " + QuoteName(loop.index),
                                " WHERE ", absl::StrJoin(conditions, " AND ")));
}

// `from` is the text after FROM.
double RowEstimator::CountRows(const std::string& from) {
  if (const auto known = row_counts_.find(from); known != row_counts_.end()) return known->second;
  return row_counts_[from] = static_cast<double>(RunMetadataQuery("the size of a table", [&] {
           const std::string sql =
               absl::StrCat("SELECT 1 FROM ", from, " LIMIT 1 OFFSET ", limit_ - 1);
           return PrepareQuery(context_.db(), sql).Step()
                      ? limit_
                      : QueryFirstRow(context_.db(), "SELECT count(*) FROM " + from).Integer(0);
         }));
}

}  // namespace hashagg
