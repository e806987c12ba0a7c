#include "extension/api/rewritten_query.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>
#include <vector>

#include "extension/api/rewrite_tables.h"
#include "extension/sql/names.h"
#include "extension/sql/parser.h"
#include "extension/sql/quote.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/explain.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// Returns the SQL of each index. Written in this order, they get the same indexes and names again.
std::vector<std::string> PrintParameters(const Query& query) {
  std::vector<std::string> parameters(query.parameter_count, "?");
  for (const ParameterUse& use : query.parameter_uses) {
    if (parameters[use.index - 1] == "?") parameters[use.index - 1] = query.Text(use.span);
  }
  return parameters;
}

// Whether a parameter is an argument of a table-valued function such as carray(), whose value may
// come from sqlite3_bind_pointer() and so cannot be copied.
bool MayTakePointer(const Query& query) {
  bool may_take_pointer = false;
  ForEachSelect(*query.select, [&](const Select& select) {
    for (const auto& core : select.cores) {
      ForEachSource(*core, [&](const TableRef& source) {
        may_take_pointer |= !absl::StartsWithIgnoreCase(source.name, "json") &&
                            !IsSameName(source.name, "generate_series") &&
                            std::ranges::contains(source.arguments, Expr::kParameter, &Expr::kind);
      });
    }
  });
  return may_take_pointer;
}

const Cte* FindCte(const Select& scope, const TableRef& source) {
  for (const Select* select = &scope; select != nullptr && source.schema.empty();
       select = select->parent) {
    for (const Cte& cte : select->ctes) {
      if (IsSameName(cte.name, source.name)) return &cte;
    }
  }
  return nullptr;
}

// Whether a `*` may put the columns of a table or a view among the results of `select`, which is
// not resolved. `depth` bounds the recursion through CTEs.
bool HasSchemaColumns(const Select& select, int depth = 0) {
  constexpr int kMaxDepth = 8;
  const SelectCore& core = *select.cores[0];
  if (!std::ranges::contains(core.results, nullptr, &ResultColumn::expr)) return false;
  bool has_schema_columns = depth == kMaxDepth;
  ForEachSource(core, [&](const TableRef& source) {
    if (has_schema_columns || source.kind == TableRef::kJoin) return;
    const Cte* cte = source.kind == TableRef::kTable ? FindCte(select, source) : nullptr;
    const Select* body = cte != nullptr ? cte->select.get() : source.select.get();
    has_schema_columns = body == nullptr || HasSchemaColumns(*body, depth + 1);
  });
  return has_schema_columns;
}

// Returns the text of `query` before the offset `end`, with NULL for each parameter.
std::string PrintWithoutParameters(const Query& query, size_t end) {
  std::string text;
  size_t begin = 0;
  for (const ParameterUse& use : query.parameter_uses) {
    if (use.span.end > end) break;
    absl::StrAppend(&text, query.Text({begin, use.span.begin}), " NULL ");
    begin = use.span.end;
  }
  return text + query.Text({begin, end});
}

std::string PrintFixedForm(const NativeQuery& native, const std::string& columns_query,
                           const std::string& rows_query) {
  std::vector<std::string> results;
  results.reserve(native.column_names.size());
  for (const std::string& name : native.column_names)
    results.push_back(absl::StrCat("c", results.size() + 1, " AS ", QuoteName(name)));
  return std::format(
      "WITH `#columns`({}) AS ({}) SELECT {} FROM (SELECT * FROM `#columns` LIMIT 0 OFFSET 0) "
      "WHERE 0 UNION ALL {}",
      PrintColumnList(results.size()), columns_query, absl::StrJoin(results, ", "), rows_query);
}

// Whether `rewritten` can be prepared, and has the column names and declared types of `native`.
bool HasSameColumns(sqlite3* db, const std::string& rewritten, const NativeQuery& native) {
  if (std::cmp_greater(rewritten.size(), sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1))) return false;
  const auto compare = [&] {
    const Statement statement(db, rewritten);
    if (std::cmp_not_equal(statement.column_count(), native.column_names.size())) return false;
    return std::ranges::all_of(std::views::iota(0, statement.column_count()), [&](int column) {
      const char* type = sqlite3_column_decltype(statement.get(), column);
      return statement.ColumnName(column) == native.column_names[column] &&
             (type != nullptr ? type : "") == native.declared_types[column];
    });
  };
  return CatchFallback([&] { return RunMetadataQuery("its columns", compare); }).value_or(false);
}

// An authorizer's SQLITE_IGNORE turns a column of hashagg's table into NULL, without an error.
bool ReadsEveryColumn(sqlite3* db, const std::string& rows_query, size_t column_count) {
  const std::vector<Instruction> program = ExplainBytecode(db, rows_query);
  return HasOpcode(program, "Function") &&
         std::cmp_equal(std::ranges::count(program, "VColumn", &Instruction::opcode), column_count);
}

}  // namespace

std::optional<std::string> PrintRewrittenQuery(ConnectionState& state, const std::string& sql,
                                               const NativeQuery& native, RewritePolicy policy) {
  sqlite3* const db = state.db;
  const size_t column_count = native.column_names.size();
  const Query query = Parse(native.sql);
  // Expanding grouping sets has renamed the parameters in `native`.
  const std::vector<std::string> parameters = PrintParameters(Parse(sql));
  if (MayTakePointer(query)) return std::nullopt;

  if (HasSchemaColumns(*query.select)) {
    std::optional<std::string> star = PrintStarQuery(state, sql, native, parameters);
    if (star && HasSameColumns(db, *star, native) && ReadsEveryColumn(db, *star, column_count))
      return star;
    if (policy == RewritePolicy::kIfSchemaProof) return std::nullopt;
  }

  const std::string rows_query = PrintRowsQuery(db, sql, column_count, parameters);
  if (!ReadsEveryColumn(db, rows_query, column_count)) return std::nullopt;
  // A compound has the declared types of its first arm, unless SQLite makes it a subquery.
  for (const size_t end : {query.select->cores[0]->span.end, query.select->span.end}) {
    std::string rewritten = PrintFixedForm(native, PrintWithoutParameters(query, end), rows_query);
    if (HasSameColumns(db, rewritten, native)) return rewritten;
  }
  return std::nullopt;
}

}  // namespace hashagg
