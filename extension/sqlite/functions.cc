#include "extension/sqlite/functions.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sqlite/explain.h"
#include "extension/sqlite/library.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// The columns of PRAGMA function_list.
enum { kName, kBuiltin, kKind, kEncoding, kArity, kFlags };

// What a program shows if it keeps the call that PrintCallSql() writes. Some functions are inlined,
// so the first argument is the better evidence.
std::string GetTrace(const std::string& name, int arguments) {
  return absl::StrCat(name, arguments == 0 ? "(" : "'s argument");
}

std::string PrintCallSql(const std::string& name, int arguments) {
  // likelihood() insists on a probability.
  std::vector<std::string> values(arguments, "0.5");
  if (arguments > 0) values[0] = QuoteText(GetTrace(name, arguments));
  return absl::StrCat(QuoteName(name), "(", absl::StrJoin(values, ","), ")");
}

// PRAGMA case_sensitive_like registers SQLite's own like() as if it were the application's. Only
// for its own does SQLite derive a range from a pattern.
bool HasOwnLike(sqlite3* db) {
  return std::ranges::all_of(std::array{"", " ESCAPE '!'"}, [&](const char* escape) {
    const std::string sql =
        absl::StrCat("SELECT 1 FROM sqlite_master WHERE rowid LIKE 'a%'", escape);
    return CatchFallback([&] { return HasOpcode(ExplainBytecode(db, sql), "SeekGE"); })
        .value_or(false);
  });
}

}  // namespace

int FunctionOverload::Rank(int arguments) const {
  // -1 takes any number of arguments, -3 at least one, and -4 at least two.
  if (arity != arguments && (arity >= 0 || arguments < -2 - arity)) return 0;
  return (builtin ? 1 : 3) + (arity == arguments ? 1 : 0);
}

Functions::Functions(sqlite3* db) : db_(db) {
  // SQLite's own are the same on every connection, and reading them is much of a small query's
  // time.
  LazyValue<BuiltinFunctions>& cache = Library::GetCurrent()->builtin_functions;
  builtins_ = cache.TryGet();
  BuiltinFunctions builtins;
  RunMetadataQuery("its functions", [&] {
    Statement list = PrepareQuery(db, "PRAGMA function_list");
    while (list.Step()) {
      const bool builtin = list.Integer(kBuiltin) != 0;
      if (builtin && builtins_ != nullptr) continue;
      const bool aggregate = list.Column(kKind).bytes() != "s";
      const bool deterministic = (list.Integer(kFlags) & SQLITE_DETERMINISTIC) != 0;
      (builtin ? builtins.overloads : added_)
          .push_back({FoldName(list.Column(kName).bytes()), static_cast<int>(list.Integer(kArity)),
                      builtin, aggregate, deterministic || (builtin && aggregate)});
    }
  });
  if (builtins_ == nullptr) builtins_ = &cache.SetIfEmpty(std::move(builtins));
  if (std::ranges::count(added_, "like", &FunctionOverload::name) == 2 && HasOwnLike(db)) {
    for (FunctionOverload& overload : added_) overload.builtin |= overload.name == "like";
  }
}

FunctionInfo Functions::Find(const std::string& lower_name, int arguments) const {
  FunctionInfo info;
  int best = 0;
  const auto consider = [&](const FunctionOverload& overload) {
    if (overload.name != lower_name) return;
    if (!overload.builtin) ++info.application_overloads;
    const int rank = overload.Rank(arguments);
    if (rank > best) {
      best = rank;
      info.aggregate = overload.aggregate;
      info.deterministic = overload.deterministic;
    } else if (rank == best && rank > 0) {
      // The two differ only in text encoding.
      if (info.aggregate != overload.aggregate) {
        ThrowFallback(FallbackCode::kApplicationFunction, lower_name,
                      "() is both an aggregate and a scalar function.");
      }
      info.deterministic = info.deterministic && overload.deterministic;
    }
  };
  absl::c_for_each(builtins_->overloads, consider);
  absl::c_for_each(added_, consider);
  info.exists = best > 0;
  info.builtin = info.exists && info.application_overloads == 0;
  return info;
}

void Functions::RequireAuthorized(std::span<const std::pair<std::string, int>> calls) {
  // The authorizer sees only the name, so one call of each will do.
  std::map<std::string, int> distinct;
  for (const auto& [name, arguments] : calls) distinct[absl::AsciiStrToLower(name)] = arguments;
  if (distinct.empty()) return;
  std::vector<std::string> columns;
  columns.reserve(distinct.size());
  for (const auto& [name, arguments] : distinct) columns.push_back(PrintCallSql(name, arguments));

  const std::vector<Instruction> program =
      ExplainBytecode(db_, "SELECT " + absl::StrJoin(columns, ","));
  for (const auto& [name, arguments] : distinct) {
    const std::string trace = GetTrace(name, arguments);
    const auto shows = [&](const Instruction& step) { return step.p4.starts_with(trace); };
    if (std::none_of(program.begin(), program.end(), shows)) {
      ThrowFallback(FallbackCode::kAuthorizer, "The authorizer ignores ", name, "().");
    }
  }
}

}  // namespace hashagg
