#include "extension/sql/views.h"

#include <absl/strings/str_cat.h>

#include <vector>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/lookup.h"
#include "extension/sql/names.h"
#include "extension/sql/printer.h"
#include "extension/sql/quote.h"
#include "extension/sql/view_body.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

constexpr int kMaxViewDepth = 32;
// The maximum total size of view definitions parsed for one query, counting each use of a view.
constexpr size_t kMaxViewBytes = size_t{1} << 21;

using FindView = absl::FunctionRef<std::optional<View>(const TableRef&)>;
using NameSet = HashSet<std::string>;

// The expansion state of the top-level query or of one view body.
struct QueryBody {
  const Query& query;
  std::string schema;  // The schema of its tables, or "" if SQLite searches all schemas.
  const QueryBody* parent = nullptr;
  int depth = 0;

  std::vector<const TableRef*> tables;
  NameSet cte_names;
  NameSet view_qualifiers;
  NameSet other_qualifiers;
  HashMap<const TableRef*, std::string> replacements;
};

void FindTables(QueryBody& body) {
  Lookup lookup(body.query.text.size());
  ForEachSelect(*body.query.select, [&](const Select& select) {
    for (const Cte& cte : select.ctes) body.cte_names.insert(FoldName(cte.name));
    for (const std::unique_ptr<SelectCore>& core : select.cores) {
      ForEachSource(*core, [&](const TableRef& source) {
        if (source.kind == TableRef::kTable && lookup.FindCte(select, source) == nullptr) {
          body.tables.push_back(&source);
        } else {
          body.other_qualifiers.insert(FoldName(GetQualifier(source)));
        }
      });
    }
  });
}

// Enclosing CTEs are visible in a subquery but not in a view, so inlining could shadow `table`.
void CheckNotShadowed(const std::string& table, const QueryBody& body) {
  for (const QueryBody* parent = body.parent; parent != nullptr; parent = parent->parent) {
    if (parent->cte_names.contains(FoldName(table))) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "A CTE shadows the table \"", table,
                    "\", which a view reads.");
    }
  }
}

// A subquery is in no schema, so `main.v.a` must become `v.a`.
std::optional<std::string> DropSchema(const Expr& expr, const QueryBody& body) {
  if (expr.schema.empty() || !body.view_qualifiers.contains(FoldName(expr.table))) {
    return std::nullopt;
  }
  if (body.other_qualifiers.contains(FoldName(expr.table))) {
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "The name \"", expr.table,
                  "\" is both a view and a table.");
  }
  return absl::StrCat(QuoteName(expr.table), ".", QuoteName(expr.name));
}

std::string PrintBody(const QueryBody& body) {
  const auto replace = [&](const TableRef& source) -> std::optional<std::string> {
    const auto found = body.replacements.find(&source);
    return found == body.replacements.end() ? std::nullopt : std::optional(found->second);
  };
  const auto drop_schema = [&](const Expr& expr) { return DropSchema(expr, body); };
  return Printer(body.query, {.expr = drop_schema, .source = replace}).Print(*body.query.select);
}

class ViewExpander {
 public:
  explicit ViewExpander(FindView find_view) : find_view_(find_view) {}

  void ReplaceTables(QueryBody& body) {
    FindTables(body);
    for (const TableRef* table : body.tables) ReplaceTable(*table, body);
  }

 private:
  void ReplaceTable(const TableRef& table, QueryBody& body) {
    const bool needs_schema = table.schema.empty() && !body.schema.empty() && !table.is_function;
    const TableRef named{.schema = needs_schema ? body.schema : table.schema, .name = table.name};
    if (named.schema.empty()) CheckNotShadowed(table.name, body);
    const std::optional<View> view = table.is_function ? std::nullopt : find_view_(named);
    const std::string& qualifier = GetQualifier(table);
    (view ? body.view_qualifiers : body.other_qualifiers).insert(FoldName(qualifier));
    if (view) {
      body.replacements[&table] =
          absl::StrCat("(", ExpandView(table.name, *view, body), ") AS ", QuoteName(qualifier));
    } else if (needs_schema) {
      body.replacements[&table] =
          absl::StrCat(QuoteName(named.schema), ".", QuoteName(named.name), " AS ",
                       QuoteName(qualifier), " ", body.query.Text(table.index_hint_span));
    }
  }

  std::string ExpandView(const std::string& name, const View& view, const QueryBody& parent) {
    definition_bytes_ += view.create_sql.size();
    if (parent.depth == kMaxViewDepth)
      ThrowFallback(FallbackCode::kQueryTooLarge, "The view \"", name,
                    "\" exceeds the nesting limit of ", kMaxViewDepth, " views.");
    if (definition_bytes_ > kMaxViewBytes)
      ThrowFallback(FallbackCode::kQueryTooLarge, "Inlining the view \"", name,
                    "\" exceeds the limit of ", kMaxViewBytes, " bytes of view definitions.");
    const Query query = ParseViewBody(view.create_sql);
    if (query.parameter_count > 0)
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The view \"", name, "\" has a parameter.");
    QueryBody body{query, IsSameName(view.schema, "temp") ? "" : view.schema, &parent,
                   parent.depth + 1};
    ReplaceTables(body);
    return PrintBody(body);
  }

  FindView find_view_;
  size_t definition_bytes_ = 0;
};

}  // namespace

std::optional<std::string> ExpandViews(const Query& query, FindView find_view) {
  QueryBody body{query};
  ViewExpander(find_view).ReplaceTables(body);
  if (body.replacements.empty()) return std::nullopt;
  return PrintBody(body);
}

}  // namespace hashagg
