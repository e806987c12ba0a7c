#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <stdexcept>

#include "core/common/fallback.h"
#include "extension/sql/grouping_sets.h"
#include "extension/sql/views.h"
#include "tests/sql/support.h"

namespace hashagg::test {
namespace {

constexpr char kSchema[] = R"(
  CREATE TABLE t(a TEXT COLLATE NOCASE, b INT, v);
  INSERT INTO t VALUES ('x',1,5), ('X',2,6), ('Y',1,7), (NULL,2,1), ('a',NULL,2), ('x',1,9);
  CREATE INDEX by_v ON t(v);
  CREATE TABLE u(b, c); INSERT INTO u VALUES (1,'one'), (2,'two');
)";

constexpr char kViews[] = R"(
  CREATE VIEW plain AS SELECT t.a, b + 1, v FROM t INDEXED BY by_v WHERE v > 1 -- comment
  ;
  CREATE VIEW IF NOT EXISTS "list"(a, total) AS SELECT a, sum(v) s FROM t GROUP BY a;
  CREATE VIEW swapped(v, b) AS SELECT b, v FROM t ORDER BY v DESC LIMIT 3;
  CREATE VIEW aliased(p, q) AS SELECT b AS k, v FROM t WHERE k = 1;
  CREATE VIEW starred(p, q) AS SELECT * FROM u UNION ALL VALUES (3, 'three');
  CREATE VIEW nested AS WITH t AS (SELECT * FROM plain) SELECT * FROM t, json_each('[1]') AS j;
  CREATE VIEW numbers AS SELECT b FROM u WHERE b NOT IN (SELECT 2);
  CREATE VIEW rowids AS SELECT rowid FROM t;
  CREATE TEMP VIEW loose AS SELECT * FROM u;
  CREATE TEMP TABLE u(b, c); INSERT INTO temp.u VALUES (7, 'temporary');
  ATTACH ':memory:' AS "other db";
  CREATE TABLE "other db".t(z); INSERT INTO "other db".t VALUES (8);
  CREATE VIEW "other db".far AS SELECT * FROM t;
)";

std::optional<std::string> RewriteViews(Database& db, const std::string& sql) {
  return ExpandViews(Parse(sql), [&](const TableRef& table) -> std::optional<View> {
    for (const std::string schema : {"temp", "main", "other db"}) {
      if (!table.schema.empty() && table.schema != schema) continue;
      const auto rows =
          QueryTextRows(db, absl::StrCat("SELECT type, sql FROM ", QuoteName(schema),
                                         ".sqlite_master WHERE name = ", QuoteText(table.name)));
      if (rows.empty()) continue;
      return rows[0][0] == "view" ? std::optional(View{schema, rows[0][1]}) : std::nullopt;
    }
    return std::nullopt;
  });
}

std::string RewriteGroupingSets(Database& db, const std::string& sql, int compound_limit = 500) {
  CHECK(HasGroupingSets(sql));
  const auto is_aggregate = [](const Expr& call) {
    return call.name == "sum" || call.name == "count" || call.name == "max";
  };
  return ExpandGroupingSets(ParseAndResolve(db, sql), is_aggregate, compound_limit);
}

// The sets of a GROUP BY clause over the keys a, b and v, each as its value of grouping().
std::string QueryGroupingMasks(Database& db, const std::string& clause) {
  const std::string sql = "SELECT grouping(a, b, v) FROM (SELECT 1 a, 2 b, 3 v) GROUP BY " + clause;
  return absl::StrJoin(db.Query(RewriteGroupingSets(db, sql)), "");
}

