#include "extension/api/rewrite.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <bitset>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/aggregates/registry.h"
#include "extension/api/rewritten_query.h"
#include "extension/api/row_estimate.h"
#include "extension/api/state_function.h"
#include "extension/planner/grouping_analysis.h"
#include "extension/runtime/prepared_query.h"
#include "extension/sql/names.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

// Such a query is already rewritten, or would replace the hashagg_last_run that it reads.
bool UsesInternalName(const std::string& sql) {
  Tokenizer tokens(sql);
  for (Token token = tokens.Next(); token.kind != Token::kEnd; token = tokens.Next()) {
    if ((token.kind == Token::kWord || token.kind == Token::kQuotedName) &&
        absl::StartsWithIgnoreCase(Unquote(token.text), "hashagg_"))
      return true;
  }
  return false;
}

bool IsAggregateName(const Token& token) {
  return std::ranges::any_of(GetAggregateFunctions(), [&](const AggregateFunction& function) {
    return token.Is(function.name);
  });
}

bool IsTableName(sqlite3* db, const Token& token) {
  return sqlite3_table_column_metadata(db, nullptr, Unquote(token.text).c_str(), nullptr, nullptr,
                                       nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
}

// Whether `sql` has GROUP, DISTINCT, an aggregate that hashagg computes, or a source that may be a
// view. It prepares nothing, so it rejects a key lookup in a fraction of that lookup's time.
bool MayHaveGrouping(sqlite3* db, const std::string& sql) {
  Tokenizer tokens(sql);
  std::bitset<64> is_in_from;  // A stack, with a bit for each open parenthesis.
  for (Token previous, token = tokens.Next(); token.kind != Token::kEnd;
       previous = std::exchange(token, tokens.Next())) {
    if (token.Is("group") || token.Is("distinct") || (token.Is("(") && IsAggregateName(previous)))
      return true;
    if (token.Is("(")) is_in_from = (is_in_from << 1).set(0, is_in_from[0]);
    if (token.Is(")")) is_in_from >>= 1;
    if (token.Is("from")) is_in_from[0] = true;
    if (token.Is("select") || token.Is("where") || token.Is("order")) is_in_from[0] = false;
    const bool is_source = previous.Is("from") || previous.Is("join") ||
                           (is_in_from[0] && (previous.Is(",") || previous.Is("(")));
    if (is_source && token.IsName() && !IsTableName(db, token)) return true;
  }
  return false;
}

bool HasGrouping(const Query& query, Context& context) {
  bool has_grouping = false;
  ForEachSelect(*query.select, [&](const Select& select) {
    for (const auto& core : select.cores)
      has_grouping |= GroupingAnalysis::FindKind(*core, context).has_value();
  });
  return has_grouping;
}

// Whether a native run of `plan` is a missed opportunity, which the log should show.
bool HasLimitation(const Expected<StatementPlan>& plan) {
  const auto is_limitation = [](const auto& result) {
    return !result && result.error().GetInfo().category != FallbackCategory::kUnprofitable;
  };
  return is_limitation(plan) || (plan && std::ranges::any_of(plan->groupings, is_limitation));
}

// Whether the groupings that hashagg would compute read at least `min_rows` rows. One of hashagg's
// tables must be connected, for the plan cache.
bool IsWorthHashing(ConnectionState& state, const std::string& sql, int64_t min_rows,
                    RowEstimator& estimator) {
  RunContext context(state, {});
  const auto query = PrepareQueryPlan(context, sql, Caller::kFunction, {});
  if (state.settings.log && HasLimitation(query->plan)) return true;
  if (!query->plan) return false;
  double row_count = 0;
  for (const ScanPlan& scan : query->plan->scans) {
    row_count += estimator.EstimateRowsRead(*query->plan->query, scan.native_access);
  }
  return row_count >= static_cast<double>(min_rows);
}

// The cheapest tests come first. Throws SqlError if the query is invalid, and FallbackError.
std::optional<std::string> RewriteQuery(ConnectionState& state, const std::string& sql,
                                        int64_t min_rows) {
  if (!StartsWithQueryKeyword(sql) || (min_rows > 0 && !MayHaveGrouping(state.db, sql)) ||
      UsesInternalName(sql))
    return std::nullopt;

  // It holds the read transactions, so the schema cannot change before the decision is made.
  RunContext context(state, {});
  const NativeQuery native = PrepareNative(context, sql);
  // SQLite cannot run grouping sets, which are the only text that PrepareNative() changes.
  if (!sql.contains(native.sql))
    return PrintRewrittenQuery(state, sql, native, RewritePolicy::kAlways);

  const auto query = CatchFallback([&] { return ResolveQuery(context, native.sql); });
  if (query ? !HasGrouping(**query, context) : min_rows > 0 || !MayHaveGrouping(state.db, sql))
    return std::nullopt;
  if (min_rows == 0) return PrintRewrittenQuery(state, sql, native, RewritePolicy::kAlways);

  RowEstimator estimator(context, min_rows);
  if (estimator.EstimateRowsRead(**query, ExplainAccess(context, native.sql)) <
      static_cast<double>(min_rows))
    return std::nullopt;
  std::optional<std::string> rewritten =
      PrintRewrittenQuery(state, sql, native, RewritePolicy::kIfSchemaProof);
  return rewritten && IsWorthHashing(state, sql, min_rows, estimator) ? rewritten : std::nullopt;
}

// The result stays NULL where the query gains nothing. SQLite reports an invalid one itself.
void Rewrite(sqlite3_context* result, int count, sqlite3_value** values) {
  TranslateExceptions(result, [&] {
    if (sqlite3_value_type(values[0]) != SQLITE_TEXT) return;
    ConnectionState& state = GetState(sqlite3_user_data(result));
    const int64_t min_rows =
        count == 2 ? std::max<int64_t>(0, sqlite3_value_int64(values[1])) : state.settings.min_rows;
    try {
      const std::optional<std::string> rewritten =
          RewriteQuery(state, std::string(GetText(values[0])), min_rows);
      if (rewritten) SetResult(result, Value::Text(*rewritten));
    } catch (const SqlError& error) {
      if (error.fatal() && error.code() != SQLITE_SCHEMA) throw;
    } catch (const FallbackError&) {
      return;
    } catch (const std::invalid_argument&) {  // Invalid grouping sets.
      return;
    }
  });
}

}  // namespace

void RegisterRewrite(const StateHandle& state) {
  for (const int count : {1, 2})
    RegisterStateFunction(state, "hashagg_rewrite", count, state->library->Bind<Rewrite>());
}

}  // namespace hashagg
