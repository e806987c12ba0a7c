#include "core/expressions/scalar_function.h"

#include <algorithm>
#include <cstdint>

#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

bool NeverFails(const CallSite&) { return false; }
bool AlwaysMayFail(const CallSite&) { return true; }

// For a function that allocates one byte more than its argument has. No stored value reaches the
// default limit, since the limit applies to the whole record.
bool FailsUnderLoweredLimit(const CallSite& site) {
  return site.host.max_length < HostTraits().max_length;
}

// For a function that allocates up to 16 bytes for each byte of argument `kIndex`.
template <size_t kIndex>
bool FailsForLongArgument(const CallSite& site) {
  constexpr size_t kMaxExpansion = 16;
  if (site.arguments.size() <= kIndex) return false;
  const std::optional<std::string_view> text = GetConstantText(site, kIndex);
  return !text || text->size() >= site.host.max_length / kMaxExpansion;
}

bool FailsForInvalidPattern(const CallSite& site) {
  if (site.arguments.empty()) return true;
  const std::optional<std::string_view> pattern = GetConstantText(site, 0);
  if (!pattern || pattern->size() > site.host.max_like_pattern) return true;
  if (site.arguments.size() < 3) return false;
  const std::optional<std::string_view> escape = GetConstantText(site, 2);
  return !escape || escape->size() != 1 || escape->front() == '\0';
}

struct Entry {
  std::string_view name;
  size_t min_argument_count;
  size_t max_argument_count;
  FunctionFactory* make;  // Null if the engine has no implementation.
  uint32_t flags = 0;
  decltype(FunctionProperties::can_fail) can_fail = NeverFails;
};

constexpr size_t kUnbounded = SIZE_MAX;

