// The SQL interface, as an application sees it.
#include <absl/strings/str_replace.h>

#include <fstream>
#include <iterator>

#include "tests/api/support.h"
#include "tests/support/skip.h"

extern "C" int sqlite3_hashagg_init(sqlite3*, char**, const sqlite3_api_routines*);

namespace hashagg::test {
namespace {

constexpr char kCounts[] = "SELECT k, count(*) AS n FROM t GROUP BY k";

struct Tables {
  Tables() { CreateRows(db, 200); }

  // Makes the hashagg table r, and the view `native`, of one query.
  void Define(const std::string& query) {
    db.Execute(absl::StrCat("DROP TABLE IF EXISTS temp.r; DROP VIEW IF EXISTS temp.native;",
                            CreateSql("temp.r", query), "; CREATE TEMP VIEW native AS ", query));
    query_ = query;
  }

  // `reader` has $ where it reads the query.
  void CheckAsMaterialized(const std::string& reader) {
    CAPTURE(query_, reader);
    const Rows expected = db.Query(absl::StrCat("WITH m AS MATERIALIZED (", query_, " LIMIT -1) ",
                                                absl::StrReplaceAll(reader, {{"$", "m"}})));
    CHECK(GetError(expected).empty());
    CHECK(db.Query(absl::StrReplaceAll(reader, {{"$", "r"}})) == expected);
  }

  Rows Call(const std::string& columns, const char* function, const std::string& query,
            const std::string& arguments = "") {
    return db.Query(
        absl::StrCat("SELECT ", columns, " FROM ", function, "(", Quote(query), arguments, ")"));
  }

  TempDirectory directory;
  Database db{directory.File("db")};

