#include "tests/fuzz/values.h"

#include <absl/strings/str_cat.h>

namespace hashagg::fuzz {
namespace {

// clang-format off
constexpr const char* kIntegers[] = {
    "1", "0", "2", "3", "-1", "1", "2", "0", "4", "5", "7", "10", "-2", "100"};

// The edges of each stored width, and of what a double holds exactly.
constexpr const char* kWideIntegers[] = {
    "127", "128", "-129", "32767", "32768", "8388608", "-8388609", "2147483647", "2147483648",
    "4294967297", "140737488355327", "-140737488355329", "4503599627370497", "9007199254740992",
    "9007199254740993", "-9007199254740993"};

// Sums of these overflow, and a query that fails is not hashed, so they are rare.
constexpr const char* kExtremes[] = {
    "9223372036854775807", "-9223372036854775808", "9223372036854775806", "4611686018427387904",
    "9223372036854775808.0", "-9223372036854775808.0", "9e999", "-9e999", "1.7e308", "5e-324",
    "'9223372036854775808'", "'1e999'"};

constexpr const char* kReals[] = {
    "0.5", "1.0", "0.0", "-0.0", "2.0", "0.1", "0.2", "0.3", "-1.5", "2.5", "2.675", "1e16", "-1e16",
    "1e100", "-1e100", "1e-7", "0.30000000000000004", "9007199254740992.0", "123456789.125", "1e15"};

constexpr const char* kTexts[] = {
    "'a'", "'A'", "'b'", "''", "'a '", "'A  '", "' '", "'ab'", "'aB'", "'abc'", "'bc'", "'c'", "'_'",
    "'Z'", "'a%'", "'it''s'", "'é'", "'É'", "'日本'", "'😀'", "char(65370)", "'a,b'", "'\"'",
    "'seven77'", "'eight888'", "'fifteen letters'", "'sixteen letters.'", "'SIXTEEN letters.'",
    "'a key that is longer than 24 bytes'", "'a key that is longer than 24 byteS'"};

constexpr const char* kEdgeCaseStrings[] = {
    "'1'", "'0'", "'1.0'", "' 4 '", "'+5'", "'007'", "'1e2'", "'12abc'", "'-'", "'.5'", "'0x10'",
    "'-0'", "x''", "x'00'", "x'61'", "x'31'", "x'6100'", "x'ff80'", "char(97, 0, 120)",
    "char(65, 0, 122)", "char(97, 0)", "char(49, 0, 50)", "CAST(x'c328' AS TEXT)", "char(97, 9)"};

constexpr const char* kDates[] = {
    "'2024-02-29'", "'2023-12-31 23:59:59'", "'2024-01-01T00:00:00'", "'2024-01-01 12:30'",
    "'2021-01-03 04:05:06.789'", "'2023-02-31'", "'2000-02-29 23:59:59.9996'", "'1969-12-31'",
    "'2024-03-10 01:30:00+05:30'", "'2024-03-10T01:30:00Z'", "'1900-03-01'", "'0000-01-01'",
    "'9999-12-31 23:59:59'", "'2024-13-01'", "'2024-01-01 24:00:00'", "'12:34:56'", "'2024-1-1'",
    "1700000000", "1709251199", "0", "-1", "1700000000.5", "'1700000000'", "253402300800",
    "2460000.5"};

constexpr const char* kDocuments[] = {
    R"('{"a":1}')", R"('{"a":1.0,"b":"x"}')", R"('{"a":"A","b":null}')", R"('{"b":2,"a":true}')",
    R"('{"a":{"b":2}}')", R"('{"a":{"b":"y","c":[1]}}')", R"('{ "a" : [1, 2] , "b" : -0 }')",
    R"('{"a":"q\"\n\u00e9"}')", R"('{"a":1,"a":2}')", R"('{"\u0061":3}')", R"('{"ab":4,"A":5}')",
    R"('{"a":1e2,"b":9223372036854775808}')", R"('{"a":false,"b":0.1}')", "'{}'", "'[1,2]'", "'3'",
    "'null'", R"('"a"')"};
// clang-format on

std::string GenerateUniformValue(RandomSource& random, Kind kind, size_t cardinality) {
  const size_t n = random.DrawBelow(cardinality);
  switch (kind) {
    case Kind::kReal:
      return absl::StrCat(n, ".", n * 7919 % 1000);
    case Kind::kText:
      return absl::StrCat("'", random.DrawFrom({"k", "K", "a rather long common prefix "}), n, "'");
    case Kind::kDate:
      return absl::StrCat(n % 2 ? "datetime" : "", "(", 1600000000 + n * 400009,
                          n % 2 ? ", 'unixepoch')" : ")");
    case Kind::kJson:
      return absl::StrCat(R"('{"a":)", n, R"(,"b":"k)", n % 7, R"("}')");
    default:
      return absl::StrCat(n);
  }
}

}  // namespace

std::string GenerateLiteral(RandomSource& random, Kind kind) {
  switch (kind) {
    case Kind::kInteger:
      return random.DrawBool(10) ? random.DrawFrom(kWideIntegers) : random.DrawFrom(kIntegers);
    case Kind::kReal:
      return random.DrawFrom(kReals);
    case Kind::kText:
      return random.DrawBool(12) ? random.DrawFrom(kEdgeCaseStrings) : random.DrawFrom(kTexts);
    case Kind::kDate:
      return random.DrawFrom(kDates);
    case Kind::kJson:
      return random.DrawFrom(kDocuments);
    case Kind::kAny:
      break;
  }
  if (random.DrawBool(4)) return random.DrawFrom(kExtremes);
  if (random.DrawBool(5)) return "NULL";
  if (random.DrawBool(20)) return random.DrawFrom(kEdgeCaseStrings);
  return GenerateLiteral(random, static_cast<Kind>(random.DrawBelow(3)));
}

std::string GenerateCell(RandomSource& random, Kind kind, size_t cardinality) {
  if (random.DrawBool(10)) return "NULL";
  if (cardinality > 0 && random.DrawBool(90))
    return GenerateUniformValue(random, kind, cardinality);
  if (kind != Kind::kJson && random.DrawBool(5)) return GenerateLiteral(random, Kind::kAny);
  if (kind == Kind::kText && random.DrawBool(4)) {
    // Lengths near where a row spills to overflow pages.
    const char* length = random.DrawFrom({"60", "100", "440", "470", "1000", "4050", "9000"});
    return absl::StrCat("printf('%.", length, "c', 'x') || ", random.DrawBelow(3));
  }
  return GenerateLiteral(random, kind);
}

}  // namespace hashagg::fuzz
