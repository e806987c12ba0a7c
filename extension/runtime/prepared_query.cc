#include "extension/runtime/prepared_query.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "extension/runtime/fallback_policy.h"
#include "extension/runtime/inner_table.h"
#include "extension/runtime/scan_runner.h"
#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/calling_statement.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/traits.h"

namespace hashagg {
namespace {

std::string MakeCacheKey(const std::string& sql, std::span<const Constraint> constraints) {
  std::string key = absl::StrCat(constraints.size(), " ");
  for (const Constraint& constraint : constraints) {
    const int type = sqlite3_value_type(constraint.value);
    absl::StrAppend(&key, constraint.continues_list ? "|" : "", constraint.may_vary ? "~" : "",
                    constraint.column, constraint.op,
                    type == SQLITE_INTEGER || type == SQLITE_FLOAT ? "n " : "t ");
  }
  return key + sql;
}

// Also pins each database that the query reads.
std::string ComputeFingerprint(RunContext& context, const PreparedQuery& query) {
  sqlite3* const db = context.db();
  ProgramSummary program = SummarizeProgram(db, query.native.sql, context.arguments);
  for (const ProgramSummary::Database& database : program.databases) {
    context.snapshot.Pin(database.schema);
    if (database.has_private_cache) context.snapshot.MarkPrivateCache(database.schema);
  }
  // SQLite expires no statement when any of these changes.
  const HostTraits traits = GetTraits(db);
  absl::StrAppend(&program.fingerprint, traits.max_length, " ", traits.max_like_pattern, " ",
                  traits.has_default_real_precision, " ",
                  sqlite3_limit(db, SQLITE_LIMIT_FUNCTION_ARG, -1));
  for (const char* name : {"BINARY", "NOCASE", "RTRIM"})
    program.fingerprint += context.collations.FindBuiltin(name) ? '1' : '0';
  return std::move(program.fingerprint);
}

std::string ComputeNarrowedFingerprint(RunContext& context, const PreparedQuery& query) {
  return query.narrowed
             ? SummarizeProgram(context.db(), query.narrowed->sql, context.arguments).fingerprint
             : "";
}

std::string ComputeInternalCallsFingerprint(RunContext& context) {
  const std::string sql = absl::StrCat(
      "SELECT ", kFeedFunction, "(1), ", kSubtypeFunction, "(1), coalesce(?, ?), max(1)",
      context.functions().Find("json_quote", 1).exists ? ", json_quote(1)" : "");
  return SummarizeProgram(context.db(), sql, {}).fingerprint;
}

// SQLite checks a statement's schemas before it runs it, but does not know that the calling
// statement reads those of our query. A reload under that statement frees tables that it may point
// to, and on older hosts expires it, so it starts again if it can.
bool HandleSchemaReload(RunContext& context, Caller caller) {
  if (!context.snapshot.TakeSchemaReloaded()) return false;
  if (CanRestartCallingStatement(context.db(), caller == Caller::kFunction))
    throw SqlError("database schema has changed", SQLITE_SCHEMA);
  context.metadata = std::make_shared<Metadata>(context.db());
  return true;
}

bool IsCurrent(RunContext& context, const PreparedQuery& query,
               std::span<const Constraint> constraints) {
  if (query.narrowed) query.narrowed->AddArguments(constraints, context.arguments);
  return CatchFallback([&] {
           const std::string fingerprint = ComputeFingerprint(context, query);
           return fingerprint + ComputeNarrowedFingerprint(context, query) == query.fingerprint;
         })
      .value_or(false);
}

// An authorizer's refusal may end without expiring a statement, and so may an error.
bool IsCacheable(const Expected<StatementPlan>& plan) {
  const auto is_stable = [](const auto& result) {
    constexpr FallbackCode kTransient[] = {
        FallbackCode::kAuthorizer, FallbackCode::kMetadataUnavailable, FallbackCode::kOutOfMemory,
        FallbackCode::kQueryError, FallbackCode::kDatabaseChanged};
    return result.has_value() || !std::ranges::contains(kTransient, result.error().code);
  };
  return is_stable(plan) &&
         (!plan || (std::ranges::all_of(plan->groupings, is_stable) &&
                    std::ranges::all_of(plan->scans, is_stable, &ScanPlan::direct)));
}

Expected<StatementPlan> PlanNewQuery(RunContext& context, std::span<const Constraint> constraints,
                                     PreparedQuery& prepared) {
  return TryPath(
             FallbackCode::kQueryError,
             [&] {
               std::shared_ptr<const Query> query = ResolveQuery(context, prepared.native.sql);
               if (query->select->cores[0]->results.size() != prepared.native.column_names.size())
                 ThrowFallback(FallbackCode::kDatabaseChanged,
                               "The schema changed as the query began.");
               std::optional<NarrowedQuery> narrowed =
                   constraints.empty() ? std::nullopt : PushDown(*query, constraints, context);
               if (narrowed) {
                 query = ResolveQuery(context, narrowed->sql);
                 prepared.narrowed = std::move(narrowed);
                 prepared.fingerprint += ComputeNarrowedFingerprint(context, prepared);
               }
               return query;
             })
      .and_then([&](std::shared_ptr<const Query> query) {
        return PlanWithout(context, std::move(query), {});
      });
}

}  // namespace

std::shared_ptr<const PreparedQuery> PrepareQueryPlan(RunContext& context, const std::string& sql,
                                                      Caller caller,
                                                      std::span<const Constraint> constraints) {
  PlanCache& cache = context.state.plan_cache;
  context.needs_few_rows =
      std::ranges::contains(constraints, Constraint::kLimit, &Constraint::column);
  const std::string key = MakeCacheKey(sql, constraints);
  if (std::shared_ptr<const PreparedQuery> cached = cache.Find(key)) {
    const bool is_current = IsCurrent(context, *cached, constraints);
    if (!HandleSchemaReload(context, caller) && is_current) {
      context.metadata = cached->metadata;
      context.is_plan_cached = true;
      return cached;
    }
  }

  auto prepared = std::make_shared<PreparedQuery>();
  Expected<> is_pinned;
  do {
    prepared->native = PrepareNative(context, sql);
    is_pinned =
        CatchFallback([&] { prepared->fingerprint = ComputeFingerprint(context, *prepared); });
  } while (HandleSchemaReload(context, caller));
  prepared->metadata = context.metadata;
  prepared->plan =
      is_pinned.and_then([&] { return PlanNewQuery(context, constraints, *prepared); });

  const auto fingerprint_calls = [&] {
    if (prepared->plan)
      prepared->internal_calls_fingerprint = ComputeInternalCallsFingerprint(context);
  };
  if (is_pinned && IsCacheable(prepared->plan) && CatchFallback(fingerprint_calls))
    cache.Insert(key, prepared);
  return prepared;
}

Expected<StatementPlan> PlanWithout(RunContext& context, std::shared_ptr<const Query> query,
                                    FallbackByCore excluded_groupings) {
  const auto get_inner_table = [&](const GroupingPlan& grouping) {
    return GetInnerTableName(grouping, context.state);
  };
  const auto can_compile = [&](const Query& bound_query, const ScanPlan& scan) {
    return ScanRunner(bound_query, scan, context, /*prepare=*/nullptr, /*may_stop_early=*/false)
        .CanCompileDirect();
  };
  return TryPath(FallbackCode::kQueryError,
                 [&] {
                   return PlanQuery(std::move(query), context,
                                    {get_inner_table, can_compile, std::move(excluded_groupings),
                                     context.needs_few_rows});
                 })
      .and_then(std::identity());
}

void VerifyInternalCalls(RunContext& context, const PreparedQuery& query) {
  if (!context.is_plan_cached || CatchFallback([&] {
                                   return ComputeInternalCallsFingerprint(context);
                                 }) == query.internal_calls_fingerprint)
    return;
  context.state.plan_cache.Clear();
  ThrowFallback(FallbackCode::kApplicationFunction,
                "The application has overridden or forbidden coalesce(), max(), json_quote() or ",
                kFeedFunction, "().");
}

}  // namespace hashagg
