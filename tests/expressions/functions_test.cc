// Every operator and function, against the host.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "tests/support/catch.h"
#include "tests/support/expression_oracle.h"
#include "tests/support/skip.h"

namespace hashagg::test {
namespace {

using namespace std::string_view_literals;
using Strings = std::vector<std::string>;

Strings Split(const std::string& list) { return absl::StrSplit(list, "; "); }

// Whether the host is new enough to have what `expression` uses.
bool IsSupportedByHost(ExpressionOracle& oracle, const std::string& expression) {
  const Rows rows = oracle.database().Query("SELECT " + expression + " FROM t LIMIT 0");
  if (rows.empty()) return true;
  INFO(expression << ": " << rows[0]);
  const bool lacks_arrow = sqlite3_libversion_number() < 3'038'000 && expression.contains("->");
  REQUIRE((lacks_arrow || rows[0].starts_with("error: no such function")));
  ReportSkip("the host cannot prepare " + expression);
  return false;
}

void CheckMatchesHost(const ComparisonResult& comparison) {
  INFO(comparison.fallback_message << comparison.difference);
  CHECK(comparison.fallback_message.empty());
  CHECK(comparison.difference.empty());
}

// Each expression must compile and agree, with at most `max_deferred_count` values left to the
// host.
void CheckAll(ExpressionOracle& oracle, const std::string& list,
              size_t max_deferred_count = SIZE_MAX) {
  for (const std::string& expression : Split(list)) {
    if (!IsSupportedByHost(oracle, expression)) continue;
    INFO(expression);
    const ComparisonResult comparison = oracle.Check(expression);
    CheckMatchesHost(comparison);
    CHECK(comparison.wasted_errors == 0);
    CHECK(comparison.deferred <= max_deferred_count);
  }
}

Row MakeEdgeCaseValues() {
  Row values = {Value::Null()};
  for (const int64_t integer :
       std::initializer_list<int64_t>{0, 1, -1, 2, 3, -7, 12, 64, 1'700'000'000, -(1LL << 32) + 2,
                                      (1LL << 53) + 1, INT64_MAX, INT64_MIN}) {
    values.push_back(Value::Integer(integer));
  }
  for (const double real : {0.0, -0.0, 1.0, 0.5, -2.5, 12.0, 2.675, -0.001, 0.49999999999999994,
                            1e15, 0x1p53, 0x1p63, -0x1p63, 1e308, HUGE_VAL, -HUGE_VAL}) {
    values.push_back(Value::Real(real));
  }
  for (const std::string_view text : {""sv,
                                      "a"sv,
                                      "A"sv,
                                      "a  "sv,
                                      "abc"sv,
                                      " aXb_% "sv,
                                      "%b%"sv,
                                      "12"sv,
                                      " +12 "sv,
                                      "12.0"sv,
                                      "-.5"sv,
                                      "12abc"sv,
                                      "1e2"sv,
                                      "1e"sv,
                                      "-0"sv,
                                      "-"sv,
                                      "."sv,
                                      "1.2.3"sv,
                                      "12\0003"sv,
                                      "a\0b"sv,
                                      "9223372036854775807"sv,
                                      "9223372036854775808"sv,
                                      "-9223372036854775808"sv,
                                      "9007199254740993x"sv,
                                      "\u00e9a\u20acB\U0001f600"sv,
                                      "a\x80\xc3"sv,
                                      "2024-02-29 23:59:59"sv,
                                      "{\"a\":1}"sv}) {
    values.push_back(Value::Text(text));
  }
  for (const std::string_view blob : {""sv, "a"sv, "12"sv, "\xff\0a"sv})
    values.push_back(Value::Blob(blob));
  return values;
}

std::vector<Row> MakeEdgeCaseRows() {
  std::vector<Row> rows;
  for (const Value& value : MakeEdgeCaseValues()) rows.push_back({value});
  return rows;
}

// Seeded values, and the bytes of their strings.
class Generator {
 public:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  Value Text(const std::string& text) { return Value::Text(strings_.emplace_back(text)); }

