#include "extension/sqlite/traits.h"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "core/expressions/logarithm.h"
#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/functions.h"
#include "extension/sqlite/library.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// An automatic extension reaches the private connection too, and may override a function there.
// Either of the pair shows the same behaviour.
const char* FindEitherBuiltin(const Functions& functions, std::array<const char*, 2> names,
                              int arguments) {
  for (const char* name : names) {
    if (functions.Find(name, arguments).builtin) return name;
  }
  ThrowFallback(FallbackCode::kUnsupportedHost, "An extension overrides both ", names[0], "() and ",
                names[1], "().");
}

// The terms are bound, as hosts differ in how they parse numbers.
Value Sum(Statement& sum, std::initializer_list<double> terms) {
  sum.Reset();
  int index = 0;
  for (const double term : terms) sum.Bind(++index, Value::Real(term));
  return sum.Step() ? sum.Column(0) : Value::Null();
}

Summation ProbeSummation(Statement& sum) {
  // Compensation recovers the ones from both sums, and a wider register only from the second.
  const Value wide = Sum(sum, {1, 1e100, 1, -1e100});
  const Value narrow = Sum(sum, {0x1p53, 1, 1, -0x1p53});
  if (AreIdentical(wide, narrow)) {
    if (AreIdentical(wide, Value::Real(0))) return Summation::kPlain;
    if (AreIdentical(wide, Value::Real(2))) return Summation::kCompensated;
  }
  ThrowFallback(FallbackCode::kUnsupportedHost,
                "This SQLite adds numbers in a way that hashagg does not know.");
}

LogarithmFormula ProbeLogarithmFormula(sqlite3* db, const Functions& functions) {
  // The formulas differ from each other on several of the integers up to this.
  constexpr int kSampleCount = 40;
  if (!functions.Find("log2", 1).builtin || !functions.Find("log10", 1).builtin)
    return LogarithmFormula::kUnknown;
  std::vector formulas = {LogarithmFormula::kLibrary, LogarithmFormula::kQuotient,
                          LogarithmFormula::kProduct};
  Statement logarithms = PrepareQuery(db, "SELECT log2(?1), log10(?1)");
  for (int x = 1; x <= kSampleCount; ++x) {
    logarithms.Reset();
    logarithms.Bind(1, Value::Integer(x));
    if (!logarithms.Step()) return LogarithmFormula::kUnknown;
    std::erase_if(formulas, [&](LogarithmFormula formula) {
      return !AreIdentical(logarithms.Column(0), Value::Real(ComputeLogarithm(x, 2, formula))) ||
             !AreIdentical(logarithms.Column(1), Value::Real(ComputeLogarithm(x, 10, formula)));
    });
  }
  return formulas.size() == 1 ? formulas[0] : LogarithmFormula::kUnknown;
}

MillisecondRounding ProbeMillisecondRounding(sqlite3* db, const Functions& functions) {
  if (!functions.Find("julianday", 1).builtin) return MillisecondRounding::kUnknown;
  const Statement rounds_up =
      QueryFirstRow(db, "SELECT julianday('2000-01-01 00:00:00.0006') > julianday('2000-01-01')");
  return rounds_up.Integer(0) != 0 ? MillisecondRounding::kNearest
                                   : MillisecondRounding::kTruncated;
}

NullJsonKey ProbeNullJsonKey(sqlite3* db, const Functions& functions) {
  if (!functions.Find("json_group_object", 2).builtin) return NullJsonKey::kUnknown;
  const std::string object =
      QueryText(db, "SELECT json_group_object(column1, 1) FROM (VALUES (NULL), ('a'), (NULL))");
  if (object == R"({"a":1})") return NullJsonKey::kSkipsRow;
  return object == R"({:1,"a":1,:1})" ? NullJsonKey::kWritesNothing : NullJsonKey::kUnknown;
}

// strftime() returns NULL for a field that it does not know.
uint32_t ProbeStrftimeFields(sqlite3* db, const Functions& functions) {
  if (!functions.Find("strftime", 2).builtin) return 0;
  Statement format = PrepareQuery(db, "SELECT strftime(?, '2000-01-01')");
  uint32_t mask = 0;
  for (size_t i = 0; i < kOptionalStrftimeFields.size(); ++i) {
    format.Reset();
    format.Bind(1, Value::Text(std::string{'%', kOptionalStrftimeFields[i]}));
    if (format.Step() && format.Column(0).type == kText) mask |= uint32_t{1} << i;
  }
  return mask;
}

