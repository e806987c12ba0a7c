// The parser of EXPLAIN QUERY PLAN.
#include "extension/sqlite/query_plan.h"

#include <algorithm>
#include <string>

#include "core/common/fallback.h"
#include "tests/support/catch.h"

namespace hashagg::test {
namespace {

PlanStep Parse(std::string_view text, const std::vector<std::string>& names = {}) {
  const auto exists = [&](std::string_view name) { return std::ranges::contains(names, name); };
  return ParsePlanStep(text, {exists, exists});
}

TEST_CASE("A loop is parsed into its table, index and constraints", "[query_plan]") {
  const AccessPath search =
      Parse("SEARCH o USING COVERING INDEX i (ANY(a) AND b=? AND (c,d)>(?,?)) LEFT-JOIN").loop;
  CHECK(search.method == AccessPath::kIndex);
  CHECK(search.table == "o");
  CHECK(search.index == "i");
  CHECK(search.equality_count == 1);
  CHECK((search.has_range && search.is_covering && search.is_left_join));

  CHECK(Parse("SEARCH t").loop == Parse("SCAN t").loop);
  CHECK(Parse("SCAN (subquery-1)").loop == Parse("SCAN (subquery-22)").loop);
  CHECK(Parse("SEARCH t USING INTEGER PRIMARY KEY (rowid=?)").loop.IsEqualitySearch(1));
  CHECK(Parse("SEARCH t USING PRIMARY KEY (a AND b=? AND c=?)").loop.equality_count == 2);
  CHECK(Parse("SCAN t VIRTUAL TABLE INDEX 0: 1 2 LEFT-JOIN").loop.is_left_join);
  CHECK_FALSE(Parse("SEARCH t EXISTS USING INDEX i (a=?)").loop.ReadsTable("t", ""));
  CHECK(Parse("SCAN aux.t").loop.ReadsTable("T", ""));
  CHECK_FALSE(Parse("SCAN at").loop.ReadsTable("t", ""));
}

TEST_CASE("A name with a space is accepted only if it exists", "[query_plan]") {
  const char* text = "SEARCH main.Order Details USING INDEX by order (id=?)";
  const AccessPath loop = Parse(text, {"Order Details", "by order"}).loop;
  CHECK(loop.table == "main.Order Details");
  CHECK(loop.index == "by order");
  CHECK_THROWS_AS(Parse(text, {"Order Details"}), FallbackError);
  CHECK_THROWS_AS(Parse(text, {"by order"}), FallbackError);
}

TEST_CASE("A step with two readings is a fallback", "[query_plan]") {
  const auto [text, name] = GENERATE(table<std::string, std::string>({
      {"SCAN u USING INDEX j LEFT-JOIN", "j LEFT-JOIN"},
      {"SEARCH u USING INDEX j (a=?)", "j (a=?)"},
      {"SCAN u USING INDEX j", "u USING INDEX j"},
      {"SCAN u LEFT-JOIN", "u LEFT-JOIN"},
      {"SCAN CONSTANT ROW", "CONSTANT ROW"},
  }));
  CHECK(Parse(text).kind == PlanStep::kLoop);
  CHECK_THROWS_WITH(Parse(text, {name}), Catch::Contains("ambiguous"));
}

TEST_CASE("An unknown step is a fallback", "[query_plan]") {
  const char* text =
      GENERATE("USE TEMP SORTER FOR GROUP BY", "USE TEMP B-TREE FOR GROUPING", "SCAN t VIA INDEX i",
               "SCAN t USING INDEX i BACKWARD", "MERGE (XOR)", "SEARCH t USING HASH INDEX (a=?)",
               "SEARCH t USING INDEX i (a IN ?)", "SCALAR SUBQUERY x", "READ t", "");
  CHECK_THROWS_WITH(Parse(text), Catch::Contains("unrecognised"));
}

TEST_CASE("A merge is a compound", "[query_plan]") {
  for (const char* text :
       {"COMPOUND QUERY", "MERGE (UNION)", "MERGE (UNION ALL)", "MERGE (EXCEPT)"})
    CHECK(Parse(text).kind == PlanStep::kCompound);
}

}  // namespace
}  // namespace hashagg::test
