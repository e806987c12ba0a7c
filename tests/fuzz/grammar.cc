#include "tests/fuzz/grammar.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "tests/fuzz/application.h"
#include "tests/suites/oracle.h"
#include "tests/support/database.h"

namespace hashagg::fuzz {
namespace {

using List = std::initializer_list<const char*>;

// clang-format off
const List kIntegers = {
    "(#i + #i)", "(#i - #i)", "(#i * #s)", "(#i * #i)", "(#i / #s)", "(#n / #i)", "(#i % #s)",
    "(#n % #n)", "(#i / 2 * 2)", "(- #n)", "(#i & #i)", "(#i | #s)", "(#i << #s)", "(#i >> #i)",
    "(~ #i)", "#i + #s * #i", "#b", "abs(#n)", "sign(#a)", "length(#t)", "length(#a)",
    "octet_length(#a)", "instr(#t, #t)", "instr(#a, #v)", "unicode(#t)", "CAST(#a AS INTEGER)",
    "CAST(#r AS INT)", "CASE WHEN #b THEN 1 ELSE 0 END", "coalesce(#i, 0)", "unixepoch(#d)",
    "CAST(strftime(#f, #d) AS INTEGER)", "json_array_length(#j)", "json_valid(#t)",
    "json_array_length(#j, #k)", "json_valid(#j)", "unixepoch(#d, 'localtime', #m, 'utc')"};

const List kReals = {
    "(#r + #n)", "(#n - #r)", "(#r * #n)", "(#n / #r)", "(#a + #a)", "(#a * 1.0)", "(#i / 3.0)",
    "abs(#a)", "round(#r)", "round(#a)", "round(#r, #s)", "floor(#n)", "floor(#a)", "ceil(#n)",
    "ceiling(#r)", "trunc(#n)", "sqrt(#n)", "pow(#n, #s)", "mod(#n, #n)", "ln(#n)",
    "CAST(#a AS REAL)", "CAST(#a AS NUMERIC)", "julianday(#d)", "julianday(#d, #m)",
    "julianday(#d, 'unixepoch', #m)", "log10(#a)", "log2(#n)", "log(#n)", "log(#s, #n)", "exp(#n)",
    "sin(#a)", "cos(#n)", "tan(#n)", "asin(#n)", "acos(#n)", "atan(#n)", "atan2(#a, #n)", "sinh(#n)",
    "cosh(#n)", "tanh(#n)", "asinh(#n)", "acosh(#n)", "atanh(#n)", "degrees(#n)", "radians(#n)"};

const List kTexts = {
    "(#t || #t)", "(#a || #a)", "#t || '-' || #i", "lower(#t)", "upper(#t)", "lower(#a)",
    "upper(#a)", "trim(#t)", "trim(#a)", "ltrim(#t)", "rtrim(#t)", "trim(#t, #t)",
    "ltrim(#t, 'aé')", "rtrim(#a, #v)", "substr(#t, #s)", "substr(#t, #s, #s)",
    "substr(#a, #i, #i)", "substring(#d, 1, 7)", "replace(#t, 'a', #t)", "replace(#a, #t, #v)",
    "typeof(#a)", "hex(#a)", "quote(#a)", "printf('%d:%s', #i, #t)", "concat(#a, #a)",
    "concat_ws('-', #a, #t)", "CAST(#a AS TEXT)", "CAST(#r AS TEXT)", "#t COLLATE #l",
    "#c COLLATE #l", "strftime(#f, #d)", "strftime(#f, #d, #m)", "strftime(#f, #d, 'unixepoch')",
    "strftime(#f, #d, 'unixepoch', #m)", "time(#d)", "json_type(#j, #k)",
    "CASE WHEN #b THEN #t WHEN #b THEN #t END", "json_type(#j)", "concat_ws(#a, #a, #a)",
    "strftime(#f, #d, 'localtime')", "json_quote(#t)", "json_quote(json_extract(#j, #k))",
    "CASE WHEN json_valid(#t) THEN json_type(#t) END"};

const List kDates = {
    "date(#d)", "datetime(#d)", "date(#d, #m)", "datetime(#d, #m)", "datetime(#d, #m, #m)",
    "date(#d, 'unixepoch')", "datetime(#d, 'unixepoch')", "datetime(#i, 'unixepoch', #m)",
    "date(#a)", "datetime(#d, 'localtime')", "datetime(#d, 'unixepoch', 'localtime', #m)",
    "datetime(#d, 'utc')"};

const List kDocuments = {
    "json(#j)", "(#j -> #k)", "json_array(#n, #n)", "json_object('a', #n)", "coalesce(#j, '{}')",
    "json_array(#j, #j)", "json_object('a', json_extract(#j, #k))", "iif(#b, #j, #j)",
    "CASE WHEN #b THEN #j ELSE #j END", "app_same(#j)", "CAST(#j AS TEXT)"};

const List kUntyped = {
    "#i", "#r", "#t", "#d", "(+ #c)", "(#c)", "CAST(#a AS #y)", "coalesce(#a, #a)",
    "coalesce(#c, #c, #v)", "ifnull(#a, #v)", "nullif(#a, #a)", "nullif(#c, #v)", "iif(#b, #a, #a)",
    "min(#a, #a)", "max(#a, #a, #v)", "CASE WHEN #b THEN #a ELSE #a END", "CASE WHEN #a THEN #v END",
    "CASE #c WHEN #v THEN #a WHEN #c THEN #v ELSE #a END", "json_extract(#j, #k)",
    "json_extract(#j, '$.a')", "(#j ->> #k)", "(#j ->> 'a')", "(#j ->> #s)", "likely(#a)",
    "app_same(#a)"};

const List kConditions = {
    "#c #o #v", "#i #o #i", "#c #o #c", "#v #o #c", "(#a #o #a)", "(#t #o #t)", "(#n #o #n)",
    "#c #o #s", "#d #o #d", "#c IS NULL", "#c IS NOT NULL", "(#a NOTNULL)", "(#a ISNULL)",
    "(#a IS DISTINCT FROM #a)", "(#a IS TRUE)", "(#a IS NOT FALSE)", "(#b AND #b)", "(#b OR #b)",
    "(#b OR #b AND #b)", "(NOT #b)", "(NOT #a)", "#c IN (#v, #v, #s)", "#c NOT IN (#v, #v)",
    "(#a IN (#v))", "(#a IN (#c, #a, NULL))", "(#t IN ('a', 'B', 'a '))", "(#c NOT IN ())",
    "#c BETWEEN #s AND #v", "(#a BETWEEN #a AND #a)", "(#n NOT BETWEEN #s AND #s)", "(#t LIKE #p)",
    "#c LIKE #p", "(#a NOT LIKE #p)", "(#t LIKE #p ESCAPE '!')", "(#t LIKE #t)", "(#t GLOB #g)",
    "#c NOT GLOB #g", "like(#p, #t)", "glob(#g, #a)", "#c COLLATE #l #o #t",
    "((#c, #c) > (#v, #v))", "((#c, #c) IN (VALUES (#s, #v), (#s, #v)))",
    "(#c BETWEEN #t COLLATE #l AND #t)", "(#t NOT BETWEEN #t AND #t COLLATE #l)",
    "((#c BETWEEN 'a' COLLATE #l AND 'z') || #t #o '1a')", "(#c IN (#t COLLATE #l, #v))"};

const List kSubqueries = {
    "(SELECT label FROM lookup WHERE code = #c)", "(SELECT weight FROM lookup WHERE label = #c)",
    "(SELECT sum(weight / 3) FROM lookup WHERE label = #c)", "(SELECT count(*) FROM lookup WHERE #c = code AND weight > #s)",
    "(SELECT total(weight) + count(DISTINCT code) FROM lookup WHERE label = #a GROUP BY label)", "(SELECT max(label) FROM lookup WHERE weight = #c)",
    "EXISTS (SELECT 1 FROM lookup WHERE label = #c LIMIT 1)", "(NOT EXISTS (SELECT * FROM lookup WHERE code = #a AND weight #o #v))",
    "(#c IN (SELECT code FROM lookup WHERE label = #c))", "(#a NOT IN (SELECT label FROM lookup WHERE weight #o #v))",
 "(#a IN (SELECT code FROM lookup))",
    "(#c NOT IN (SELECT label FROM lookup GROUP BY label HAVING count(*) > 1))",
    "EXISTS (SELECT 1 FROM lookup WHERE weight > #c)", "(SELECT avg(weight) FROM lookup)",
    "(SELECT count(*) FROM lookup WHERE code < #c)", "(SELECT code FROM lookup WHERE weight > #s)",
    "(#c IN (SELECT label FROM lookup WHERE code #o #v))", "EXISTS (SELECT 1 FROM lookup WHERE code = #v)"};

const List kCommonAggregates = {
    "count(*)", "count(#a)", "sum(#i)", "sum(#r)", "sum(#a)", "avg(#n)", "avg(#a)", "total(#a)",
    "total(#r)", "min(#a)", "max(#a)", "min(#t)", "max(#n)", "count(DISTINCT #a)",
    "group_concat(#a)"};

const List kOtherAggregates = {
    "count()", "COUNT(1)", "sum(#b)", "sum(DISTINCT #a)", "avg(DISTINCT #n)", "total(DISTINCT #r)",
    "max(DISTINCT #a)", "count(DISTINCT #t)", "max(#c COLLATE #l)", "group_concat(#t, #v)",
    "group_concat(#a, #c)", "group_concat(DISTINCT #a)", "string_agg(#t, ';')",
    "json_group_array(#n)", "json_group_array(#j)", "json_group_array(DISTINCT #i)",
    "json_group_array(quote(#a))", "json_group_object(typeof(#a), #n)",
    "json_group_object(#a, #t)", "json_group_object(#t, #j)",
    "group_concat(#a ORDER BY #a)", "group_concat(#t, '-' ORDER BY #c DESC, #a NULLS LAST)",
    "group_concat(DISTINCT #c ORDER BY #c)", "sum(#r ORDER BY #c)", "min(#a ORDER BY #c)",
    "json_group_array(#n ORDER BY #c COLLATE #l)", "app_list(#a)", "app_list(#a, #c)",
    "app_list(DISTINCT #a)", "median(#a + 0)", "median(DISTINCT #i + 0)", "percentile(#n + 0, 25)",
    "percentile_cont(#r + 0, 0.9)", "percentile_disc(#n + 0, 0.5)", "stddev(#n)", "stddev_samp(#r)",
    "stddev_pop(DISTINCT #n)", "variance(#a)", "var_samp(#n)", "var_pop(#r)", "covar_samp(#n, #n)",
    "covar_pop(#r, #i)", "corr(#n, #n)", "mode(#a)", "mode(#t)"};

const List kWindows = {
    "row_number() OVER ()", "rank() OVER (ORDER BY #c DESC)", "total(#c) OVER ()",
    "row_number() OVER (PARTITION BY #c ORDER BY #c)", "lag(#c) OVER (ORDER BY #c)",
    "total(#c) OVER (ORDER BY #c ROWS 1 PRECEDING)", "count(*) FILTER (WHERE #b) OVER ()",
    "max(#c) OVER (PARTITION BY #c)", "group_concat(#c) OVER (ORDER BY #c DESC, #c)"};
// clang-format on

// Any expression will do in a placeholder, other than in those that take a keyword.
std::string FillWithProbeColumns(const char* form) {
  return absl::StrReplaceAll(form,
                             {{"#o", "="}, {"#y", "TEXT"}, {"#l", "NOCASE"}, {"#", "probe."}});
}

}  // namespace

Grammar Grammar::CreateForHost() {
  test::Database db;
  AddApplicationFunctions(db.get());
  db.Execute("CREATE TABLE probe(i, r, t, d, j, a, n, b, c, v, s, p, g, f, m, k)");
  db.Execute("CREATE TABLE lookup(code, label, weight)");
  const auto accepts = [&](const std::string& sql) {
    return test::RunStatement(db.get(), sql).error.empty();
  };

  Grammar grammar;
  const auto accepted = [&](const List& forms) {
    Forms kept;
    for (const char* form : forms) {
      const bool known =
          accepts(absl::StrCat("SELECT ", FillWithProbeColumns(form), " FROM probe"));
      (known ? kept : grammar.missing).emplace_back(form);
    }
    return kept;
  };
  grammar.scalars = {accepted(kIntegers), accepted(kReals),     accepted(kTexts),
                     accepted(kDates),    accepted(kDocuments), accepted(kUntyped)};
  grammar.conditions = accepted(kConditions);
  grammar.subqueries = accepted(kSubqueries);
  grammar.common_aggregates = accepted(kCommonAggregates);
  grammar.other_aggregates = accepted(kOtherAggregates);
  grammar.windows = accepted(kWindows);
  grammar.has_right_join = accepts("SELECT 1 FROM probe RIGHT JOIN lookup ON 1");
  return grammar;
}

}  // namespace hashagg::fuzz
