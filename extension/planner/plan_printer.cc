#include "extension/planner/plan_printer.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <ranges>
#include <variant>

namespace hashagg {
namespace {

// Returns `print` of each item, joined by `separator`.
template <typename Items, typename Print>
std::string JoinPrinted(const Items& items, const char* separator, Print print) {
  return absl::StrJoin(items, separator,
                       [&](std::string* out, const auto& item) { out->append(print(item)); });
}

class PlanPrinter {
 public:
  PlanPrinter(const Query& query, const ScanPlan& scan) : printer_(query), scan_(scan) {}

  std::string PrintAggregate(const GroupingPlan& grouping) const {
    if (scan_.is_result) return "StoreRows";
    const auto print_input = [&](int input) { return scan_.inputs[input].sql; };
    const auto print_key = [&](const KeyColumn& key) {
      return absl::StrCat(print_input(key.column),
                          key.collation == Collation::kBinary
                              ? ""
                              : absl::StrCat(" COLLATE ", GetCollationName(key.collation)));
    };
    const auto print_call = [&](const AggregateSpec& call) {
      return absl::StrCat(std::string(call.function->name), "(",
                          call.rows == AggregateSpec::kDistinct ? "DISTINCT " : "",
                          JoinPrinted(call.arguments, ", ", print_input), ")");
    };
    const GroupingSpec& spec = grouping.spec;
    std::string line =
        absl::StrCat("HashAggregate keys=[", JoinPrinted(spec.keys, ", ", print_key),
                     "] aggregates=[", JoinPrinted(spec.aggregates, ", ", print_call), "]");
    if (spec.preserves_insertion_order) line += " order=insertion";

    if (!grouping.postprocessing) return line;
    const auto print_expr = [&](const Expr* expr) { return printer_.Print(*expr); };
    const GroupPostprocessing& steps = *grouping.postprocessing;
    if (!steps.having.empty())
      absl::StrAppend(&line, " having=[", JoinPrinted(steps.having, ", ", print_expr), "]");
    if (steps.may_stop_scan || steps.top_n_term != nullptr)
      absl::StrAppend(&line, " limit=", JoinPrinted(steps.limit_terms, "+", print_expr));
    return line;
  }

  void AppendTree(const Operator& root, size_t depth, const char* prefix, std::string& text) const {
    const std::string line =
        std::visit([&](const auto& node) { return PrintNode(node); }, root.node);
    absl::StrAppend(&text, "\n", std::string(2 * depth, ' '), prefix, line,
                    depth == 1 ? PrintOrdering(root.ordering) : "");
    for (const OperatorPtr& child : root.children) AppendTree(*child, depth + 1, "", text);
  }

 private:
  const JoinGraph& graph() const { return **scan_.direct; }

  std::string PrintColumnName(ColumnId id) const {
    return id.column == Binding::kRowid
               ? "rowid"
               : graph().tables[id.table].relation->columns[id.column].name;
  }

  std::string PrintOrdering(const Ordering& ordering) const {
    constexpr const char* kNames[] = {"", " ordering=unique-matches", " ordering=arbitrary",
                                      " ordering=verified", " ordering=sorted"};
    const auto print_key = [&](const OrderKey& key) {
      return absl::StrCat(graph().GetName(key.id.table), ".", PrintColumnName(key.id),
                          key.order.descending ? " DESC" : "");
    };
    return absl::StrCat(kNames[ordering.kind],
                        ordering.keys.empty()
                            ? ""
                            : absl::StrCat("[", JoinPrinted(ordering.keys, ", ", print_key), "]"));
  }

  std::string PrintEquality(const Expr& left, const Expr& right) const {
    return absl::StrCat(printer_.Print(left), " = ", printer_.Print(right));
  }

  std::string PrintTerms(const std::vector<Term>& terms) const {
    return JoinPrinted(terms, ", ", [&](const Term& term) {
      return term.whole != nullptr ? printer_.Print(*term.whole)
                                   : PrintEquality(*term.left, *term.right);
    });
  }

  std::string PrintKeys(const std::vector<JoinKey>& keys) const {
    return JoinPrinted(keys, ", ", [&](const JoinKey& key) {
      return key.build != nullptr ? PrintEquality(*key.probe, *key.build)
                                  : printer_.Print(*key.probe);
    });
  }

  std::string PrintNode(const PageScan& scan) const {
    const auto print_column = [&](int column) { return PrintColumnName({scan.table, column}); };
    std::string line = absl::StrCat("PageScan ", graph().tables[scan.table].relation->name,
                                    scan.index.empty() ? "" : " index=", scan.index, " [",
                                    JoinPrinted(scan.columns, ", ", print_column), "]");
    constexpr const char* kOperators[] = {"=", ">=", "<="};
    for (const ColumnComparison& bound : scan.key_range | std::views::join)
      absl::StrAppend(&line, " ", PrintColumnName(bound.column), kOperators[bound.kind],
                      printer_.Print(*bound.value));
    return line;
  }

  std::string PrintNode(const StatementScan& scan) const {
    const bool is_grouping = scan.table && *scan.table < graph().joined_count;
    return absl::StrCat("StatementScan ", is_grouping ? graph().GetName(*scan.table) : scan.sql);
  }

  std::string PrintNode(const UnionAll& node) const {
    return absl::StrCat("UnionAll ", graph().GetName(node.table));
  }

  std::string PrintNode(const Filter& filter) const {
    return absl::StrCat("Filter [", PrintTerms(filter.terms), "]");
  }

  std::string PrintNode(const HashJoin& join) const {
    constexpr const char* kKinds[] = {"", "left ", "right "};
    return absl::StrCat("HashJoin ", kKinds[join.kind], join.is_unique ? "unique " : "", "[",
                        PrintKeys(join.keys), "]",
                        join.residual_terms.empty()
                            ? ""
                            : absl::StrCat(" residual=[", PrintTerms(join.residual_terms), "]"));
  }

  std::string PrintNode(const SubqueryBuild& build) const {
    constexpr const char* kKinds[] = {"constant", "in", "exists", "lookup", "aggregate"};
    return absl::StrCat("SubqueryBuild ", kKinds[build.plan->kind], " [",
                        PrintKeys(build.plan->keys), "]");
  }

  static std::string PrintNode(const Project& project) {
    return absl::StrCat(
        "Project [",
        JoinPrinted(project.inputs, ", ", [](const Input& input) { return input.sql; }), "]");
  }

  const Printer printer_;
  const ScanPlan& scan_;
};

}  // namespace

std::string PrintPlan(const StatementPlan& plan, const GroupingPlan& grouping,
                      std::span<const OperatorPtr> alternatives) {
  const ScanPlan& scan = plan.scans[grouping.scan_index];
  const PlanPrinter printer(*plan.query, scan);
  std::string text = printer.PrintAggregate(grouping);
  for (const OperatorPtr& root : alternatives)
    printer.AppendTree(*root, 1, root != alternatives[0] ? "else " : "", text);
  return text;
}

}  // namespace hashagg