TEST_CASE("inlined views give the same result") {
  Database db;
  db.Execute(absl::StrCat(kSchema, kViews));
  for (const char* sql : {
           "SELECT a, sum(`b + 1`) FROM plain GROUP BY a",
           "SELECT main.list.total, * FROM main.list WHERE a = 'X'",
           "SELECT * FROM swapped, aliased AS x WHERE x.p = swapped.v",
           "SELECT q, p FROM starred",
           "SELECT a, value FROM nested",
           "WITH t AS (SELECT 1), plain AS (SELECT 2) SELECT * FROM plain, nested, list",
           "SELECT (SELECT count(*) FROM numbers), b FROM t WHERE b IN numbers",
           "SELECT * FROM loose, far, (numbers) AS n",
       }) {
    CAPTURE(sql);
    const std::string expanded = RewriteViews(db, sql).value_or("");
    CheckSameRows(db, sql, expanded);
    CHECK(RunStatement(db.get(), expanded).names == RunStatement(db.get(), sql).names);
    CHECK_FALSE(RewriteViews(db, expanded));
  }
  const std::string sql = "SELECT :x, ? FROM plain WHERE v > :x";
  CheckSameRows(db, sql, RewriteViews(db, sql).value_or(""), {"5", "'y'"});
  CHECK_FALSE(absl::StrContains(RewriteViews(db, "SELECT * FROM list").value_or("WITH"), "WITH"));
}

