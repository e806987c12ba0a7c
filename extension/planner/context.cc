#include "extension/planner/context.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "core/aggregates/registry.h"
#include "extension/sqlite/encoding.h"
#include "extension/sqlite/traits.h"

namespace hashagg {

Context::Context(sqlite3* db, Collations& collations, const std::set<std::string>& own_aggregates,
                 Arguments arguments)
    : collations(collations),
      arguments(std::move(arguments)),
      host(db),
      metadata(std::make_shared<Metadata>(db)),
      db_(db),
      own_aggregates_(own_aggregates) {}

Functions& Context::functions() {
  return metadata->functions ? *metadata->functions : metadata->functions.emplace(db_);
}

const HostTraits& Context::traits() {
  return metadata->traits ? *metadata->traits : metadata->traits.emplace(GetTraits(db_));
}

int Context::encoding() {
  if (metadata->encoding == 0) metadata->encoding = GetEncoding(db_);
  return metadata->encoding;
}

FunctionInfo Context::Describe(const Expr& call) {
  const auto function = GetFunctionCall(call);
  return function ? functions().Find(function->first, function->second) : FunctionInfo();
}

bool Context::IsAggregate(const Expr& expr) {
  return expr.kind == Expr::kCall && expr.over == nullptr && Describe(expr).aggregate;
}

bool Context::OwnsAggregate(const std::string& name, int argument_count) {
  const auto all = GetAggregateFunctions();
  const auto registered =
      std::count_if(all.begin(), all.end(),
                    [&](const AggregateFunction& function) { return function.name == name; });
  return own_aggregates_.contains(name) &&
         functions().Find(name, argument_count).application_overloads == registered;
}

void Context::RequireAuthorized(const std::string& name, int argument_count) {
  const std::pair call(name, argument_count);
  if (metadata->authorized_calls.contains(call)) return;
  functions().RequireAuthorized({&call, 1});
  metadata->authorized_calls.insert(call);
}

void Context::TryToAuthorize(std::span<const FunctionCall> calls) {
  if (CatchFallback([&] { functions().RequireAuthorized(calls); }))
    metadata->authorized_calls.insert(calls.begin(), calls.end());
}

void Context::RequireBuiltin(const std::string& name, int argument_count) {
  if (!functions().Find(name, argument_count).builtin) {
    ThrowFallback(FallbackCode::kApplicationFunction, "The function ", name,
                  "() is the application's, so only SQLite can call it.");
  }
  RequireAuthorized(name, argument_count);
}

const Relation* Context::GetRelation(const TableRef& source) {
  if (source.kind != TableRef::kTable || source.cte != nullptr) return nullptr;
  return &FindRelation(source.schema, source.name);
}

const Relation& Context::FindRelation(const std::string& schema, const std::string& name) {
  return catalog().Find(schema, name,
                        [this](const std::string& read_schema) { BeginRead(read_schema); });
}

std::optional<FunctionCall> GetFunctionCall(const Expr& expr) {
  const bool is_arrow = expr.kind == Expr::kBinary && expr.name.starts_with("->");
  if (expr.kind != Expr::kCall && expr.kind != Expr::kMatch && !is_arrow) return std::nullopt;
  return std::pair(expr.name, static_cast<int>(expr.operands.size()));
}

}  // namespace hashagg
