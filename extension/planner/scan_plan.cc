#include "extension/planner/scan_plan.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace hashagg {

int ScanPlan::Add(const Input& input) {
  const auto column = static_cast<size_t>(absl::c_find(inputs, input) - inputs.begin());
  if (column == inputs.size()) inputs.push_back(input);
  return static_cast<int>(column);
}

std::string ScanPlan::PrintFeedSql() const {
  const auto append_sql = [](std::string* out, const Input& input) { out->append(input.sql); };
  return absl::StrCat(with, "SELECT ", kFeedFunction, "(", absl::StrJoin(inputs, ", ", append_sql),
                      ")", clauses, group_by);
}

std::vector<const Expr*> ScanPlan::GetFilters() const {
  std::vector<const Expr*> terms = moved_terms;
  if (core->where != nullptr) terms.insert(terms.begin(), core->where.get());
  return terms;
}

FallbackReason DescribeMissingFeed(const ScanPlan& scan, const FallbackReason& direct_reason) {
  return {scan.feed.error().code,
          absl::StrCat(scan.feed.error().message,
                       " The direct scan does not apply: ", direct_reason.message)};
}

std::string PrintClauses(const std::string& from, const std::vector<const Expr*>& terms,
                         const Printer& printer) {
  std::string sql = from.empty() ? "" : " FROM " + from;
  for (const Expr* term : terms)
    absl::StrAppend(&sql, term == terms[0] ? " WHERE (" : " AND (", printer.Print(*term), ")");
  return sql;
}

}  // namespace hashagg
