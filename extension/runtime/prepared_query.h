// From a query's text to its plan, through the connection's PlanCache.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "extension/planner/constraint_pushdown.h"
#include "extension/planner/planner.h"
#include "extension/planner/query_text.h"
#include "extension/runtime/run_context.h"

namespace hashagg {

// A table has one query. A table-valued function may get another at each call of xFilter.
enum class Caller { kTable, kFunction };

struct PreparedQuery {
  const std::string& GetSql() const { return narrowed ? narrowed->sql : native.sql; }

  NativeQuery native;
  std::optional<NarrowedQuery> narrowed;
  std::shared_ptr<Metadata> metadata;
  Expected<StatementPlan> plan;
  // SQLite's program for the query, the connection's limits, and which collations are built in.
  // Every run computes it again, and so prepares the query under the current authorizer.
  std::string fingerprint;
  // The program for the functions that only the plan's own SQL calls.
  std::string internal_calls_fingerprint;
};

// Starts the read transactions of `sql`, and returns its plan, with as many of `constraints` as can
// be moved into it. Sets the context's metadata and adds to its arguments. Throws SqlError, with
// SQLITE_SCHEMA if the calling statement must be prepared again.
std::shared_ptr<const PreparedQuery> PrepareQueryPlan(RunContext& context, const std::string& sql,
                                                      Caller caller,
                                                      std::span<const Constraint> constraints);

// Plans `query` without the cache, leaving `excluded_groupings` to SQLite. Throws only fatal
// errors.
Expected<StatementPlan> PlanWithout(RunContext& context, std::shared_ptr<const Query> query,
                                    FallbackByCore excluded_groupings);

// Throws FallbackError, and empties the cache, if a function that a cached plan's own SQL may call
// has been overridden or forbidden.
void VerifyInternalCalls(RunContext& context, const PreparedQuery& query);

}  // namespace hashagg