  std::string Join(const Strings& parts, int64_t max_count) {
    std::string text;
    for (int64_t count = Between(0, max_count); count > 0; --count) text += Pick(parts);
    return text;
  }

  std::string Digits(int64_t low, int64_t high, absl::PadSpec width = absl::kZeroPad2) {
    return absl::StrCat(absl::Dec(Between(low, high), width));
  }

  // Replaces each # in one of `forms` by a smaller expression, and at last by one of `leaves`.
  std::string Expand(const Strings& forms, const Strings& leaves, int depth) {
    if (depth == 0 || Between(0, 9) == 0) return Pick(leaves);
    std::string text;
    for (const char c : Pick(forms))
      text += c == '#' ? Expand(forms, leaves, depth - 1) : std::string(1, c);
    return text;
  }

  // Inserts, replaces or removes a character.
  std::string Mutate(std::string text, const Strings& parts) {
    return text.replace(Between(0, static_cast<int64_t>(text.size())), Between(0, 1),
                        Join(parts, 1));
  }

 private:
  std::mt19937_64 random_{1};
  std::deque<std::string> strings_;
};

std::vector<Row> Generate(size_t count, const std::function<Row()>& make) {
  std::vector<Row> rows(count);
  std::generate(rows.begin(), rows.end(), make);
  return rows;
}

ExpressionOracle MakeTypedTable(Generator& random, size_t row_count) {
  const Strings columns = {"a",
                           "i INTEGER",
                           "r REAL",
                           "n NUMERIC",
                           "t TEXT",
                           "c TEXT COLLATE NOCASE",
                           "s COLLATE RTRIM"};
  const Row values = MakeEdgeCaseValues();
  const Row similar_values = {Value::Integer(12), Value::Real(12),  Value::Text("12"),
                              Value::Text("a"),   Value::Text("A"), Value::Text("a  ")};
  return {columns, Generate(row_count, [&] {
            const Row& choices = random.Between(0, 1) == 0 ? values : similar_values;
            Row row(columns.size());
            for (Value& value : row) value = random.Pick(choices);
            return row;
          })};
}

TEST_CASE("Functions of one edge-case value agree with the host") {
  ExpressionOracle oracle({"a"}, MakeEdgeCaseRows());
  CheckAll(
      oracle,
      "-a; +a; ~a; NOT a; a ISNULL; a NOT NULL; a IS NULL; a IS NOT NULL; a IS TRUE; a IS FALSE; "
      "a IS NOT TRUE; a IS NOT FALSE; a IS (TRUE COLLATE NOCASE); a IS +TRUE; CAST(a AS INT); "
      "CAST(a AS REAL); "
      "CAST(a AS NUMERIC); CAST(a AS); CAST(a AS VARCHAR(9)); CAST(a AS BLOB); abs(a); round(a); "
      "round(a, 2); "
      "floor(a); ceil(a); ceiling(a); length(a); lower(a); upper(a); trim(a); ltrim(a); rtrim(a); "
      "typeof(a); likely(a); a / 2; a / 7; a % 7; a / 1; a / -1; a % -1; a / 0; a % 0; "
      "a / 4611686018427387904; a / 9223372036854775807; a % 9223372036854775807; a * 1.5; a > 0; "
      "1 >= a; "
      "a = 9007199254740993; a < 9223372036854775807; a IS 0; a BETWEEN 0 AND 12; a NOT BETWEEN "
      "'a' AND 'b'; "
      "a BETWEEN NULL AND 2; a IN (); a NOT IN (); a IN (NULL); a IN (1, 12.0, "
      "-9223372036854775808.0); "
      "a NOT IN (1, NULL); a IN (3, 2, 1, 64, 0.5, 'abc', 'a', x'61', '', 12, -7, 1); 1 IN (a, 2); "
      "coalesce(a, NULL, 5); date(a); time(a); datetime(a, 'unixepoch'); unixepoch(a); "
      "strftime('%s', a); json_extract(a, '$.a'); a ->> 'a'; a LIKE '%a%'; a LIKE 'a'; a LIKE "
      "'%b'; "
      "a LIKE '1%'; a LIKE '_a%'; a LIKE NULL; a GLOB '*[0-9]'; a NOT LIKE '%!%%' ESCAPE '!'");
  CheckAll(oracle,
           "sign(a); trunc(a); ln(a); log(a); log10(a); log2(a); exp(a); sqrt(a); sin(a); cos(a); "
           "tan(a); asin(a); acos(a); atan(a); sinh(a); cosh(a); tanh(a); asinh(a); acosh(a); "
           "atanh(a); degrees(a); radians(a); octet_length(a); concat(a); julianday(a); "
           "julianday(a, 'unixepoch'); json_quote(a); json_type(a); json_valid(a); "
           "json_array_length(a); a -> '$'; hex(a); quote(a); unicode(a); printf('%5.2f', a); "
           "date(a, a); strftime('%J', a)");
}

TEST_CASE("Generated columns apply their affinity") {
  ExpressionOracle oracle({"a", "generated_i INT AS (a)", "generated_r REAL AS (a)",
                           "generated_t TEXT AS (a)", "generated_b BLOB AS (a)"},
                          MakeEdgeCaseRows());
  CheckAll(oracle,
           "generated_i; generated_r; generated_t; generated_b; generated_r / 5; generated_t = 12");
}

TEST_CASE("Functions of two edge-case values agree with the host") {
  Generator random;
  const Row values = MakeEdgeCaseValues();
  std::vector<Row> rows;
  for (const Value& a : values) {
    for (const Value& b : values) rows.push_back({a, b, random.Pick(values)});
  }
  ExpressionOracle oracle({"a", "b", "c"}, rows);
  CheckAll(
      oracle,
      "a + b; a - b; a * b; a / b; a % b; a & b; a | b; a << b; a >> b; a || b; a AND b; a OR b; "
      "round(a, b); instr(a, b); trim(a, b); ltrim(a, b); rtrim(a, b); substr(a, b); "
      "substring(a, b, c); replace(a, b, c); a LIKE b; a GLOB b; iif(a, b, c); "
      "CASE WHEN a THEN b WHEN c THEN a END; pow(a, b); mod(a, b); atan2(a, b); log(a, b); "
      "concat(a, b, c); concat_ws(a, b, c); a LIKE b ESCAPE c");
  CheckAll(oracle,
           "a = b; a != b; a < b; a <= b; a > b; a >= b; a IS b; a IS NOT b; a BETWEEN b AND c; "
           "a IN (b, c, 1); min(a, b); max(a, b, c); nullif(a, b); ifnull(a, b); CASE a WHEN b "
           "THEN c ELSE b END",
           0);
}

TEST_CASE("Comparisons follow affinity and collation") {
  Generator random;
  ExpressionOracle oracle = MakeTypedTable(random, 60);
  const Strings sides = Split(
      "a; i; r; t; c; s; +c; +i; CAST(c AS TEXT); c || ''; a COLLATE RTRIM; 12; '12'; 1e15; "
      "CAST(12 AS TEXT); 'A' COLLATE NOCASE");
  for (const std::string& left : sides) {
    for (const std::string& right : sides) {
      CheckAll(oracle,
               absl::StrReplaceAll(
                   "L = R, L < R, L IS R, L IN ( R, '1e15', 'A'), L BETWEEN R AND 'a', "
                   "CASE L WHEN R THEN 1 END, max(L, R), nullif(L, R)",
                   {{"L ", "(" + left + ") "}, {"L,", left + ","}, {" R", " (" + right + ")"}}));
    }
  }
  CheckAll(oracle,
           "t = (SELECT 12); a = (SELECT CAST(12 AS TEXT)); t = (SELECT 'A' COLLATE NOCASE)");
}

TEST_CASE("An alias keeps its collation, which does not propagate to the enclosing expression") {
  Generator random;
  ExpressionOracle oracle = MakeTypedTable(random, 100);
  for (const std::string& condition : Split("x = 'A'; s = x; x || '' = 'A'; +x = 'A'; s = +x; x || "
                                            "('' COLLATE RTRIM) = 'A'; a IS y")) {
    INFO(condition);
    const ComparisonResult comparison = oracle.Check("t COLLATE NOCASE AS x, TRUE AS y", condition);
    CheckMatchesHost(comparison);
  }
}

TEST_CASE("Random filters and expressions agree with the host") {
  Generator random;
  ExpressionOracle oracle = MakeTypedTable(random, 60);
  const Strings forms = Split(
      "(# + #); (# - #); (# * #); (# / #); (# % #); (- #); (+#); (# || #); (# = #); (# < #); (# >= "
      "#); "
      "(# IS NOT #); (# AND #); (# OR #); (NOT #); (# IS TRUE); (# ISNULL); (# BETWEEN # AND #); "
      "(# NOT IN (#, #, #)); (# LIKE #); (# COLLATE NOCASE); (# COLLATE RTRIM); CAST(# AS TEXT); "
      "CAST(# AS INTEGER); CAST(# AS NUMERIC); CAST(# AS REAL); CASE # WHEN # THEN # ELSE # END; "
      "iif(#, #, #); coalesce(#, #); nullif(#, #); min(#, #); upper(#); substr(#, #); length(#); "
      "round(#, 1); typeof(#); trim(#); replace(#, #, #); hex(#); abs(#); coalesce(#, #, #); "
      "CASE WHEN # THEN # WHEN # THEN # END");
  const Strings leaves = Split("a; i; r; n; t; c; s; a; t; c; 1; 12; 2.5; 'a'; '12'; NULL");
  const auto expression = [&](int depth) { return random.Expand(forms, leaves, depth); };
  for (int i = 0; i < 300; ++i) {
    const std::string shared = expression(2);
    const std::string results = absl::StrCat(expression(3), ", ", shared, ", t");
    const std::string condition =
        absl::StrCat(shared, " NOTNULL AND ", expression(1), " AND ", expression(2), " IS NOT 0");
    INFO(results << " WHERE " << condition);
    const ComparisonResult comparison = oracle.Check(results, condition);
    CheckMatchesHost(comparison);
  }
}

TEST_CASE("Typical numbers and text are never deferred") {
  Generator random;
  const Strings letters = {"a", "Z", "@",      "[",      "`",         "{",
                           " ", "x", "\u00e9", "\u20ac", "\U0001f600"};
  ExpressionOracle oracle(
      {"i INTEGER", "r REAL", "d TEXT", "p TEXT", "t TEXT", "k", "m"}, Generate(500, [&] {
        Row row = {Value::Integer(random.Between(-1'000'000'000'000, 1'000'000'000'000)),
                   Value::Real(static_cast<double>(random.Between(1, 1'000'000)) / 7),
                   random.Text(absl::StrCat(random.Between(-99'999, 99'999))),
                   random.Text(random.Digits(1, 9999) + "." + random.Digits(0, 999)),
                   random.Text(random.Join(letters, 24)),
                   Value::Integer(random.Between(1, 12) * (random.Between(0, 1) * 2 - 1)),
                   Value::Integer(random.Between(-12, 12))};
        row[random.Between(0, 4)] = Value::Null();
        return row;
      }));
  CheckAll(
      oracle,
      "i / 600 * 600; i % 7; i / k; i + r; r / m; d + 1; p * 2; i = d; t < i; d = 5; p > r; CAST(d "
      "AS INT); "
      "CAST(p AS REAL); CAST(p AS NUMERIC); CAST(i AS TEXT); CAST(round(r) AS TEXT); t || i; "
      "abs(i); round(r); "
      "round(r, 2); floor(r); length(t); length(i); lower(t); upper(t); trim(t); trim(t, 'ax'); "
      "substr(t, k); substr(t, k, m); substr(i, 1, 3); instr(t, 'x'); instr(t, '\u20ac'); "
      "replace(t, 'a', '<long replacement text>'); replace(t, '\u00e9', ''); t LIKE '%az%'; t GLOB "
      "'*[a-z]?'; NOT t",
      0);
}

TEST_CASE("Decimals are parsed and rounded to the host's bits") {
  Generator random;
  constexpr size_t kRows = 5000;
  ExpressionOracle oracle(
      {"t TEXT", "r REAL", "k"}, Generate(kRows, [&] {
        std::string digits =
            absl::StrCat(random.Between(1, 999'999'999'999'999) >> random.Between(0, 40));
        digits.insert(random.Between(0, static_cast<int64_t>(digits.size())), ".");
        const std::string text = random.Pick<std::string>({"", "-"}) + digits;
        return Row{random.Text(text), Value::Real(std::strtod(text.c_str(), nullptr)),
                   Value::Integer(random.Between(0, 16))};
      }));
  CheckAll(oracle, "CAST(t AS REAL)", kRows / 20);
  CheckAll(oracle, "round(r); round(r, 1); round(r, 2); round(r, k); round(r / 1e9, k)");
}

TEST_CASE("Reals are formatted as the host formats them") {
  Generator random;
  constexpr size_t kRows = 5000;
  ExpressionOracle oracle(
      {"price", "decimal", "quotient"}, Generate(kRows, [&] {
        const auto digits = static_cast<double>(
            random.Between(-999'999'999'999'999, 999'999'999'999'999) >> random.Between(0, 48));
        return Row{Value::Real(static_cast<double>(random.Between(-999'999, 999'999)) / 100),
                   Value::Real(digits / std::pow(10, random.Between(0, 15))),
                   Value::Real(digits / 7)};
      }));
  CheckAll(oracle, "CAST(price AS TEXT); json_quote(price)", kRows / 100);
  CheckAll(oracle, "CAST(decimal AS TEXT); json_quote(decimal); CAST(quotient AS TEXT)");
}

TEST_CASE("The math functions have the host's bits") {
  Generator random;
  ExpressionOracle oracle(
      {"i", "r"}, Generate(1000, [&] {
        return Row{Value::Integer(random.Between(1, 100'000)),
                   Value::Real(static_cast<double>(random.Between(-30'000, 30'000)) / 7001)};
      }));
#ifdef __linux__
  constexpr size_t kMaxDeferredCount = 0;
#else
  constexpr size_t kMaxDeferredCount = SIZE_MAX;
#endif
  CheckAll(
      oracle,
      "ln(i); log10(i); log2(i); log(r); exp(r); sqrt(r); pow(i, r); mod(i, r); sin(r); cos(i); "
      "tan(r); asin(r); acos(r); atan(r); atan2(r, i); sinh(r); cosh(r); tanh(r); asinh(r); "
      "acosh(r); atanh(r); degrees(r); radians(i); trunc(r); sign(r)",
      kMaxDeferredCount);
}

TEST_CASE("LIKE and GLOB agree with the host") {
  Generator random;
  const Strings letters = {"a", "a", "A", "b", "\u00e9", "\u00c9", "-", "]", "%", "aaaaaaab"};
  const Strings wildcards = {"a", "b", "A", "\u00e9", "aaaaaaaab", "%", "%", "_",    "!",
                             "*", "*", "?", "[",      "[^",        "]", "-", "[a-b]"};
  ExpressionOracle oracle(
      {"t", "p"}, Generate(8000, [&] {
        const std::string text = random.Join(letters, 5);
        return Row{random.Text(random.Between(0, 9) == 0
                                   ? random.Mutate(text, {"\x80", "\xc3", std::string(1, 0)})
                                   : text),
                   random.Text(random.Join(wildcards, 4))};
      }));
  CheckAll(oracle,
           "t LIKE p; t LIKE '%' || p || '%'; t LIKE p ESCAPE '!'; t LIKE p ESCAPE '%'; t LIKE p "
           "ESCAPE '_'; "
           "t GLOB p; t GLOB '*' || p || '*'; t GLOB '*[' || p || ']'");
  oracle.database().Execute("PRAGMA case_sensitive_like = ON");
  CheckAll(oracle, "t LIKE p; t LIKE p ESCAPE '!'");
}

std::string GenerateTimestamp(Generator& random) {
  std::string text = random.Digits(1100, 9900) + "-" + random.Digits(1, 12);
  text += "-" + random.Digits(1, text.ends_with("02") ? 28 : 30);
  if (random.Between(0, 4) == 0) return text;
  text += random.Pick<std::string>({" ", "T"}) + random.Digits(0, 23) + ":" + random.Digits(0, 59);
  text += random.Pick<std::string>({"", ":00", ":59", ":07.5", ":59.999", ":59.998999"});
  return text + random.Pick<std::string>({"", "", "Z", "+00:00", "-08:00", " +05:30"});
}

TEST_CASE("Dates agree with the host") {
  Generator random;
  ExpressionOracle oracle(
      {"t", "u", "malformed"}, Generate(1000, [&] {
        const std::string malformed =
            random.Between(0, 3) > 0
                ? random.Mutate(GenerateTimestamp(random),
                                {"0", "3", "9", " ", ":", "-", "Z", ".", "\xb0"})
                : random.Pick(
                      Split("2023-02-31; 2024-01-31 24:00:00; 2024-12-31 23:59:59.9996; "
                            "0300-03-01; 9999-12-31; 12:30; 1700000000.9996; 253402300800"));
        return Row{random.Text(GenerateTimestamp(random)),
                   Value::Integer(random.Between(-9'000'000'000, 99'000'000'000)),
                   random.Text(malformed)};
      }));
  const std::string calls =
      "date(#); time(#); datetime(#); unixepoch(#); strftime('%Y-%m', #); strftime('<%j %w "
      "%W%%%s>%d%H%M%S', #); "
      "datetime(#, '+90 minutes', '-1 second'); datetime(#, '-05:30'); datetime(#, 'Start Of Day', "
      "'3 hours'); "
      "datetime(#, 'start of month', '+1 month', '-1 day'); datetime(#, 'start of year'); "
      "datetime(#, '-13 months'); datetime(#, '+1 years'); datetime(#, 'weekday 1', '-7 days')";
  for (const char* time :
       {"t", "u, 'unixepoch'", "abs(u) + 0.75, 'unixepoch'", "u || '', 'unixepoch'"}) {
    CheckAll(oracle, absl::StrReplaceAll(calls, {{"#", time}}), 0);
  }
  CheckAll(oracle, absl::StrReplaceAll(calls, {{"#", "malformed"}}));
  CheckAll(
      oracle,
      "datetime(malformed, 'unixepoch'); datetime(u / 1000.0, 'unixepoch'); date(t, '+4000 years', "
      "'-4000 years'); date(t, '-99999 months')");
}

TEST_CASE("Milliseconds and every strftime field agree with the host") {
  Generator random;
  ExpressionOracle oracle(
      {"whole", "fractional", "u"}, Generate(1500, [&] {
        const std::string minute =
            absl::StrCat(random.Digits(1990, 2030), "-", random.Pick(Split("01-0; 12-2; 06-1")),
                         random.Between(1, 9), " ", random.Digits(0, 23), ":", random.Digits(0, 59),
                         ":", random.Digits(0, 59));
        const std::string fraction = random.Digits(0, 999'999, absl::kZeroPad6);
        return Row{
            random.Text(minute),
            random.Text(absl::StrCat(minute, ".", fraction.substr(0, random.Between(1, 6)),
                                     random.Pick<std::string>({"", "", "-03:30"}))),
            Value::Real(static_cast<double>(random.Between(0, 2'000'000'000'000'000)) / 1e6)};
      }));
  CheckAll(oracle, "julianday(whole); julianday(whole, '+1 month'); strftime('%f', whole)", 0);
  CheckAll(oracle, "julianday(fractional)", 50);
  for (const char field : "eFGgIklpPRTuUV"sv) {
    const std::string call = absl::StrCat("strftime('%", std::string(1, field), "', whole)");
    const bool is_supported = oracle.database().Query("SELECT " + call + " FROM t")[0] != "NULL";
    CheckAll(oracle, call, is_supported ? 0 : SIZE_MAX);
  }
  for (const char* time : {"fractional", "u, 'unixepoch'", "u / 86400 + 2440587.5"}) {
    CheckAll(oracle,
             absl::StrReplaceAll(
                 "julianday(#); julianday(#, '+1 month'); julianday(#, 'weekday 2', '+1 hour'); "
                 "julianday(#, 'start of day'); strftime('%H:%M:%f', #); "
                 "strftime('%f', #, '-1 year'); datetime(#); datetime(#, 'start of month')",
                 {{"#", time}}));
  }
}

#ifndef _WIN32
TEST_CASE("Local time agrees with the host across transitions") {
  constexpr int64_t kSecondsPerYear = 31'556'952;
  constexpr int64_t kStartOf2024 = 1'704'067'200;
  constexpr size_t kRows = 3000;
  const char* const variable = std::getenv("TZ");
  const absl::Cleanup restore_zone = [is_set = variable != nullptr,
                                      zone = std::string(variable != nullptr ? variable : "")] {
    is_set ? setenv("TZ", zone.c_str(), 1) : unsetenv("TZ");
    tzset();
  };
  for (const char* zone : {"EST5EDT,J69,J80", "<+1030>-10:30<+11>-11,J75/0,J70/0", "MMT0:44:30"}) {
    CAPTURE(zone);
    setenv("TZ", zone, 1);
    tzset();
    Generator random;
    // `recent` spans 40 days, with both of the zone's transitions.
    ExpressionOracle oracle(
        {"recent", "any", "t"}, Generate(kRows, [&] {
          return Row{
              Value::Integer(kStartOf2024 + random.Between(55 * 96, 95 * 96) * 900 -
                             random.Between(0, 1)),
              Value::Integer(random.Between(-3 * kSecondsPerYear, 70 * kSecondsPerYear)),
              random.Text(absl::StrCat(
                  "2024-03-", random.Digits(8, 24), " ", random.Digits(0, 23), ":30",
                  random.Pick<std::string>({"", ":59.5", ":00.123", "Z", "+00:00", "-02:00"})))};
        }));
    const std::string calls =
        "datetime(#, 'localtime'); datetime(#, 'utc'); julianday(#, 'localtime'); "
        "strftime('%s', #, 'localtime', 'start of day', 'UTC'); datetime(#, 'utc', 'localtime')";
    // About 350 calls sample the offsets, and the others are for rows near a transition.
    CheckAll(oracle, absl::StrReplaceAll(calls, {{"#", "recent, 'unixepoch'"}}), kRows / 4);
    CheckAll(oracle, absl::StrReplaceAll(calls, {{"#", "any, 'unixepoch'"}}));
    CheckAll(oracle,
             absl::StrReplaceAll(calls, {{"#", "t"}}) + "; time(t, 'localtime', 'localtime')");
  }
}
#endif

TEST_CASE("JSON paths agree with the host") {
  Generator random;
  const Strings forms =
      Split(R"({"a":#}; {"a":#,"b":#}; { "b" : # , "a" : #, "a": # }; {"\u0061":#}; [#, #])");
  const Strings scalars =
      Split(R"(1; -20; 0; 2.5; true; false; null; ""; "some longer text"; "é")");
  const Strings edge_case_scalars = Split(
      R"("a\"\n\u00e9 \\\/"; "\ud83d\ude00\u20ac"; "\ud83d"; "\u0000a"; -0; 1e3; 1E-2; 12345678901234567890; {}; []; 7)");
  const Strings noise = {"\"", "\\", ",",  "}",  "]", "0", "-",
                         ".",  " ",  "\t", "\f", "'", "x", std::string(1, 0)};
  ExpressionOracle oracle(
      {"plain", "nested", "malformed"}, Generate(2000, [&] {
        const std::string nested =
            random.Expand(forms, random.Between(0, 3) > 0 ? scalars : edge_case_scalars, 2);
        return Row{
            random.Text(absl::StrCat(R"({"z":[)", nested, R"(], "a":{"b":)", random.Pick(scalars),
                                     "}, \"c\":\n", random.Pick(scalars), "}")),
            random.Text(nested), random.Text(random.Mutate(nested, noise))};
      }));
  CheckAll(oracle,
           "json_extract(plain, '$.a.b'); json_extract(plain, '$.z.a'); plain ->> 'c'; plain ->> "
           "'$.none'",
           0);
  CheckAll(
      oracle,
      "json_extract(nested, '$.a'); json_extract(nested, '$.a.b'); nested ->> '$.b.a'; "
      "json_extract(malformed, '$.a.a'); json_extract(malformed, '$.none'); malformed ->> 'b'");
  CheckAll(
      oracle,
      R"(json_extract(plain, '$."a"."b"'); json_extract(plain, '$.z'); plain -> 'c'; plain -> '$'; )"
      "json_type(plain, '$.z[0]'); json_type(plain, '$.z[#-1]'); json_type(plain, '$.c'); "
      "json_array_length(plain, '$.z'); json_valid(plain); json_quote(plain)",
      0);
  for (const char* document : {"nested", "malformed"}) {
    CheckAll(oracle,
             absl::StrReplaceAll(
                 "D ->> 0; D -> 1; D ->> -1; D -> 'a'; json_extract(D, '$[#-1][#-2]'); "
                 "json_extract(D, '$[#-3]'); json_extract(D, '$[#-0]'); json_extract(D, '$[#]'); "
                 "json_extract(D, '$.b[1]'); json_extract(D, '$[0].a'); json_extract(D, '$'); "
                 "json_type(D); json_type(D, '$[1][0]'); json_array_length(D); json_valid(D); "
                 "json_array_length(D, '$.a'); json_quote(D); json_extract(D, '$.a', '$.b')",
                 {{"D", document}}));
  }
}

TEST_CASE("The connection's limits raise SQLite's errors") {
  std::vector<Row> rows;
  const std::string text(100, 'a');
  for (const size_t size : {10, 49, 50, 51, 90}) rows.push_back({Value::Text({text.data(), size})});
  ExpressionOracle oracle({"a"}, rows);
  sqlite3_limit(oracle.database().get(), SQLITE_LIMIT_LENGTH, 100);
  sqlite3_limit(oracle.database().get(), SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 50);
  CheckAll(
      oracle,
      "a || a; upper(a || a); replace(a, 'a', 'bb'); replace(a, 'x', 'y'); trim(a, a); a LIKE a; "
      "substr(a, -120); concat(a, a); concat_ws(a, 1, 2, 3); json_quote(a || '123456789')");
}

TEST_CASE("The compiler reports an unsupported expression") {
  ExpressionOracle oracle({"a"}, {{Value::Null()}});
  for (const std::string& expression : Split("zeroblob(a); max(a); a IN (SELECT 1); (a, a) = (1, "
                                             "2); a IN ('b' COLLATE NOCASE); sum(a) OVER ()")) {
    INFO(expression);
    CHECK(
        oracle.Check(expression).fallback_message.starts_with("The direct scan cannot evaluate "));
  }
}

}  // namespace
}  // namespace hashagg::test