 private:
  std::string query_;
};

bool SkipWithoutRightJoin() { return SkipIfHostOlderThan(3'039'000, "RIGHT JOIN"); }

TEST_CASE_METHOD(Tables, "Columns have a view's names, affinities and collations", "[tables]") {
  Define("SELECT k, t.k, count( * ), max(v) AS \"a \"\"b\", 1 AS K FROM t GROUP BY k");
  CHECK(db.Query("SELECT name FROM pragma_table_info('r')") ==
        Rows{"'k'", "'k:1'", "'count( * )'", "'a \\\"b'", "'K:2'"});

  Define(
      "SELECT k, name, CAST(k AS TEXT) AS c, k + 0 AS e, name || '' AS b, "
      "name || ' ' COLLATE RTRIM AS p, CAST(k AS REAL) AS f FROM t GROUP BY k, name");
  for (const char* test : {"k = '3'", "name = 'NAME1'", "c = 3", "e = '3'", "b = 'NAME1'",
                           "p = 'name1'", "f = '3'", "name = 'NAME1' COLLATE BINARY"}) {
    CAPTURE(test);
    CHECK(db.Query(absl::StrCat("SELECT ", test, " FROM r")) ==
          db.Query(absl::StrCat("SELECT ", test, " FROM native")));
  }
  CHECK(db.Query("SELECT b FROM r ORDER BY name, k") ==
        db.Query("SELECT b FROM native ORDER BY name, k"));
}

TEST_CASE_METHOD(Tables, "The query may be bare or quoted, as an editor saved it", "[tables]") {
  const std::string query = GENERATE(
      "SELECT k, count(*), 'a,b''--' FROM t GROUP BY k;",
      "\r\n  SELECT k,\r\n count(*)\r\n FROM t\r\n GROUP BY k\r\n ;\r\n",
      "\xef\xbb\xbfSELECT k, count(*) FROM t GROUP BY k",
      "-- it's, (first\nSELECT k, -- second, )\n count(*) n /* ; */, 2 FROM t GROUP BY k -- end\n",
      "/* a */ select k, count(*) from t group by k limit 1, 2; -- done\n",
      "WITH a AS (SELECT * FROM t), b AS (SELECT * FROM a) SELECT k, sum(v) FROM b GROUP BY 1;;");
  CAPTURE(query);
  for (const std::string& argument : {query, Quote(query)}) {
    db.Execute(CreateSql("temp.r", argument));
    CHECK(db.Query("SELECT * FROM r") == db.Query(query));
    CHECK(db.LastPath() == "direct");
    db.Execute("DROP TABLE r");
  }
  CHECK(Call("same, path", "hashagg_verify", query) == Rows{"1|'direct'"});
}

TEST_CASE_METHOD(Tables, "A mistake gets SQLite's message, or one with the fix", "[tables]") {
  for (const char* query : {"SELECT nope FROM t GROUP BY 1", "SELECT k FROM nope GROUP BY k",
                            "SELECT k FROM t GROUP BY 9", "SELECT k FROM t GROUP k"}) {
    CHECK(db.Query(CreateSql("temp.r", query)) == db.Query(query));
    CHECK(Call("*", "hashagg_query", query) == db.Query(query));
  }
  CheckError(db.Query(CreateSql("r", kCounts)), "CREATE VIRTUAL TABLE temp.r USING hashagg(");
  CheckError(db.Query(CreateSql("temp.r", "")), "empty");
  CheckError(db.Query("SELECT * FROM hashagg_query"), "takes the text of a query");
  CheckError(db.Query("SELECT * FROM hashagg_explain(NULL)"), "takes the text of a query");
  Define(kCounts);
  CheckError(db.Query("DELETE FROM r"), "may not be modified");
}

TEST_CASE_METHOD(Tables, "Parameters are hidden columns, in index order", "[tables]") {
  db.Execute(CreateSql("temp.r",
                       "SELECT k, count(*) AS n, :tag AS tag FROM t "
                       "WHERE id > @from AND id < ? AND :tag IS :tag GROUP BY k"));
  const Rows expected =
      db.Query("SELECT k, count(*), '05' FROM t WHERE id > 10 AND id < 90 GROUP BY k");
  CHECK(db.Query("SELECT * FROM r('05', 10, 90)") == expected);
  CHECK(db.LastPath() == "direct");
  CHECK(db.Query(R"(SELECT * FROM r WHERE "?3" = 90 AND "@from" = 10 AND ":tag" = '05')") ==
        expected);
  CHECK(db.Query(R"(SELECT DISTINCT tag FROM r WHERE ":tag" IN ('05', '06') AND "?3" = 9 )"
                 R"(AND "@from" = 1)") == Rows{"'05'", "'06'"});
  CHECK(db.Query(R"(SELECT ":tag", "@from", tag FROM r(NULL, 0, 2))") == Rows{"NULL|0|NULL"});
  CheckError(db.Query("SELECT * FROM r('a')"), "no value was given for @from, ?3");
  CHECK(db.Query("SELECT (SELECT sum(n) FROM r(0, id, 5)) FROM t WHERE id < 4") ==
        Rows{"3", "2", "1"});
  CHECK(db.Query("SELECT sum(n) FROM t, r(0, id, 5) WHERE id < 4") == Rows{"6"});

  db.Execute(CreateSql("temp.skips", "SELECT k FROM t WHERE id = ?2 GROUP BY k"));
  CHECK(db.Query(R"(SELECT count(*) FROM skips WHERE "?2" = 1)") == Rows{"1"});
}

TEST_CASE_METHOD(Tables, "Each side of an OR may give other arguments", "[tables]") {
  db.Execute(CreateSql("temp.r", "SELECT k, count(*) AS n FROM t WHERE id <= :most GROUP BY k"));
  CHECK(db.Query(R"(SELECT sum(n) FROM r WHERE ":most" = 7 AND n > 0 OR ":most" = 14 AND n > 1)") ==
        Rows{"21"});
  CHECK(db.Query(R"(SELECT k FROM r WHERE ":most" = 7 AND k = 3 OR ":most" = 7 AND k < 5 )"
                 "ORDER BY k") == Rows{"0", "1", "2", "3", "4"});
  CHECK(db.Query("SELECT c1 FROM hashagg_query "
                 "WHERE sql = 'SELECT 1' AND c1 > 0 OR sql = 'SELECT 2' AND c1 > 1") ==
        Rows{"1", "2"});
}

TEST_CASE_METHOD(Tables, "hashagg_query gives JSON and typed values", "[tables]") {
  CHECK(Call("c1, c2, c3, c256", "hashagg_query", "SELECT 1, 2.0") == Rows{"1|2.0|NULL|NULL"});
  const std::string values =
      "SELECT 1 AS a, 2.0 AS a, 0.1 + 0.2 AS \"q\"\"\", -9e999 AS i, x'00ff' AS b, NULL AS n, "
      "'\\' || char(10, 0, 233) AS s";
  CHECK(Call("row", "hashagg_query", values) ==
        db.Query("SELECT " + Quote(R"({"a":1,"a:1":2.0,"q\"":0.30000000000000004,"i":-9e999,)"
                                   R"("b":"00FF","n":null,"s":"\\\u000a\u0000é"})")));

