#include "extension/planner/pinned_scan.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <optional>

#include "extension/planner/expression_facts.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// The place of the first loop that reads `source`, or past the last.
size_t FindLoop(const TableRef& source, const std::vector<AccessPath>& loops) {
  return absl::c_find_if(loops, [&](const AccessPath& loop) { return ReadsSource(loop, source); }) -
         loops.begin();
}

std::optional<std::string> PrintWithIndexHint(const Query& query, const TableRef& source,
                                              const std::vector<AccessPath>& loops,
                                              Context& context) {
  const size_t index = FindLoop(source, loops);
  if (index == loops.size() || source.has_index_hint || !IsTable(source, context))
    return std::nullopt;
  const AccessPath& loop = loops[index];
  // No hint names these, and NOT INDEXED forbids them.
  if (loop.method == AccessPath::kAutomaticIndex ||
      std::ranges::contains(loops, AccessPath::kMultiIndexOr, &AccessPath::method))
    return std::nullopt;
  return query.Text(source.span) +
         (loop.index.empty() ? " NOT INDEXED" : " INDEXED BY " + QuoteName(loop.index));
}

// SQLite keeps the order of a CROSS JOIN. Only inner joins with no USING may be reordered freely.
std::optional<std::string> PrintClausesInLoopOrder(const SelectCore& core,
                                                   std::vector<const Expr*> terms,
                                                   const std::vector<AccessPath>& loops,
                                                   const Printer& printer) {
  std::vector<const TableRef*> sources;
  for (const TableRef& source : core.from) {
    if (source.kind != TableRef::kTable || source.is_function || source.join != TableRef::kInner ||
        source.natural || !source.using_names.empty())
      return std::nullopt;
    sources.push_back(&source);
    if (source.on != nullptr) terms.push_back(source.on.get());
  }
  if (sources.size() < 2) return std::nullopt;
  absl::c_stable_sort(sources, [&](const TableRef* a, const TableRef* b) {
    return FindLoop(*a, loops) < FindLoop(*b, loops);
  });
  std::string from;
  for (const TableRef* source : sources)
    absl::StrAppend(&from, from.empty() ? "" : " CROSS JOIN ", printer.PrintItem(*source));
  return PrintClauses(from, terms, printer);
}

// The same for a subquery that is nothing but a join.
std::optional<std::string> PrintSubqueryInLoopOrder(const SelectCore& core,
                                                    const std::vector<AccessPath>& loops,
                                                    const Printer& printer) {
  if (core.distinct || !core.group_by.empty() || core.having != nullptr || !core.windows.empty() ||
      !core.parent->order_by.empty() || core.parent->role != Select::kFrom)
    return std::nullopt;
  const std::optional<std::string> clauses =
      PrintClausesInLoopOrder(core, SplitConjuncts(core.where.get()), loops, printer);
  if (!clauses) return std::nullopt;
  std::string sql;
  for (const ResultColumn& result : core.results) {
    absl::StrAppend(&sql, sql.empty() ? "SELECT " : ", ", printer.Print(*result.expr), " AS ",
                    QuoteName(result.name));
  }
  return sql + *clauses;
}

}  // namespace

std::vector<ScanPlan> MakePinnedScans(const Query& query, const ScanPlan& scan,
                                      const std::vector<AccessPath>& loops, Hooks hooks,
                                      Context& context) {
  std::vector<ScanPlan> scans;
  hooks.source = [&](const TableRef& source) {
    return PrintWithIndexHint(query, source, loops, context);
  };
  const Printer hinted(query, hooks);
  const SelectCore& core = *scan.core;
  const auto add = [&](const Printer& printer) {
    ScanPlan& pinned = scans.emplace_back(scan);
    pinned.with = printer.PrintVisibleCtes(core);
    pinned.clauses = PrintClauses(printer.PrintFrom(core), scan.GetFilters(), printer);
  };
  add(hinted);
  if (std::optional<std::string> clauses =
          PrintClausesInLoopOrder(core, scan.GetFilters(), loops, hinted))
    scans.emplace_back(scan).clauses = std::move(*clauses);

  const SelectCore* inner = core.from.size() == 1 ? FindInnerCore(core.from[0]) : nullptr;
  if (const std::optional<std::string> reordered =
          inner != nullptr ? PrintSubqueryInLoopOrder(*inner, loops, hinted) : std::nullopt) {
    hooks.core = [&, others = hooks.core](const SelectCore& other) {
      return &other == inner ? reordered : others(other);
    };
    add(Printer(query, hooks));
  }
  return scans;
}

}  // namespace hashagg