constexpr Entry kRegistry[] = {
    // Conversions.
    {kNumericAffinity, 1, 1, MakeNumericAffinity, kCheapFunction},
    {kTextAffinity, 1, 1, MakeTextAffinity, kCheapFunction | kFormatsReals},
    {kToSummand, 1, 1, MakeToSummand, kCheapFunction},
    {kToCondition, 1, 1, MakeToCondition, kCheapFunction},
    {kToTextOrInteger, 1, 1, MakeToTextOrInteger, kFormatsReals},
    {kToJsonKey, 1, 1, MakeToJsonKey, kFormatsReals, AlwaysMayFail},
    {"cast blob", 1, 1, MakeCastToBlob, kFormatsReals},
    {"cast integer", 1, 1, MakeCastToInteger, kCheapFunction},
    {"cast numeric", 1, 1, MakeCastToNumeric},
    {"cast real", 1, 1, MakeCastToReal},
    {"cast text", 1, 1, MakeCastToText, kFormatsReals},
    {"prefer integer", 1, 1, MakePreferInteger, kCheapFunction},
    {"prefer real", 1, 1, MakePreferReal, kCheapFunction},

    // Operators.
    {"=", 2, 2, MakeEqual, kCheapFunction},
    {"!=", 2, 2, MakeEqual, kCheapFunction},
    {"<", 2, 2, MakeLess, kCheapFunction},
    {"<=", 2, 2, MakeLess, kCheapFunction},
    {">", 2, 2, MakeLess, kCheapFunction},
    {">=", 2, 2, MakeLess, kCheapFunction},
    {"is", 2, 2, MakeIs, kCheapFunction},
    {"is not", 2, 2, MakeIs, kCheapFunction},
    {"between", 3, 3, MakeBetween, kCheapFunction},
    {"in", 2, kUnbounded, MakeIn, kCheapFunction},
    {"and", 2, kUnbounded, MakeAnd, kCheapFunction | kEvaluatesAllBranches},
    {"or", 2, kUnbounded, MakeOr, kCheapFunction | kEvaluatesAllBranches},
    {kAndThen, 2, kUnbounded, MakeAndThen, kCheapFunction},
    {kOrElse, 2, kUnbounded, MakeOr, kCheapFunction},
    {"not", 1, 1, MakeNot, kCheapFunction},
    {"isnull", 1, 1, MakeIsNull, kCheapFunction | kReadsOnlyType},
    {"notnull", 1, 1, MakeIsNull, kCheapFunction | kReadsOnlyType},
    {"case", 3, kUnbounded, MakeCase, kCheapFunction},
    {"+", 2, 2, MakeAdd, kCheapFunction},
    {"-", 2, 2, MakeSubtract, kCheapFunction},
    {"*", 2, 2, MakeMultiply, kCheapFunction},
    {"/", 2, 2, MakeDivide, kCheapFunction},
    {"%", 2, 2, MakeRemainder, kCheapFunction},
    {"&", 2, 2, MakeBitAnd, kCheapFunction},
    {"|", 2, 2, MakeBitOr, kCheapFunction},
    {"~", 1, 1, MakeBitNot, kCheapFunction},
    {"<<", 2, 2, MakeShift, kCheapFunction},
    {">>", 2, 2, MakeShift, kCheapFunction},
    {"||", 2, 2, MakeConcatenate, kFormatsReals, AlwaysMayFail},

    // Functions that return one of their arguments. The compiler rewrites those with no factory.
    {"coalesce", 2, kUnbounded, MakeCoalesce, kCheapFunction | kPassesSubtype},
    {"if", 2, kUnbounded, nullptr, kPassesSubtype},
    {"ifnull", 2, 2, MakeCoalesce, kCheapFunction | kPassesSubtype},
    {"iif", 2, kUnbounded, nullptr, kPassesSubtype},
    {"likelihood", 2, 2, nullptr, kPassesSubtype},
    {"likely", 1, 1, nullptr, kPassesSubtype},
    {"max", 2, kUnbounded, MakeMinMax, kCheapFunction | kPassesSubtype | kUsesCollation},
    {"min", 2, kUnbounded, MakeMinMax, kCheapFunction | kPassesSubtype | kUsesCollation},
    {"nullif", 2, 2, MakeNullIf, kCheapFunction | kPassesSubtype | kUsesCollation},
    {"unlikely", 1, 1, nullptr, kPassesSubtype},

    // Numbers.
    {"abs", 1, 1, MakeAbs, kCheapFunction, AlwaysMayFail},
    {"acos", 1, 1, MakeUnaryMath},
    {"acosh", 1, 1, MakeUnaryMath},
    {"asin", 1, 1, MakeUnaryMath},
    {"asinh", 1, 1, MakeUnaryMath},
    {"atan", 1, 1, MakeUnaryMath},
    {"atan2", 2, 2, MakeBinaryMath},
    {"atanh", 1, 1, MakeUnaryMath},
    {"ceil", 1, 1, MakeCeiling},
    {"ceiling", 1, 1, MakeCeiling},
    {"cos", 1, 1, MakeUnaryMath},
    {"cosh", 1, 1, MakeUnaryMath},
    {"degrees", 1, 1, MakeUnaryMath},
    {"exp", 1, 1, MakeUnaryMath},
    {"floor", 1, 1, MakeFloor},
    {"ln", 1, 1, MakeLogarithm},
    {"log", 1, 1, MakeLogarithm},
    {"log10", 1, 1, MakeLogarithm},
    {"log2", 1, 1, MakeLogarithm},
    {"mod", 2, 2, MakeBinaryMath},
    {"pow", 2, 2, MakeBinaryMath},
    {"power", 2, 2, MakeBinaryMath},
    {"radians", 1, 1, MakeUnaryMath},
    {"round", 1, 2, MakeRound},
    {"sign", 1, 1, MakeSign},
    {"sin", 1, 1, MakeUnaryMath},
    {"sinh", 1, 1, MakeUnaryMath},
    {"sqrt", 1, 1, MakeUnaryMath},
    {"tan", 1, 1, MakeUnaryMath},
    {"tanh", 1, 1, MakeUnaryMath},
    {"trunc", 1, 1, MakeTruncate},

    // Text.
    {kCaseSensitiveLike, 2, 3, MakeLike, kFormatsReals, FailsForInvalidPattern},
    {"concat", 1, kUnbounded, MakeConcat, kFormatsReals, AlwaysMayFail},
    {"concat_ws", 2, kUnbounded, MakeConcat, kFormatsReals, AlwaysMayFail},
    {"glob", 2, 2, MakeLike, kFormatsReals, FailsForInvalidPattern},
    {"instr", 2, 2, MakeInstr, kFormatsReals},
    {"length", 1, 1, MakeLength, kFormatsReals | kReadsOnlyBlobSize},
    {"like", 2, 3, MakeLike, kFormatsReals, FailsForInvalidPattern},
    {"lower", 1, 1, MakeChangeCase, kFormatsReals, FailsUnderLoweredLimit},
    {"ltrim", 1, 2, MakeTrim, kFormatsReals, FailsForLongArgument<1>},
    {"octet_length", 1, 1, MakeOctetLength, kFormatsReals},
    {"replace", 3, 3, MakeReplace, kFormatsReals, AlwaysMayFail},
    {"rtrim", 1, 2, MakeTrim, kFormatsReals, FailsForLongArgument<1>},
    {"substr", 2, 3, MakeSubstring, kFormatsReals},
    {"substring", 2, 3, MakeSubstring, kFormatsReals},
    {"trim", 1, 2, MakeTrim, kFormatsReals, FailsForLongArgument<1>},
    {"unicode", 1, 1, nullptr},
    {"upper", 1, 1, MakeChangeCase, kFormatsReals, FailsUnderLoweredLimit},

    // Dates.
    {"date", 1, kUnbounded, MakeDate, kReadsTimeZone},
    {"datetime", 1, kUnbounded, MakeDateTime, kReadsTimeZone},
    {"julianday", 1, kUnbounded, MakeJulianDay, kReadsTimeZone},
    {"strftime", 2, kUnbounded, MakeStrftime, kReadsTimeZone, FailsForLongArgument<0>},
    {"time", 1, kUnbounded, MakeTime, kReadsTimeZone},
    {"unixepoch", 1, kUnbounded, MakeUnixEpoch, kReadsTimeZone},

    // JSON.
    {kMayBeJsonContainer, 1, 1, MakeMayBeJsonContainer, kCheapFunction},
    {kToJson, 1, 1, MakeToJson, kFormatsReals | kReadsSubtypes | kSetsSubtype, AlwaysMayFail},
    {"->", 2, 2, MakeJsonArrow, kSetsSubtype, AlwaysMayFail},
    // Before 3.42, ->> left the subtype on an array or an object.
    {"->>", 2, 2, MakeJsonExtract, kSetsSubtype, AlwaysMayFail},
    {"json_array_length", 1, 2, MakeJsonArrayLength, 0, AlwaysMayFail},
    {"json_extract", 2, 2, MakeJsonExtract, kSetsSubtype, AlwaysMayFail},
    {"json_type", 1, 2, MakeJsonType, 0, AlwaysMayFail},
    {"json_valid", 1, 1, MakeJsonValid, 0, AlwaysMayFail},

    // Others.
    {"sqlite_offset", 1, 1, nullptr, kNeedsOriginalStatement},
    {"subtype", 1, 1, nullptr, kReadsSubtypes},
    {"typeof", 1, 1, MakeTypeOf, kCheapFunction | kReadsOnlyType},
    // SQLite does not allocate the zeros, and a copy of the result would.
    {"zeroblob", 1, 1, nullptr, kNeedsOriginalStatement, AlwaysMayFail},
};

