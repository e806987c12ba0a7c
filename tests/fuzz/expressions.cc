#include "tests/fuzz/expressions.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

namespace hashagg::fuzz {
namespace {

constexpr int kMaxDepth = 3;

// clang-format off
constexpr const char* kLikePatterns[] = {
    "'a%'", "'%'", "'%b%'", "'_'", "'A_'", "'%c'", "''", "'%É%'", "'a!%'", "'_%_'", "'k1%'", "'%1'",
    "'%a%e%'", "'2024-__-%'", "'AB'"};
constexpr const char* kGlobPatterns[] = {
    "'a*'", "'*'", "'?'", "'[a-c]*'", "'[^a]*'", "'*[0-9]'", "'*b?'", "'[]a]'", "'[a'", "'?本'"};
constexpr const char* kFormats[] = {
    "'%Y'", "'%Y-%m'", "'%m'", "'%d'", "'%H'", "'%H:%M:%S'", "'%j'", "'%w'", "'%W'", "'%s'",
    "'%Y-%m-%d %H:00'", "'%Y-W%W'", "'%%%d'", "'%f'", "'%J'", "'%u'", "''",
    "'%G-W%V'", "'%g %U'", "'%F %T'", "'%e %R'", "'%I%p'", "'%k %l%P'"};
constexpr const char* kModifiers[] = {
    "'start of month'", "'start of day'", "'start of year'", "'+1 day'", "'-7 days'", "'+5 hours'",
    "'-90 minutes'", "'+30 seconds'", "'+1 month'", "'-1 year'", "'+1.5 days'", "'weekday 0'",
    "'unixepoch'", "'+05:30'", "'START OF MONTH'", "'nonsense'", "'localtime'", "'utc'",
    "'subsec'", "'auto'"};
constexpr const char* kPaths[] = {
    "'$.a'", "'$.b'", "'$.a.b'", "'$'", "'$.none'", "'$[0]'", "'$.a[1]'", "'$.\"a\"'", "'$.a.c'",
    "'$[#-1]'", "'$.a[#-2]'", "'$.a.\"c\"[0]'"};
// clang-format on

}  // namespace

std::string JoinTerms(const Scope& terms) {
  return absl::StrJoin(terms, ", ", [](std::string* out, const Term& term) { *out += term.sql; });
}

Term ExpressionGenerator::GenerateValue(const Scope& scope, size_t computed) {
  return random_.DrawBranch([&]() -> Term {
    if (!random_.DrawBool(computed)) return random_.DrawFrom(scope);
    const Kind kind =
        random_.DrawFrom(std::array{Kind::kInteger, Kind::kText, Kind::kAny, Kind::kReal,
                                    Kind::kInteger, Kind::kText, Kind::kAny, Kind::kDate});
    return {GenerateOperand(kind, scope, 0), kind};
  });
}

std::string ExpressionGenerator::GenerateCondition(const Scope& scope) {
  return FillForm("#b", scope);
}

Term ExpressionGenerator::GenerateAggregate(const Scope& scope) {
  const Forms& forms =
      random_.DrawBool(25) ? grammar_.other_aggregates : grammar_.common_aggregates;
  std::string call = FillForm(random_.DrawFrom(forms), scope, 1);
  call += random_.DrawOptional(10, [&] { return FillForm(" FILTER (WHERE #b)", scope, 1); });
  return {call};
}

Term ExpressionGenerator::GenerateWindow(const Scope& scope) {
  return {FillForm(random_.DrawFrom(grammar_.windows), scope, 1)};
}

std::string ExpressionGenerator::FillForm(const std::string& form, const Scope& scope, int depth) {
  std::string sql;
  for (size_t i = 0; i < form.size(); ++i) {
    if (form[i] == '#') {
      sql += random_.DrawBranch([&] { return FillPlaceholder(form[++i], scope, depth); });
    } else {
      sql += form[i];
    }
  }
  return sql;
}

std::string ExpressionGenerator::FillPlaceholder(char placeholder, const Scope& scope, int depth) {
  const size_t kind = std::string_view("irtdja").find(placeholder);
  if (kind != std::string_view::npos) return GenerateOperand(static_cast<Kind>(kind), scope, depth);
  switch (placeholder) {
    case 'n':
      return GenerateOperand(random_.DrawBool(50) ? Kind::kReal : Kind::kInteger, scope, depth);
    case 'b':
      return FillForm(depth < kMaxDepth ? random_.DrawFrom(grammar_.conditions) : "#c #o #v", scope,
                      depth + 1);
    case 'c':
      return random_.DrawFrom(scope).sql;
    case 'v':
      return GenerateConstant(GenerateLiteral(random_, Kind::kAny));
    case 'e':
      return GenerateConstant(GenerateLiteral(random_, scope.front().kind));
    case 's':
      return GenerateConstant(random_.DrawFrom({"2", "1", "3", "0", "-1", "5", "-3", "64"}));
    case 'p':
      return GenerateConstant(random_.DrawFrom(kLikePatterns));
    case 'g':
      return GenerateConstant(random_.DrawFrom(kGlobPatterns));
    case 'f':
      return GenerateConstant(random_.DrawFrom(kFormats));
    case 'm':
      return GenerateConstant(random_.DrawFrom(kModifiers));
    case 'k':
      return GenerateConstant(random_.DrawFrom(kPaths));
    case 'o':
      return random_.DrawFrom({"=", "<", ">", "<>", "<=", ">=", "IS", "IS NOT", "!=", "=="});
    case 'y':
      return random_.DrawFrom({"TEXT", "INTEGER", "REAL", "NUMERIC", "BLOB", "VARCHAR(9)"});
    default:
      return random_.DrawBool(2) ? "app_length" : random_.DrawFrom({"NOCASE", "RTRIM", "BINARY"});
  }
}

std::string ExpressionGenerator::GenerateOperand(Kind kind, const Scope& scope, int depth) {
  if (depth >= kMaxDepth || !random_.DrawBool(depth == 0 ? 100 : 25))
    return GenerateLeaf(kind, scope);
  // With its kind in the choice tree, an operand keeps its meaning when it replaces its parent.
  const Forms& forms = grammar_.scalars[random_.RecordDraw(static_cast<size_t>(kind)) % kKindCount];
  const bool subquery = random_.DrawBool(3) && options_.subqueries;
  if (forms.empty()) return GenerateLeaf(kind, scope);
  return FillForm(random_.DrawFrom(subquery ? grammar_.subqueries : forms), scope, depth + 1);
}

std::string ExpressionGenerator::GenerateLeaf(Kind kind, const Scope& scope) {
  Scope matching_terms = scope;
  std::erase_if(matching_terms, [&](const Term& term) { return term.kind != kind; });
  // Anything but a document is an error to the JSON functions.
  const bool strict = kind == Kind::kJson;
  if (random_.DrawBool(10) || (strict && matching_terms.empty()))
    return GenerateConstant(GenerateLiteral(random_, kind));
  const bool uses_any_kind =
      random_.DrawBool(strict ? 1 : 15) || matching_terms.empty() || kind == Kind::kAny;
  return random_.DrawFrom(uses_any_kind ? scope : matching_terms).sql;
}

std::string ExpressionGenerator::GenerateConstant(const std::string& literal) {
  if (!random_.DrawBool(50) || !options_.parameters) return literal;
  return kParameterMark + literal + kParameterMark;
}

}  // namespace hashagg::fuzz
