#include "extension/api/text_comparisons.h"

#include <algorithm>
#include <optional>

#include "core/common/hash_map.h"
#include "extension/planner/expression_facts.h"
#include "extension/planner/query_text.h"
#include "extension/runtime/run_context.h"
#include "extension/sql/embedded_query.h"
#include "extension/sql/names.h"
#include "extension/sql/parser.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

using ExprVisitor = absl::FunctionRef<void(const Expr&)>;
using PairVisitor = absl::FunctionRef<void(const Expr&, const Expr&)>;

// Visits each expression from which `expr` may take its affinity: through aliases, COLLATE and the
// arms of subqueries.
void ForEachAffinitySource(const Expr& expr, ExprVisitor visit) {
  HashSet<const Expr*> visited;
  for (std::vector<const Expr*> pending = {&expr}; !pending.empty();) {
    const Expr& next = SkipCollate(SkipAlias(SkipCollate(*pending.back())));
    pending.pop_back();
    if (!visited.insert(&next).second) continue;
    const Select* select = next.kind == Expr::kSubquery ? next.select.get() : nullptr;
    if (IsColumn(next) && next.binding.index != Binding::kRowid) {
      const TableRef& source = *next.binding.source;
      select = source.cte != nullptr ? source.cte->select.get() : source.select.get();
    }
    if (select == nullptr) {
      visit(next);
      continue;
    }
    for (const auto& core : select->cores)
      pending.push_back(core->results[IsColumn(next) ? next.binding.index : 0].expr.get());
  }
}

// Returns element `index` of a row value or of a subquery's results, or else `expr`.
const Expr& GetElement(const Expr& expr, size_t index) {
  if (expr.kind == Expr::kRow) return *expr.operands[index];
  if (expr.kind == Expr::kSubquery && index > 0) return *expr.select->cores[0]->results[index].expr;
  return expr;  // NOLINT(bugprone-return-const-ref-from-parameter): the query owns every Expr.
}

size_t CountElements(const Expr& expr) {
  if (expr.kind == Expr::kRow) return expr.operands.size();
  return expr.kind == Expr::kSubquery ? expr.select->cores[0]->results.size() : 1;
}

// Visits the pairs that `expr` itself compares under the affinities of both sides.
void ForEachComparedPair(const Expr& expr, PairVisitor visit) {
  constexpr std::string_view kComparisons[] = {"=", "!=", "<", "<=", ">", ">=", "is", "is not"};
  const auto compare_with_first = [&](const Expr& other) {
    const Expr& first = *expr.operands[0];
    for (size_t i = 0; i < std::min(CountElements(first), CountElements(other)); ++i)
      visit(GetElement(first, i), GetElement(other, i));
  };
  if (expr.kind == Expr::kBetween ||
      (expr.kind == Expr::kBinary && std::ranges::contains(kComparisons, expr.name))) {
    for (size_t i = 1; i < expr.operands.size(); ++i) compare_with_first(*expr.operands[i]);
  } else if (expr.kind == Expr::kCase && expr.has_base) {
    for (size_t i = 1; i + 1 < expr.operands.size(); i += 2) compare_with_first(*expr.operands[i]);
  } else if (expr.kind == Expr::kIn && expr.select != nullptr) {
    for (const auto& core : expr.select->cores) {
      for (size_t i = 0; i < std::min(CountElements(*expr.operands[0]), core->results.size()); ++i)
        visit(GetElement(*expr.operands[0], i), *core->results[i].expr);
    }
  }
}

void ForEachComparedPair(const Select& statement, PairVisitor visit) {
  Walk(statement, [&](const Expr& expr) {
    ForEachComparedPair(expr, visit);
    return true;
  });
  ForEachSelect(statement, [&](const Select& select) {
    for (const auto& core : select.cores) {
      ForEachSource(*core, [&](const TableRef& source) {
        for (const auto& [left, right] : source.equated) visit(*left, *right);
      });
    }
  });
}

// Spares the catalog for the usual statement, which reads only the table and compares its columns
// only with literals and parameters.
bool MayCompareColumns(const Select& statement, const std::string& table_name) {
  const SelectCore& core = *statement.cores[0];
  if (statement.cores.size() > 1 || !statement.ctes.empty() || core.from.size() != 1 ||
      !IsSameName(core.from[0].name, table_name))
    return true;
  const auto is_constant = [](const Expr& expr) {
    return expr.kind == Expr::kLiteral || expr.kind == Expr::kParameter;
  };
  bool found = false;
  Walk(statement, [&](const Expr& expr) {
    found = found || expr.select != nullptr;
    if (found) return false;
    ForEachComparedPair(expr, [&](const Expr& left, const Expr& right) {
      found |= !is_constant(left) && !is_constant(right);
    });
    return true;
  });
  return found;
}

// Returns the table of which `expr` is a declared column, or null.
const Relation* FindTable(const Expr& expr, Context& context) {
  return IsColumn(expr) && expr.binding.index != Binding::kRowid
             ? context.GetRelation(*expr.binding.source)
             : nullptr;
}

bool MayHaveTextAffinity(const Expr& expr, Context& context) {
  bool is_text = false;
  ForEachAffinitySource(expr, [&](const Expr& source) {
    const Relation* table = FindTable(source, context);
    is_text |=
        table != nullptr
            ? table->kind != Relation::kView &&
                  context.catalog().GetAffinity(*table, source.binding.index) == Affinity::kText
            : source.kind == Expr::kCast && GetDeclaredAffinity(source.name) == Affinity::kText;
  });
  return is_text;
}

}  // namespace

std::vector<int> FindColumnsComparedWithText(ConnectionState& state, const std::string& table_name,
                                             const std::vector<ExprType>& types,
                                             std::string_view sql) {
  std::vector<int> columns;
  if (!std::ranges::contains(types, Affinity::kNone, &ExprType::affinity)) return columns;
  const std::optional<std::string> query_sql = ExtractQuery(sql);
  try {
    if (!query_sql || !MayCompareColumns(*Parse(*query_sql).select, table_name)) return columns;
    RunContext context(state, {});
    const auto check = [&](const Expr& own, const Expr& other) {
      ForEachAffinitySource(own, [&](const Expr& source) {
        const Relation* table = FindTable(source, context);
        const int column = source.binding.index;
        if (table != nullptr && IsSameName(table->schema, "temp") &&
            IsSameName(table->name, table_name) && std::cmp_less(column, types.size()) &&
            types[column].affinity == Affinity::kNone && MayHaveTextAffinity(other, context))
          columns.push_back(column);
      });
    };
    ForEachComparedPair(*ResolveQuery(context, *query_sql)->select,
                        [&](const Expr& left, const Expr& right) {
                          check(left, right);
                          check(right, left);
                        });
  } catch (const FallbackError&) {
    // The statement is beyond the parser's limits, or the authorizer hides a definition.
  }
  return columns;
}

}  // namespace hashagg