const Entry* FindEntry(std::string_view name) {
  const auto* entry = std::ranges::find(kRegistry, name, &Entry::name);
  return entry != std::end(kRegistry) ? entry : nullptr;
}

}  // namespace

FunctionProperties GetFunctionProperties(std::string_view name) {
  if (const Entry* entry = FindEntry(name)) return {entry->flags, entry->can_fail};
  return {name.starts_with("json") ? kReadsSubtypes | kSetsSubtype : 0U, AlwaysMayFail};
}

std::unique_ptr<ScalarFunction> MakeScalarFunction(const CallSite& site) {
  const Entry* entry = FindEntry(site.name);
  const size_t count = site.arguments.size();
  if (entry == nullptr || entry->make == nullptr || count < entry->min_argument_count ||
      count > entry->max_argument_count)
    return nullptr;
  if ((entry->flags & kFormatsReals) != 0 && !site.host.has_default_real_precision) return nullptr;
  return entry->make(site);
}

Vector Apply(const ScalarFunction& function, std::string_view name, const Invocation& call,
             Host& host) {
  const Vector results = function.Evaluate(call);
  if ((results.types & kDeferred) == 0) return results;
  host.EvaluateDeferred(name, call.arguments, {call.results, call.row_count}, call.arena);
  return CollectResults(call);
}

Vector CollectResults(const Invocation& call) {
  TypeSet types = 0;
  for (const Value& result : std::span(call.results, call.row_count)) types |= result.type;
  return {call.results, types};
}

}  // namespace hashagg
