#include "extension/planner/constraint_pushdown.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>

#include "extension/planner/access_plan.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/grouping_analysis.h"
#include "extension/planner/outer_query.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// A narrower range of the same b-tree keeps the order of the rows that are left.
bool KeepsRowOrder(const AccessPlan& before, const AccessPlan& after, bool has_one_group) {
  if (before.nested != after.nested || before.top.loops.size() != 1 ||
      after.top.loops.size() != 1) {
    return after.Follows(before) && before.top == after.top;
  }
  const AccessPath& wide = before.top.loops[0];
  const AccessPath& narrow = after.top.loops[0];
  const auto reads_table_btree = [](const AccessPath& loop) {
    return loop.method <= AccessPath::kPrimaryKey;
  };
  const bool same_tree = wide == narrow || (!wide.index.empty() && wide.index == narrow.index) ||
                         (reads_table_btree(wide) && reads_table_btree(narrow));
  // A lone key that no longer needs sorting has only one value.
  return same_tree && (before.top.sorts_groups == after.top.sorts_groups || has_one_group);
}

}  // namespace

void NarrowedQuery::AddArguments(std::span<const Constraint> constraints,
                                 Arguments& arguments) const {
  arguments.resize(original_parameter_count);
  for (const size_t index : constraint_indexes)
    arguments.push_back(CopyHostValue(constraints[index].value));
}

std::optional<NarrowedQuery> PushDown(const Query& query, std::span<const Constraint> constraints,
                                      Context& context) {
  const Select& select = *query.select;
  const SelectCore& core = *select.cores[0];
  if (select.cores.size() != 1 || select.limit != nullptr || core.group_by.empty() ||
      core.distinct || core.from.empty())
    return std::nullopt;
  const Printer printer(query);
  const GroupingAnalysis grouping(core, GroupingAnalysis::kGroupBy, context, printer);
  bool is_volatile = false;
  Walk(select, [&](const Expr& expr) {
    return !(is_volatile = is_volatile || IsVolatileCall(expr, context));
  });
  if (grouping.has_window || is_volatile) return std::nullopt;

  NarrowedQuery narrowed{.original_parameter_count = query.parameter_count};
  std::string terms;
  bool requires_search = false;
  for (const auto& list :
       constraints | std::views::chunk_by([](const Constraint&, const Constraint& next) {
         return next.continues_list;
       })) {
    if (list[0].column == Constraint::kLimit) continue;
    const Expr& result = *core.results.at(list[0].column).expr;
    if (!grouping.FindKey(result) || MayFail(result, context)) continue;
    // The reader's number may come from a CAST, and so turn the key's text into numbers.
    const Affinity affinity = grouping.GetType(result).affinity;
    const bool may_convert =
        !IsNumeric(affinity) && std::ranges::any_of(list, [](const Constraint& constraint) {
          return ViewValue(constraint.value).is(kNumbers);
        });
    if (may_convert && affinity == Affinity::kText) continue;
    const std::string key = absl::StrCat("(", printer.Print(result), ")");
    absl::StrAppend(&terms, terms.empty() ? "(" : " AND (");
    for (const Constraint& constraint : list) {
      narrowed.constraint_indexes.push_back(&constraint - constraints.data());
      absl::StrAppend(&terms, constraint.continues_list ? " OR " : "", key, constraint.op, "?",
                      query.parameter_count + narrowed.constraint_indexes.size());
    }
    absl::StrAppend(&terms, may_convert ? absl::StrCat(" OR ", key, " >= '')") : ")");
    requires_search |= list[0].may_vary;
  }
  if (terms.empty()) return std::nullopt;
  narrowed.AddArguments(constraints, context.arguments);

  const auto print = [&](std::string* out, const ExprPtr& term) {
    out->append(printer.Print(*term));
  };
  const auto print_result = [&](std::string* out, const ResultColumn& result) {
    absl::StrAppend(out, printer.Print(*result.expr),
                    result.alias ? " AS " + QuoteName(*result.alias) : "");
  };
  if (core.where != nullptr) terms = absl::StrCat("(", printer.Print(*core.where), ") AND ", terms);
  narrowed.sql =
      absl::StrCat(printer.PrintCtes(select), "SELECT ",
                   absl::StrJoin(core.results, ", ", print_result), " FROM ", grouping.from,
                   " WHERE ", terms, " GROUP BY ", absl::StrJoin(core.group_by, ", ", print),
                   core.having != nullptr ? " HAVING " + printer.Print(*core.having) : "",
                   PrintOrderBy(select, printer));
  const AccessPlan before = ExplainAccess(context, query.text);
  const AccessPlan after = ExplainAccess(context, narrowed.sql);
  const bool has_one_value = std::ranges::none_of(constraints, &Constraint::continues_list);
  if ((requires_search && (after.top.loops == before.top.loops || !after.top.loops[0].is_search)) ||
      !KeepsRowOrder(before, after, has_one_value && grouping.keys.size() == 1) ||
      ExplainBtreeAccesses(context, query.text).backward_loops !=
          ExplainBtreeAccesses(context, narrowed.sql).backward_loops)
    return std::nullopt;
  return narrowed;
}

}  // namespace hashagg