  std::string wide = "SELECT k";
  for (int i = 2; i <= 300; ++i) absl::StrAppend(&wide, ", max(id) + ", i, " AS m", i);
  CHECK(
      Call("c1, c256, json_extract(row, '$.m300')", "hashagg_query", wide + " FROM t GROUP BY k") ==
      db.Query("SELECT k, max(id) + 256, max(id) + 300 FROM t GROUP BY k"));
}

TEST_CASE_METHOD(Tables, "hashagg_query takes up to 32 arguments", "[tables]") {
  const auto list = [](int count, const char* item) {
    return absl::StrJoin(std::vector<std::string>(count, item), ", ");
  };
  const auto call = [&](int count, const std::string& last) {
    return Call(absl::StrCat("c", count), "hashagg_query", "SELECT " + list(count, "?"),
                absl::StrCat(", ", list(count - 1, "0"), ", ", last));
  };
  CHECK(call(32, "'last'") == Rows{"'last'"});
  CHECK(call(15, "NULL") == Rows{"NULL"});
  CheckError(call(16, "NULL"), "cannot pass NULL");
  CheckError(call(33, "1"), "at most 32 arguments");
  CheckError(call(40, "1"), "at most 32 arguments");
  CheckError(Call("*", "hashagg_query", "SELECT :a, :b, :c", ", 1"), "given for :b, :c");
  CheckError(Call("*", "hashagg_query", "SELECT :a", ", 1, 2"), "too many arguments");
}

TEST_CASE_METHOD(Tables, "A connection that may not write can still group", "[tables]") {
  Database reader("file:" + directory.File("db") + "?mode=ro");
  CHECK(reader.Hashed(kCounts) == db.Query(kCounts));
  CHECK(reader.LastPath() == "direct");
  db.Execute("PRAGMA query_only = ON");
  const std::string ranked = "SELECT k, rank() OVER (ORDER BY sum(v)) FROM t GROUP BY k";
  for (Database* each : {&db, &reader}) {
    CHECK(each->Query("SELECT c1, c2 FROM hashagg_query(" + Quote(ranked) + ")") ==
          db.Query(ranked));
    CHECK(each->LastPath() == "direct");
  }
}

TEST_CASE_METHOD(Tables, "The reports tell how a query runs", "[tables]") {
  int calls = 0;
  DefineCounter(db, "counted", SQLITE_DETERMINISTIC, &calls);
  const std::string two =
      "SELECT k FROM t GROUP BY k UNION ALL "
      "SELECT counted(x) FROM t WHERE id > ? AND zeroblob(k) NOTNULL GROUP BY 1";
  CHECK(Call("path, reason LIKE '%zeroblob()%.'", "hashagg_explain", two) ==
        Rows{"'direct'|0", "'feed'|1"});
  CHECK(Call("path", "hashagg_explain", "SELECT * FROM t") == Rows{"'native'"});
  CHECK(calls == 0);
  CHECK(db.Query("SELECT * FROM hashagg_last_run").empty());

  CHECK(Call("same, rows, native_ms > 0, hashagg_ms > 0, speedup > 0, path, difference",
             "hashagg_verify", two, ", 100") == Rows{"1|18|1|1|1|'direct+feed'|NULL"});
  CHECK(db.Query("SELECT path, rows, groups, threads, peak_bytes > 0, spilled_bytes, ms > 0 "
                 "FROM hashagg_last_run") ==
        Rows{"'direct'|200|7|1|1|0|1", "'feed'|100|11|1|1|0|1"});
  CHECK(Call("same, difference LIKE 'At row 1, SQLite gives (%'", "hashagg_verify",
             "SELECT random() FROM t GROUP BY k") == Rows{"0|1"});
  CHECK(Call("same", "hashagg_verify", "SELECT sum(1 << 62) FROM t GROUP BY k") == Rows{"1"});
}

TEST_CASE_METHOD(Tables, "Settings belong to one connection", "[tables]") {
  CHECK(db.Query("SELECT hashagg_version() GLOB '[0-9]*.[0-9]*.[0-9]*'") == Rows{"1"});
  CHECK(db.Query("SELECT hashagg_config('threads', '3'), hashagg_config('memory_limit', 1e9), "
                 "hashagg_config('direct_scan', 0)") == Rows{"3|1000000000|0"});
  CHECK(db.Hashed(kCounts) == db.Query(kCounts));
  CHECK(db.LastPath() == "feed");
  CHECK(Database().Query("SELECT hashagg_config('direct_scan')") == Rows{"1"});
  for (const char* value : {"0", "-1", "1.5", "NULL", "'many'", "1e6"}) {
    CheckError(db.Query(absl::StrCat("SELECT hashagg_config('threads', ", value, ")")),
               "whole number from 1 to 256");
  }
  CheckError(db.Query("SELECT hashagg_config('thread')"), "there are threads");
  CHECK(Number(db, "SELECT hashagg_config('threads')") == 3);
}

TEST_CASE_METHOD(Tables, "One statement aggregates a table once", "[tables]") {
  int calls = 0;
  int rows_tried = 0;
  DefineCounter(db, "counted", SQLITE_DETERMINISTIC, &calls);
  DefineCounter(db, "tried", 0, &rows_tried);
  Define("SELECT id % 50 AS j, sum(counted(v)) AS s FROM t GROUP BY j");
  const std::vector<std::string> readers = {
      "SELECT id, s FROM t CROSS JOIN $ ON j = id",
      "SELECT id, s FROM t LEFT JOIN $ ON j = id",
      "SELECT (SELECT s FROM $ WHERE j = id) FROM t",
      "SELECT id FROM t WHERE id IN (SELECT j FROM $)",
      "SELECT (SELECT count(*) FROM $ WHERE j < id) FROM t",
      "SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM $ WHERE j = x + 45)",
      "SELECT * FROM $ WHERE j IN (SELECT id - 1 FROM t)",
      "SELECT * FROM $ WHERE j = 1 OR s = 2"};
  for (const std::string& reader : readers) {
    CheckAsMaterialized(reader);
    calls = 0;
    db.Execute(absl::StrReplaceAll(reader, {{"$", "r"}}));
    CAPTURE(reader);
    CHECK(calls == 200);
  }
  if (!SkipWithoutRightJoin())
    CheckAsMaterialized("SELECT id, s FROM t RIGHT JOIN $ ON j = id ORDER BY j");
  db.Execute("SELECT * FROM t CROSS JOIN r ON tried(s) AND j = id");
  CHECK(rows_tried == 49);
}

TEST_CASE("A constraint on a table misses no row under any affinity", "[tables]") {
  const char* encoding = GENERATE("UTF-8", "UTF-16le");
  Database db;
  db.Execute(absl::StrCat("PRAGMA encoding = '", encoding, "'"));
  const std::vector<std::string> values = {"NULL", "1",     "1.0",   "'1'",  "'1.0'",
                                           "' 1'", "2.5",   "'2.5'", "'a'",  "'A'",
                                           "'a '", "x'31'", "9e999", "'Inf'"};
  db.Execute(absl::StrCat(
      "CREATE TABLE t(i INTEGER, r REAL, t TEXT, b, n TEXT COLLATE NOCASE, p COLLATE RTRIM);"
      "INSERT INTO t SELECT column1, column1, column1, column1, column1, column1 FROM (VALUES (",
      absl::StrJoin(values, "), ("), "))"));
  const std::vector<std::string> columns = {"i", "r", "t", "b", "n", "p"};
  for (const std::string& key : columns) {
    db.Execute("DROP TABLE IF EXISTS temp.g;" +
               CreateSql("temp.g", "SELECT " + key + " AS k, count(*) AS c FROM t GROUP BY 1"));
    // SQLite offers the table no term that stands inside coalesce().
    const auto check = [&](const std::string& from, const std::string& term) {
      CAPTURE(encoding, key, term);
      const std::string select = "SELECT * FROM " + from + " WHERE ";
      CHECK(db.Query(select + term) == db.Query(absl::StrCat(select, "coalesce(", term, ", 0)")));
    };
    for (const std::string& other : columns) {
      for (const std::string& term : {"k = " + other, other + " = k", "k = +" + other})
        check("t CROSS JOIN g", term);
    }
    for (const std::string& value : values) {
      for (const char* op : {"k = ", "k < ", "k >= "}) check("g", op + value);
      for (const char* type : {" AS TEXT)", " AS NUMERIC)"}) check("g", "k = CAST(" + value + type);
    }
  }
}

TEST_CASE_METHOD(Tables, "A reader gets fewer rows scanned for a constraint on a key", "[tables]") {
  const auto rows_read = [&] { return Number(db, "SELECT rows FROM hashagg_last_run"); };
  Define("SELECT k, name, sum(v) AS s FROM t GROUP BY k, name");
  Cursor bound(db, "SELECT count(*) FROM r WHERE k = ?");
  for (const int k : {3, 4}) {
    sqlite3_bind_int(bound.get(), 1, k);
    CHECK((bound.Step() && bound[0] == 5));
    CHECK(rows_read() == Number(db, absl::StrCat("SELECT count(*) FROM t WHERE k = ", k)));
    sqlite3_reset(bound.get());
  }
  CheckAsMaterialized("SELECT * FROM $ WHERE k > 4 AND name = 'NAME1' AND s > 0");
  if (!SkipIfHostOlderThan(3'038'000, "sqlite3_vtab_rhs_value")) CHECK(rows_read() < 20);
  CHECK(db.Query("SELECT rowid, * FROM r WHERE k = 3") ==
        db.Query("SELECT rowid, * FROM r WHERE +k = 3"));
  if (!SkipWithoutRightJoin()) {
    CheckAsMaterialized("SELECT id, s FROM t RIGHT JOIN $ q ON q.k = 3 AND id = 1 ORDER BY s");
  }

  for (const char* query : {"SELECT k, sum(v) FROM t GROUP BY k LIMIT 3",
                            "SELECT k, rank() OVER (ORDER BY sum(v)) FROM t GROUP BY k",
                            "SELECT k, sum(v) FROM t GROUP BY name",
                            "SELECT k, sum(v) FROM t GROUP BY k HAVING count(*) > 28 ORDER BY 2"}) {
    Define(query);
    CAPTURE(query);
    CHECK(db.Query("SELECT * FROM r WHERE k >= 2") == db.Query("SELECT * FROM r WHERE +k >= 2"));
  }
}

TEST_CASE_METHOD(Tables, "A table follows its source, and can always be dropped", "[tables]") {
  Define(kCounts);
  db.Execute("SELECT * FROM r");
  Database other(directory.File("db"));
  Database& changer = GENERATE(false, true) ? other : db;
  // Old hosts abort the statement that first meets another connection's new schema.
  const auto change = [&](const char* sql) {
    changer.Execute(sql);
    db.Query("SELECT k, n FROM r");
  };
  for (const char* sql : {"DELETE FROM t WHERE k = 2", "CREATE INDEX by_k ON t(k)",
                          "ALTER TABLE t ADD COLUMN z", "VACUUM",
                          ("CREATE TABLE u AS SELECT 1 AS z, k FROM t WHERE k > 3; DROP TABLE t;"
                           "CREATE TABLE t(z, k INTEGER); INSERT INTO t SELECT * FROM u")}) {
    change(sql);
    CAPTURE(sql);
    CHECK(db.Query("SELECT k, n FROM r") == db.Query(kCounts));
  }
  change("DROP TABLE t");
  CheckError(db.Query("SELECT k, n FROM r"), "no such table");
  change("CREATE TABLE t(k INTEGER); INSERT INTO t VALUES (5)");
  CHECK(db.Query("SELECT k, n FROM r") == Rows{"5|1"});
  change("DROP TABLE t; CREATE TABLE t(k TEXT); INSERT INTO t VALUES (5)");
  const Rows retyped = db.Query("SELECT k = 5 FROM r");
  if (retyped != Rows{"1"}) CheckError(retyped, "columns have changed");
  change("DROP TABLE t");
  db.Execute("BEGIN; DROP TABLE r; ROLLBACK");
  CheckError(db.Query("SELECT * FROM r"), "no such table");
  CHECK(db.Query("DROP TABLE r").empty());
}

TEST_CASE_METHOD(Tables, "Two cursors on one table keep apart", "[tables]") {
  Define(kCounts);
  CheckAsMaterialized("SELECT * FROM $ a CROSS JOIN $ b WHERE a.n = b.n");
  Cursor first(db, "SELECT k FROM r");
  for (int k = 0; k < 7; ++k) {
    CHECK((first.Step() && first[0] == k));
    CHECK(db.Query("SELECT * FROM r") == db.Query(kCounts));
  }
  CheckError(db.Query("DROP TABLE r"), "locked");
}

TEST_CASE_METHOD(Tables, "A write between two rows cannot tear a later scan", "[tables]") {
  db.Execute(GENERATE("PRAGMA journal_mode = WAL", "PRAGMA journal_mode = DELETE"));
  Define("SELECT count(x IS 0) FROM t UNION ALL SELECT sum(id > 0) FROM t WHERE k >= 0");
  Cursor cursor(db, "SELECT * FROM r");
  REQUIRE(cursor.Step());
  db.Execute(GENERATE("BEGIN", "SELECT 1"));
  db.Execute("INSERT INTO t SELECT id + 200, k, name, x, v FROM t");
  CHECK((cursor.Step() && cursor[0] == 400));
}

TEST_CASE_METHOD(Tables, "A table that reads itself gets an error at once", "[tables]") {
  int calls = 0;
  DefineCounter(db, "counted", SQLITE_DETERMINISTIC, &calls);
  db.Execute("CREATE TEMP VIEW source AS SELECT k FROM t");
  Define("SELECT k FROM source GROUP BY k");
  db.Execute(
      "DROP VIEW source; CREATE TEMP VIEW source AS "
      "SELECT r.k FROM t CROSS JOIN r WHERE counted(id)");
  CheckError(db.Query("SELECT * FROM r"), "reads itself");
  CHECK(calls < 100);
  CHECK(db.Query("DROP TABLE r").empty());

  // The new table would hide its own source.
  const Rows created = db.Query(CreateSql("temp.t", kCounts));
  CHECK_FALSE(GetError(created.empty() ? db.Query("SELECT * FROM t") : created).empty());
  CHECK(db.Query("DROP TABLE IF EXISTS temp.t").empty());
}

TEST_CASE_METHOD(Tables, "A second load changes nothing", "[tables]") {
  Define(kCounts);
  Configure(db, "threads", 3);
  Cursor cursor(db, "SELECT k FROM r");
  REQUIRE(cursor.Step());
  CHECK(sqlite3_hashagg_init(db.get(), nullptr, GetLinkedApi()) == SQLITE_OK);
  CHECK((cursor.Step() && cursor[0] == 1));
  CHECK(Number(db, "SELECT hashagg_config('threads')") == 3);
  CHECK(db.Query("SELECT * FROM r") == db.Query(kCounts));
}

TEST_CASE_METHOD(Tables, "The application's functions keep their meaning", "[tables]") {
  // A digest of a group's values in their order.
  const auto step = [](sqlite3_context* context, int, sqlite3_value** values) {
    auto* digest = static_cast<int64_t*>(sqlite3_aggregate_context(context, sizeof(int64_t)));
    *digest = (*digest * 31 + sqlite3_value_int64(values[0])) % 1'000'003;
  };
  const auto finish = [](sqlite3_context* context) {
    const auto* digest = static_cast<int64_t*>(sqlite3_aggregate_context(context, 0));
    sqlite3_result_int64(context, digest != nullptr ? *digest : -1);
  };
  int64_t ticks = 0;
  const auto tick = [](sqlite3_context* context, int, sqlite3_value**) {
    sqlite3_result_int64(context, ++*static_cast<int64_t*>(sqlite3_user_data(context)));
  };
  db.Hashed("SELECT k, sum(v), median(v), abs(k) FROM t GROUP BY k");
  for (const char* name : {"digest", "sum", "median"})
    sqlite3_create_function(db.get(), name, -1, SQLITE_UTF8, nullptr, nullptr, step, finish);
  for (const char* name : {"tick", "abs"})
    sqlite3_create_function(db.get(), name, -1, SQLITE_UTF8, &ticks, tick, nullptr, nullptr);
  const Rows redefined = db.Query("SELECT * FROM result");
  ticks = 0;
  CHECK(redefined == db.Query("SELECT k, sum(v), median(v), abs(k) FROM t GROUP BY k"));

  for (const char* query :
       {"SELECT k, digest(id), digest(DISTINCT x) FILTER (WHERE id > 9), name FROM t GROUP BY k",
        "SELECT k, max(tick()), tick() FROM t GROUP BY k",
        "SELECT k, count(*) FROM t WHERE tick() % 3 GROUP BY k HAVING tick() % 2",
        "SELECT count(*), total(id) FROM t GROUP BY abs(k) % 4"}) {
    CAPTURE(query);
    ticks = 0;
    const Rows expected = db.Query(query);
    const int64_t native_ticks = std::exchange(ticks, 0);
    CHECK(db.Hashed(query) == expected);
    CHECK(ticks == native_ticks);
    CHECK(db.LastPath() != "native");
  }
}

TEST_CASE_METHOD(Tables, "Statistics and grouping sets work through every table", "[tables]") {
  const int direct = GENERATE(0, 1);
  Configure(db, "direct_scan", direct);
  const std::string path = direct != 0 ? "direct" : "feed";
  const std::string statistics =
      "SELECT k, median(v), percentile(v, 10), percentile_cont(v, 0.2), percentile_disc(v, 0.3), "
      "stddev(v), stddev_pop(v), stddev_samp(DISTINCT x), variance(v), var_pop(v), var_samp(v), "
      "covar_pop(v, x), covar_samp(v, x), corr(v, x) FILTER (WHERE id > 9), mode(x) "
      "FROM t GROUP BY k";
  CHECK(db.Hashed(statistics) == db.Query(statistics));
  CHECK(db.LastPath() == path);

  const std::string rollup =
      "SELECT k, x, sum(v) AS s, grouping(k, x) AS g FROM t WHERE id > :a GROUP BY ROLLUP(k, x)";
  const Rows expected = db.Query(
      "SELECT k, x, sum(v), 0 FROM t WHERE id > 9 GROUP BY k, x UNION ALL "
      "SELECT k, NULL, sum(v), 1 FROM t WHERE id > 9 GROUP BY k UNION ALL "
      "SELECT NULL, NULL, sum(v), 3 FROM t WHERE id > 9");
  db.Execute(CreateSql("temp.r", rollup));
  CHECK(db.Query("SELECT * FROM r(9)") == expected);
  CHECK(db.LastPath() == absl::StrJoin({path, path, path}, "+"));
  CHECK(db.Query("SELECT * FROM r(9) WHERE g = 3") == Rows{expected.back()});
  CHECK(Call("c1, c2, c3, c4", "hashagg_query", rollup, ", 9") == expected);
  CHECK(Call("same", "hashagg_verify", rollup, ", 9") == Rows{"1"});
  CHECK(Call("count(*)", "hashagg_explain", rollup) == Rows{"3"});
}

TEST_CASE_METHOD(Tables, "The internal names cannot be misused", "[tables]") {
  CHECK(GetError(db.Hashed("SELECT k, rank() OVER () FROM t GROUP BY k")).empty());
  CheckError(db.Query("SELECT * FROM hashagg_groups_1(1, 0)"), "own use");
  CheckError(db.Query("SELECT hashagg_feed(k) FROM t"), "own use");
  CheckError(db.Hashed("SELECT hashagg_feed(k) FROM t GROUP BY k"), "own use");
  CHECK(db.Query("SELECT hashagg_subtype(1)") == Rows{"0"});
}

TEST_CASE("hashagg_signature names a query's columns and parameters", "[tables]") {
  CHECK(Database().Query(R"(SELECT CAST(hashagg_signature('SELECT :a AS x, ? AS y') AS TEXT) =
                                   '{"columns":["x","y"],"parameters":[":a",null]}')") ==
        Rows{"1"});
}

TEST_CASE("The internal names of hashagg_rewrite check their arguments", "[tables]") {
  Database db;
  for (const std::string table : {"hashagg_rows", "hashagg_wide_rows"}) {
    CHECK(db.Query("SELECT c1, c2 FROM " + table + "(hashagg_arguments('SELECT ?', 5))") ==
          Rows{"5|NULL"});
    CheckError(db.Query("SELECT c1 FROM " + table), "no query solution");
    for (const char* argument : {"'SELECT 1'", "hashagg_arguments()", "hashagg_arguments(1)"})
      CheckError(db.Query(absl::StrCat("SELECT c1 FROM ", table, "(", argument, ")")), "only for");
  }
}

TEST_CASE("Every SQL name that hashagg adds is tested in this file", "[tables]") {
  std::ifstream file(HASHAGG_SOURCE_DIR "/tests/api/tables_test.cc");
  const std::string tests(std::istreambuf_iterator<char>(file), {});
  const char* const list =
      "SELECT name FROM pragma_function_list UNION SELECT name FROM pragma_module_list";
  Database db;
  const StatementResult with = RunStatement(db.get(), list);
  sqlite3_reset_auto_extension();
  sqlite3* plain = nullptr;
  sqlite3_open(":memory:", &plain);
  const StatementResult without = RunStatement(plain, list);
  sqlite3_close(plain);

  const Rows names = db.Query(list);
  REQUIRE(names.size() == with.rows.size());
  CHECK(names.size() > without.rows.size() + 5);
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::count(without.rows.begin(), without.rows.end(), with.rows[i]) > 0) continue;
    const std::string name = names[i].substr(1, names[i].size() - 2);
    CAPTURE(name);
    CHECK(absl::StrContains(tests, name));
  }
}

}  // namespace
}  // namespace hashagg::test
