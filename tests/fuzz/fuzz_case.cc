#include "tests/fuzz/fuzz_case.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "tests/fuzz/grouping_sets.h"
#include "tests/fuzz/queries.h"
#include "tests/suites/oracle.h"

namespace hashagg::fuzz {
namespace {

// The maximum argument count of hashagg_query.
constexpr size_t kMaxArguments = 32;

// Turns marked literals into parameters, and moves them to `arguments`.
std::string NumberParameters(RandomSource& random, const std::string& marked,
                             std::vector<std::string>& arguments) {
  const std::string sigil = random.DrawFrom({"?", ":p", "@p", "$p"});
  const bool anonymous = random.DrawBool(50) && sigil == "?";
  const std::vector<std::string> pieces = absl::StrSplit(marked, kParameterMark);
  std::string sql;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i % 2 == 0 || arguments.size() == kMaxArguments) {
      sql += pieces[i];
      continue;
    }
    const size_t index =
        anonymous ? arguments.size() : std::ranges::find(arguments, pieces[i]) - arguments.begin();
    if (index == arguments.size()) arguments.push_back(pieces[i]);
    sql += anonymous ? sigil : absl::StrCat(sigil, index + 1);
  }
  return sql;
}

std::string GenerateCreateStatement(RandomSource& random, const std::string& sql) {
  return absl::StrCat("CREATE VIRTUAL TABLE temp.result USING hashagg(",
                      random.DrawBool(50) ? test::Quote(sql) : sql, ")");
}

std::string FormatResultTable(const FuzzCase& fuzz_case) {
  if (fuzz_case.arguments.empty()) return "result";
  return absl::StrCat("result(", absl::StrJoin(fuzz_case.arguments, ", "), ")");
}

FuzzCase GeneratePlainCase(RandomSource& random, const SqlFragment& query) {
  FuzzCase fuzz_case;
  fuzz_case.native = NumberParameters(random, query.sql, fuzz_case.arguments);
  if (!random.DrawBool(20)) {
    fuzz_case.create = GenerateCreateStatement(random, fuzz_case.native);
    fuzz_case.hashed = "SELECT * FROM " + FormatResultTable(fuzz_case);
    return fuzz_case;
  }
  fuzz_case.same_names = false;
  fuzz_case.hashed = "SELECT c1";
  for (size_t i = 2; i <= query.columns.size(); ++i) absl::StrAppend(&fuzz_case.hashed, ", c", i);
  absl::StrAppend(&fuzz_case.hashed, " FROM hashagg_query(", test::Quote(fuzz_case.native));
  for (const std::string& argument : fuzz_case.arguments)
    absl::StrAppend(&fuzz_case.hashed, ", ", argument);
  fuzz_case.hashed += ")";
  return fuzz_case;
}

FuzzCase GenerateScheduleCase(RandomSource& random, const Grammar& grammar, const Schema& schema) {
  const bool is_union = random.DrawBool(60);
  // A subquery in a result column could run after a write that follows the first row.
  ExpressionGenerator expressions(random, grammar, {.subqueries = !is_union});
  QueryGenerator generator(random, expressions, grammar, schema);
  std::vector<std::string> arms;
  const SqlFragment query = random.DrawBranch([&]() -> SqlFragment {
    if (!is_union) return generator.GenerateQuery();
    const Scope columns(2 + random.DrawBelow(2));
    arms = generator.GenerateUnionArms(columns.size());
    return {generator.FormatWithClause() + absl::StrJoin(arms, " UNION ALL "), columns};
  });
  FuzzCase fuzz_case = GeneratePlainCase(random, query);
  for (const std::string& arm : arms)
    fuzz_case.union_arms.push_back(generator.FormatWithClause() + arm);
  fuzz_case.schedule = random.DrawBranch([&] {
    return GenerateSchedule(random, grammar, schema,
                            {fuzz_case.native, fuzz_case.hashed, query.columns.size()});
  });
  return fuzz_case;
}

// Queries over the table `@`. An index would give the unordered ones another order.
constexpr const char* kOrderedOuterForms[] = {
    "SELECT * FROM @ WHERE #c #o #v", "SELECT * FROM @ WHERE #c = #s",
    "SELECT * FROM @ WHERE #c = #v AND #c #o #v", "SELECT * FROM @ WHERE #c BETWEEN #s AND #v",
    "SELECT * FROM @ WHERE #c = #v COLLATE #l", "SELECT * FROM @ WHERE #c IS NULL",
    "SELECT * FROM @ WHERE #c LIKE #p",
    // Without the plus, SQLite 3.53 takes a CTE's order for this one whatever its collation.
    "SELECT * FROM @ WHERE #c > #v ORDER BY +#c DESC LIMIT 3", "SELECT * FROM @ LIMIT 2 OFFSET 1",
    "SELECT count(*), max(#c) FROM @"};
constexpr const char* kUnorderedOuterForms[] = {
    "SELECT * FROM @ WHERE #c IN (#v, #s, #v)",
    "SELECT * FROM @ WHERE #c = #v OR #c = #s",
    "SELECT * FROM lookup JOIN @ ON #c = code",
    "SELECT * FROM lookup CROSS JOIN @ ON label = #c",
    "SELECT * FROM lookup LEFT JOIN @ ON #c = code",
    "SELECT * FROM lookup LEFT JOIN @ ON #c IS label",
    "SELECT * FROM @ LEFT JOIN lookup ON weight = #c",
    "SELECT code, (SELECT count(*) FROM @ WHERE #c = code) FROM lookup"};