TEST_CASE("views that cannot be inlined throw FallbackError") {
  Database db;
  db.Execute(absl::StrCat(kSchema, kViews, "CREATE VIEW circle AS SELECT * FROM circle;"));
  db.Execute("CREATE VIEW v0 AS SELECT '" + RepeatText("x", 10'000) + "'");
  for (int i = 0; i < 20; ++i) {
    db.Execute(absl::StrCat("CREATE VIEW v", i + 1, " AS SELECT 1 FROM v", i, ", v", i));
  }
  for (const char* sql : {"WITH u AS (SELECT 1) SELECT * FROM loose", "SELECT * FROM rowids",
                          "SELECT * FROM circle", "SELECT * FROM v20"}) {
    CAPTURE(sql);
    CHECK_THROWS_AS(RewriteViews(db, sql), FallbackError);
  }
}

TEST_CASE("grouping sets are enumerated in source order") {
  Database db;
  CHECK(QueryGroupingMasks(db, "ROLLUP(a, b, v)") == "0137");
  CHECK(QueryGroupingMasks(db, "CUBE(a, b, v)") == "01234567");
  CHECK(QueryGroupingMasks(db, "a, CUBE(b), ROLLUP(v)") == "0123");
  CHECK(QueryGroupingMasks(db, "ROLLUP((a, b), v)") == "017");
  CHECK(QueryGroupingMasks(db, "GROUPING SETS((), v, (b, a), GROUPING SETS(ROLLUP(b), v))") ==
        "761576");
  CHECK(QueryGroupingMasks(db, "ALL v, ROLLUP(a, b), ROLLUP(a)") == "002226");
  CHECK(QueryGroupingMasks(db, "DISTINCT v, ROLLUP(a, b), ROLLUP(a)") == "026");
  CHECK(QueryGroupingMasks(db, "(a, b), (), v") == "0");
  CHECK(QueryGroupingMasks(db, "a, b, v") == "0");
}

TEST_CASE("grouping sets give the result of their UNION ALL") {
  Database db;
  db.Execute(kSchema);
  const auto [sql, expected] = GENERATE(table<std::string, std::string>({
      {"SELECT A, b, sum(b) FROM t GROUP BY ROLLUP(a, b)",
       "SELECT A, b, sum(b) FROM t GROUP BY a, b UNION ALL SELECT a, NULL, sum(b) FROM t GROUP BY a"
       " UNION ALL SELECT NULL, NULL, sum(b) FROM t"},
      {"SELECT b + 1 AS m, sum(v) AS s FROM t WHERE m > 1 GROUP BY ROLLUP(m) "
       "HAVING m IS NULL OR s > 7 ORDER BY sum(v) DESC, m NULLS LAST LIMIT 2",
       "SELECT NULL AS m, 28 AS s UNION ALL SELECT 2, 21"},
      {"SELECT -b AS b, count(*) n FROM t WHERE b > 0 GROUP BY ROLLUP(b) ORDER BY b",
       "SELECT NULL AS b, 5 AS n UNION ALL VALUES (-2, 2), (-1, 3)"},
      {"SELECT b, b + v AS s FROM t WHERE v = 5 GROUP BY GROUPING SETS(2, b, (b, v))",
       "SELECT NULL AS b, 6 AS s UNION ALL VALUES (1, NULL), (1, NULL)"},
      {"SELECT 2 AS two, max(v) + 2 AS m FROM t GROUP BY ROLLUP(two)",
       "SELECT 2 AS two, 11 AS m UNION ALL SELECT NULL, 11"},
      {"SELECT a FROM t WHERE a = 'x' GROUP BY ROLLUP(a COLLATE binary)",
       "SELECT 'X' AS a UNION ALL VALUES ('x'), (NULL)"},
      {"SELECT * FROM u WHERE 0 GROUP BY CUBE(1, 2)", "SELECT NULL AS b, NULL AS c"},
      {"SELECT b FROM t GROUP BY ROLLUP(b) HAVING count(*) < 3",
       "SELECT NULL AS b UNION ALL SELECT 2"},
      {"SELECT DISTINCT b FROM t GROUP BY CUBE(a, b)", "SELECT DISTINCT b FROM t GROUP BY a, b"},
      {"SELECT b FROM t GROUP BY ROLLUP(b) ORDER BY grouping(b) DESC, -sum(v)",
       "SELECT NULL AS b UNION ALL VALUES (1), (2), (NULL)"},
      {"SELECT a FROM t WHERE a NOTNULL GROUP BY ROLLUP(a) ORDER BY grouping(a), a",
       "SELECT NULL AS a WHERE 0 UNION ALL VALUES ('a'), ('x'), ('Y'), (NULL)"},
      {"SELECT b, rank() OVER w AS r, sum(sum(v)) OVER (w ROWS 1 PRECEDING) - count(*) AS s FROM t "
       "GROUP BY ROLLUP(b) WINDOW w AS (ORDER BY sum(v)) ORDER BY r DESC",
       "SELECT NULL AS b, 4 AS r, 45 AS s UNION ALL VALUES (1, 3, 25), (2, 2, 7), (NULL, 1, 1)"},
      {"SELECT row_number() OVER () AS n FROM u GROUP BY ROLLUP(b)",
       "SELECT 1 AS n UNION ALL VALUES (2), (3)"},
      {"SELECT 0 AS b, 9 AS n EXCEPT SELECT b, count(*) FROM u GROUP BY ROLLUP(b) "
       "UNION SELECT b, sum(b) FROM u GROUP BY ROLLUP(b) ORDER BY sum(b) DESC",
       "SELECT 0 AS b, 9 AS n UNION ALL VALUES (NULL, 3), (2, 2), (1, 1)"},
      {"WITH x AS (SELECT b, count(*) FROM u GROUP BY ROLLUP(b)) "
       "SELECT `count(*)` AS n, count(*) FROM x GROUP BY ROLLUP(1)",
       "SELECT 1 AS n, 2 AS `count(*)` UNION ALL VALUES (2, 1), (NULL, 3)"},
      {"SELECT (SELECT max(v + u.b) FROM t) AS m, (SELECT sum(u.b) + grouping(u.b)) AS s FROM u "
       "GROUP BY ROLLUP(b)",
       "SELECT 10 AS m, 1 AS s UNION ALL VALUES (11, 2), (NULL, 4)"},
      {"SELECT (SELECT u.b FROM t GROUP BY ROLLUP(a) LIMIT 1) AS m FROM u GROUP BY ROLLUP(b)",
       "SELECT 1 AS m UNION ALL VALUES (2), (NULL)"},
      {"SELECT grouping(b), b FROM u GROUP BY b ORDER BY grouping(b), b DESC",
       "SELECT 0 AS `grouping(b)`, 2 AS b UNION ALL SELECT 0, 1"},
  }));
  for (const int compound_limit : {500, 2}) {
    const std::string expanded = RewriteGroupingSets(db, sql, compound_limit);
    CAPTURE(expanded);
    const StatementResult expected_result = RunStatement(db.get(), expected);
    const int old_limit = sqlite3_limit(db.get(), SQLITE_LIMIT_COMPOUND_SELECT,
                                        absl::StrContains(sql, "EXCEPT") ? 3 : compound_limit);
    const std::string difference =
        FindDifference(expected_result, RunStatement(db.get(), expanded));
    sqlite3_limit(db.get(), SQLITE_LIMIT_COMPOUND_SELECT, old_limit);
    CAPTURE(sql, difference);
    CHECK((expected_result.error.empty() && difference.empty()));
    CHECK_NOTHROW(ParseAndResolve(db, expanded));
  }
}

TEST_CASE("grouping sets become a plain compound where they can") {
  Database db;
  db.Execute(kSchema);
  CHECK(RewriteGroupingSets(db,
                            "SELECT b, sum(v) s FROM t WHERE v > ? GROUP BY ROLLUP(b) "
                            "ORDER BY s DESC LIMIT :n") ==
        " SELECT  b  AS `b`,  sum(v)  AS `s` FROM t WHERE v > ?1 GROUP BY b UNION ALL "
        "SELECT  NULL  AS `b`,  sum(v)  AS `s` FROM t WHERE v > ?1 ORDER BY 2 DESC LIMIT ?2 ");
  const std::string max_sets_sql =
      "SELECT count(*) FROM u GROUP BY CUBE(b" + RepeatText(", b", 11) + ")";
  CHECK(db.Query(RewriteGroupingSets(db, max_sets_sql)).size() == 2 * 4095 + 1);
  CHECK_FALSE(HasGroupingSets("SELECT cube, 'rollup(', f() FROM t GROUP BY grouping"));
}

TEST_CASE("invalid grouping sets have specific error messages") {
  Database db;
  db.Execute(kSchema);
  const auto [sql, message] = GENERATE(table<std::string, std::string>({
      {"SELECT 1 FROM t GROUP BY CUBE(a" + RepeatText(", a", 99) + ")", "more than 4096"},
      {"SELECT 1 FROM t GROUP BY " + RepeatText("ROLLUP(a), ", 13) + "b", "more than 4096"},
      {"SELECT grouping(b) FROM t GROUP BY ROLLUP(a)", "not a key of GROUP BY: b"},
      {"SELECT grouping() FROM t GROUP BY a", "1 to 63 keys"},
      {"SELECT grouping(a) FROM t", "only in"},
      {"SELECT sum(grouping(a)) FROM t GROUP BY ROLLUP(a)", "only in"},
      {"SELECT 1 FROM t WHERE grouping(a) GROUP BY ROLLUP(a)", "only in"},
      {"SELECT a FROM t GROUP BY ROLLUP(2)", "position 2"},
      {"SELECT a FROM t GROUP BY CUBE()", "at least one"},
  }));
  CAPTURE(sql);
  std::string actual_message;
  try {
    RewriteGroupingSets(db, sql);
  } catch (const std::invalid_argument& error) {
    actual_message = error.what();
  }
  CHECK(absl::StrContains(actual_message, message));
}

TEST_CASE("grouping sets that cannot be rewritten throw FallbackError") {
  Database db;
  db.Execute(kSchema);
  const std::string long_text = "'" + RepeatText("x", 100'000) + "'";
  for (const std::string& sql : std::vector<std::string>{
           "SELECT b + 1 AS m FROM t WHERE (SELECT m FROM u) GROUP BY ROLLUP(m)",
           "SELECT " + long_text + " FROM t GROUP BY CUBE(b" + RepeatText(", b", 11) + ")",
           "SELECT " + long_text + " AS m FROM t GROUP BY () ORDER BY m" + RepeatText(", m", 5000),
       }) {
    CAPTURE(sql.substr(0, 60));
    CHECK_THROWS_AS(RewriteGroupingSets(db, sql), FallbackError);
  }
}

}  // namespace
}  // namespace hashagg::test