HostBehaviour Probe(sqlite3* db, Collations& collations) {
  RequireKnownOpcodes(db);
  const Functions functions(db);
  Statement sum =
      PrepareQuery(db, absl::StrCat("SELECT ", FindEitherBuiltin(functions, {"sum", "total"}, 1),
                                    "(column1) FROM (VALUES (?), (?), (?), (?))"));
  // The first row has the key 1, and the extreme row has 1.0.
  const std::string key =
      absl::StrCat("SELECT column1 + 0, ", FindEitherBuiltin(functions, {"max", "min"}, 1),
                   "(column2) FROM (VALUES (1, 1), (1.0, 2), (1.0, 0)) GROUP BY column1 + 0");
  const std::string like =
      absl::StrCat("SELECT x'61' ", FindEitherBuiltin(functions, {"like", "glob"}, 2), " 'a'");
  return {
      .summation = ProbeSummation(sum),
      .sum_drops_infinite_error = Sum(sum, {0, 0, 1.7e308, 1.7e308}).type == kReal,
      .key_expression_from_first_row = QueryFirstRow(db, key).Column(0).type == kInteger,
      .like_matches_blobs = QueryFirstRow(db, like).Integer(0) != 0,
      .between_bound_propagates_collation =
          QueryFirstRow(db, "SELECT (1 BETWEEN 0 COLLATE RTRIM AND 2) || ' ' = '1'").Integer(0) !=
          0,
      .logarithm_formula = ProbeLogarithmFormula(db, functions),
      .millisecond_rounding = ProbeMillisecondRounding(db, functions),
      .null_json_key = ProbeNullJsonKey(db, functions),
      .strftime_field_mask = ProbeStrftimeFields(db, functions),
      .collation_functions = collations.ProbeBuiltinFunctions(),
  };
}

// From 3.52, SQLITE_DBCONFIG_FP_DIGITS sets the significant digits of a real as text.
bool HasDefaultRealPrecision(sqlite3* db) {
  constexpr int kFpDigitsOption = 1023;
  int digit_count = 0;
  return sqlite3_db_config(db, kFpDigitsOption, 0, &digit_count) != SQLITE_OK ||
         digit_count == 15 || digit_count == 17;
}

HostBehaviour ProbePrivately() {
  // Opening a connection runs automatic extensions, and one of those could run a query of ours.
  thread_local bool probing = false;
  if (probing)
    ThrowFallback(FallbackCode::kUnsupportedHost,
                  "The query runs while a connection is being opened.");
  probing = true;
  sqlite3* db = nullptr;
  std::optional<Collations> collations;
  const absl::Cleanup finish = [&] {
    sqlite3_close_v2(db);
    probing = false;
  };
  const int code = sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE, nullptr);
  if (code != SQLITE_OK) throw SqlError(sqlite3_errstr(code), code);
  if (sqlite3_set_authorizer != nullptr) sqlite3_set_authorizer(db, nullptr, nullptr);
  return Probe(db, collations.emplace(db));
}

}  // namespace

const HostBehaviour& ProbeHost(sqlite3* /*db*/) {
  LazyValue<HostBehaviour>& cache = Library::GetCurrent()->behaviour;
  const HostBehaviour* behaviour = cache.TryGet();
  return behaviour != nullptr
             ? *behaviour
             : cache.SetIfEmpty(RunMetadataQuery("how it computes", ProbePrivately));
}

HostTraits GetTraits(sqlite3* db) {
  const HostBehaviour& behaviour = ProbeHost(db);
  HostTraits traits;
  traits.summation = behaviour.summation;
  traits.drops_infinite_error = behaviour.sum_drops_infinite_error;
  traits.like_matches_blobs = behaviour.like_matches_blobs;
  traits.between_bound_propagates_collation = behaviour.between_bound_propagates_collation;
  traits.logarithm_formula = behaviour.logarithm_formula;
  traits.millisecond_rounding = behaviour.millisecond_rounding;
  traits.null_json_key = behaviour.null_json_key;
  traits.strftime_field_mask = behaviour.strftime_field_mask;
  traits.has_default_real_precision = HasDefaultRealPrecision(db);
  traits.max_length = sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1);
  traits.max_like_pattern = sqlite3_limit(db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, -1);
  return traits;
}

}  // namespace hashagg