FuzzCase GenerateOuterCase(RandomSource& random, const Grammar& grammar,
                           QueryGenerator& generator) {
  const SqlFragment query = generator.GenerateNamedGrouping(0);
  FuzzCase fuzz_case{.same_names = false};
  fuzz_case.inner =
      NumberParameters(random, generator.FormatWithClause() + query.sql, fuzz_case.arguments);
  fuzz_case.create = GenerateCreateStatement(random, fuzz_case.inner);

  // A virtual table cannot declare a column without affinity, so those compare differently.
  Scope columns = query.columns;
  std::erase_if(columns, [](const Term& column) { return !column.has_affinity; });
  std::string outer = "SELECT * FROM @ LIMIT 5";
  if (!columns.empty()) {
    fuzz_case.same_order = !random.DrawBool(45);
    const char* form = fuzz_case.same_order ? random.DrawFrom(kOrderedOuterForms)
                                            : random.DrawFrom(kUnorderedOuterForms);
    outer = ExpressionGenerator(random, grammar, {}).FillForm(form, columns);
  }
  fuzz_case.hashed = absl::StrReplaceAll(outer, {{"@", FormatResultTable(fuzz_case)}});
  fuzz_case.native =
      FormatMaterializedCte(fuzz_case.inner) + absl::StrReplaceAll(outer, {{"@", "groups"}});
  return fuzz_case;
}

std::string GenerateSettings(RandomSource& random, const FuzzCaseOptions& options) {
  const int direct_scan = random.DrawBool(25) ? 0 : 1;
  std::string sql = absl::StrCat("SELECT hashagg_config('direct_scan', ", direct_scan,
                                 "), hashagg_config('threads', ", 1 + random.DrawBelow(8), ")");
  if (options.memory_limit == 0) return sql;
  return absl::StrCat(sql, ", hashagg_config('memory_limit', ", options.memory_limit, ")");
}

}  // namespace

FuzzCase GenerateFuzzCase(RandomSource& random, const Grammar& grammar, const Schema& schema,
                          const FuzzCaseOptions& options) {
  const bool sets = random.DrawBool(5) && options.grouping_sets && !schema.has_generated_real;
  const bool outer = random.DrawBool(10);
  const bool parameters = random.DrawBool(12) && !sets;
  const std::string settings = GenerateSettings(random, options);
  const size_t morsel_leaf_count = random.DrawBelow(3);
  ExpressionGenerator expressions(random, grammar, {.parameters = parameters, .subqueries = true});
  QueryGenerator generator(random, expressions, grammar, schema);

  FuzzCase fuzz_case;
  if (random.DrawBool(options.schedule_percent)) {
    fuzz_case = GenerateScheduleCase(random, grammar, schema);
  } else if (sets) {
    const SetsQuery query = GenerateSetsQuery(random, expressions, generator);
    fuzz_case = {.create = GenerateCreateStatement(random, query.sql),
                 .hashed = "SELECT * FROM result",
                 .native = query.union_all};
  } else {
    fuzz_case = outer ? GenerateOuterCase(random, grammar, generator)
                      : GeneratePlainCase(random, generator.GenerateQuery());
  }
  fuzz_case.settings = settings;
  fuzz_case.morsel_leaf_count = morsel_leaf_count;
  return fuzz_case;
}

std::string FormatMaterializedCte(const std::string& sql) {
  return absl::StrCat("WITH groups AS MATERIALIZED (", sql, ") ");
}

std::string FormatScript(const Schema& schema, const FuzzCase& fuzz_case) {
  std::vector<std::string> lines = {schema.in_memory ? ".open" : ".open --new fuzz.db",
                                    ".load ./build/hashagg", ".mode quote"};
  if (fuzz_case.morsel_leaf_count > 0) {
    lines.push_back(absl::StrCat("-- Leaf pages per morsel: ", fuzz_case.morsel_leaf_count));
  }
  lines.insert(lines.end(), schema.setup.begin(), schema.setup.end());
  for (size_t i = 0; i < fuzz_case.arguments.size(); ++i) {
    const size_t named = fuzz_case.native.find(absl::StrCat("p", i + 1));
    const bool has_name = named != std::string::npos;
    const std::string name = has_name ? fuzz_case.native.substr(named - 1, 2) : "?";
    const std::string value =
        absl::StrReplaceAll(fuzz_case.arguments[i], {{"\\", "\\\\"}, {"\"", "\\\""}});
    lines.push_back(absl::StrCat(".parameter set ", name, i + 1, " \"", value, "\""));
  }
  for (const std::string& sql :
       {fuzz_case.settings, fuzz_case.native, fuzz_case.create, fuzz_case.hashed}) {
    if (!sql.empty()) lines.push_back(sql + ";");
  }
  if (!fuzz_case.schedule.empty()) lines.emplace_back("-- The schedule:");
  return absl::StrCat(absl::StrJoin(lines, "\n"), "\n", FormatSchedule(fuzz_case.schedule));
}

}  // namespace hashagg::fuzz
