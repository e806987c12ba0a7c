#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <atomic>
#include <functional>

#include "tests/suites/oracle.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"
#include "tests/support/skip.h"

namespace hashagg::test {
namespace {

constexpr char kTable[] = "CREATE TABLE t(id INTEGER PRIMARY KEY, k INT, v REAL, s TEXT)";
constexpr char kQuery[] = "SELECT k, sum(v), group_concat(s) FROM t GROUP BY k";

std::string Fill(const std::string& table = "t") {
  return absl::StrCat(
      ";WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO ", table,
      "(id, k, v, s) SELECT i, i * i % 7, 1.0 / i, 's' || (i % 11) FROM n;");
}

void CheckPath(Database& db, const std::string& sql, const std::string& path) {
  CAPTURE(sql);
  // Otherwise both sides would return the same error, and the path would be an earlier query's.
  REQUIRE(RunStatement(db.get(), "EXPLAIN " + sql).error.empty());
  CHECK(db.Hashed(sql) == db.Query(sql));
  CAPTURE(db.Query("SELECT reason FROM hashagg_last_run"));
  CHECK(db.LastPath() == path);
}

TEST_CASE("Each form of storage is read directly", "[plan]") {
  const std::string filled = kTable + Fill();
  const std::string setups[] = {
      filled,
      "PRAGMA page_size = 512;" + filled,
      "PRAGMA page_size = 65536;" + filled,
      "PRAGMA journal_mode = WAL;" + filled,
      "PRAGMA auto_vacuum = FULL;" + filled + "DELETE FROM t WHERE id % 500 < 300",
      filled + "UPDATE t SET s = s || printf('%.5000c', 'x') WHERE id % 97 = 0",
      kTable + (" WITHOUT ROWID" + Fill()),
      kTable + (" STRICT" + Fill()),
      filled + "ALTER TABLE t DROP s; ALTER TABLE t ADD s TEXT DEFAULT 1.50",
      filled + "ALTER TABLE t DROP s; ALTER TABLE t ADD s AS (CASE WHEN k > 1 THEN id END)",
      "CREATE TABLE t(id, k, twice AS (2 * k) STORED, v, s)" + Fill()};
  for (const std::string& setup : setups) {
    CAPTURE(setup);
    const TempDirectory directory;
    Database db(directory.File("a.db"));
    db.Execute(setup);
    CheckPath(db, kQuery, "direct");
  }
}

TEST_CASE("Attached, read-only and immutable files are read directly", "[plan]") {
  const TempDirectory directory;
  Database(directory.File("a.db")).Execute(kTable + Fill());
  for (const char* option : {"?mode=ro", "?immutable=1"}) {
    Database db("file:" + directory.File("a.db") + option);
    CheckPath(db, kQuery, "direct");
  }
  Database db;
  db.Execute("ATTACH " + Quote(directory.File("a.db")) + " AS other");
  CheckPath(db, kQuery, "direct");
}

TEST_CASE("Each plan takes its path", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(kTable + Fill() + "CREATE TABLE x(id INTEGER PRIMARY KEY, k INT, v REAL, s TEXT)" +
             Fill("x") + R"(
    CREATE INDEX x_k ON x(k);
    CREATE TABLE parent(k INTEGER PRIMARY KEY, name TEXT, code TEXT UNIQUE);
    INSERT INTO parent VALUES (1, 'b', 's1'), (2, 'a', 's2'), (4, 'b', 's3'), (5, 'c', NULL);
    CREATE VIEW recent AS SELECT k + 1 AS j, v FROM t WHERE s > 's3')");
  const std::pair<const char*, const char*> cases[] = {
      {"SELECT j, sum(v) FROM recent GROUP BY j", "direct"},
      {"WITH c AS (SELECT * FROM t WHERE k) SELECT s, avg(v) FROM c GROUP BY s", "direct"},
      {"SELECT a, sum(v) FROM (SELECT upper(s) AS a, v FROM t) GROUP BY a", "direct"},
      {"SELECT name, sum(v) FROM t JOIN parent USING(k) GROUP BY name", "direct"},
      {"SELECT name, sum(v) FROM t LEFT JOIN parent ON code = s GROUP BY name", "direct"},
      {"SELECT b.s, sum(a.v) FROM t a JOIN t b ON b.id = a.k GROUP BY b.s", "direct"},
      {"SELECT s, sum(v) FROM t WHERE id BETWEEN 100 AND 900 GROUP BY s", "direct"},
      {"SELECT s, rank() OVER (ORDER BY sum(v)) FROM t GROUP BY s", "direct"},
      {"SELECT * FROM (SELECT s, sum(v) AS a FROM t GROUP BY s) WHERE a > 0.5", "direct"},
      {"SELECT max(a) FROM (SELECT sum(v) AS a FROM t GROUP BY s)", "direct+feed"},
      // SQLite would seek the table for every entry of an index.
      {"SELECT k, sum(v) FROM x GROUP BY k", "direct"},
      {"SELECT k, count(s) FROM x GROUP BY k ORDER BY k DESC", "direct"},
      {"SELECT k, s, sum(v) FROM x GROUP BY k, s", "direct"},
      {"SELECT name, sum(v) FROM parent JOIN x USING(k) GROUP BY parent.k", "direct"},
      {"SELECT DISTINCT s FROM t LEFT JOIN parent USING(k) WHERE name IS NULL", "direct"},
      // A subquery that is the same for every row is a constant.
      {"SELECT s, sum(v) FROM t WHERE v > (SELECT avg(v) FROM t) GROUP BY s", "direct+direct"},
      {"SELECT s, sum(v) FROM t WHERE k + 0 NOT IN (SELECT k FROM parent) GROUP BY s", "direct"},
      {"SELECT s, sum(v) FROM t WHERE s = (SELECT code FROM parent WHERE k > 1) GROUP BY s",
       "direct"},
      {"SELECT s, sum(v) FROM t WHERE s = (SELECT code FROM parent WHERE k = t.k) GROUP BY s",
       "direct"},
      {"SELECT s, sum(v) FROM t WHERE k + 0 IN (SELECT id FROM x) GROUP BY s", "direct"},
      // Its own plan is the quicker one.
      {"SELECT s, sum(v) FROM x WHERE k = 3 GROUP BY s", "feed"},
      {"SELECT id, sum(v) FROM t GROUP BY id", "native"},
      // Only its own loops have its order.
      {"SELECT k, sum(v) FROM x WHERE abs(v) GROUP BY k, s", "feed"},
  };
  for (const auto& [sql, path] : cases) CheckPath(db, sql, path);
}

TEST_CASE("A search that finds most rows is replaced by a scan in the same order", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(kTable + Fill() + R"(
    ALTER TABLE t ADD at; ALTER TABLE t ADD late; ALTER TABLE t ADD part INT;
    UPDATE t SET at = 1000 + id / 3, late = iif(id = 2900, 1, id), part = (id + 9) / 10;
    CREATE INDEX t_k ON t(k); CREATE INDEX t_at ON t(at); CREATE INDEX t_late ON t(late);
    CREATE INDEX t_part ON t(part);
    CREATE TABLE parts(id INTEGER PRIMARY KEY, kind);
    INSERT INTO parts SELECT DISTINCT part, part % 3 + (part = 7) * 9 FROM t;
    CREATE TABLE few(id INTEGER PRIMARY KEY); INSERT INTO few VALUES (3), (9);
    CREATE TABLE keys(id INTEGER PRIMARY KEY); INSERT INTO keys SELECT DISTINCT k FROM t;
    CREATE TABLE c(k, id, v, PRIMARY KEY(k, id)) WITHOUT ROWID; INSERT INTO c SELECT k, id, v FROM t)");
  db.Execute(absl::StrCat("SELECT hashagg_config('threads', ", GENERATE(1, 4), ")"));
  const std::string join = " FROM parts CROSS JOIN t ON part = parts.id ";
  const std::pair<std::string, const char*> cases[] = {
      {"SELECT s, sum(v) FROM t WHERE k = 2 GROUP BY s", "direct"},
      {"SELECT s, sum(v) FROM t WHERE at > 1500 GROUP BY s", "direct"},
      {"SELECT s, sum(v) FROM t WHERE at > (SELECT max(v) + 1500 FROM t) GROUP BY s",
       "direct+direct"},
      {"SELECT id % 5, sum(v) FROM c WHERE k BETWEEN 1 AND 2 GROUP BY 1", "direct"},
      {"SELECT kind, sum(v)" + join + "WHERE kind < 2 GROUP BY kind", "direct"},
      // The index has another order, so the rows are sorted for the aggregates to which it matters.
      {"SELECT s, sum(id), max(v) FROM t WHERE k IN (1, 2) GROUP BY s", "direct"},
      {"SELECT s, sum(v) FROM t WHERE k IN (1, 2) GROUP BY s", "direct"},
      {"SELECT s, group_concat(id) FROM t WHERE late > 0 GROUP BY s", "direct"},
      {"SELECT DISTINCT s FROM t WHERE k IN (1, 2)", "direct"},
      {"SELECT kind, group_concat(t.id) FROM parts CROSS JOIN keys CROSS JOIN t"
       " ON part = parts.id AND +k = keys.id WHERE keys.id IN (0, 1, 2, 4)  GROUP BY kind",
       "direct"},
      // The search is selective.
      {"SELECT s, sum(v) FROM t WHERE at > 1990 GROUP BY s", "feed"},
      {"SELECT s, sum(v)" + join + "WHERE kind > 5 GROUP BY s", "feed"},
      {"SELECT s, sum(v) FROM few CROSS JOIN t ON part = few.id GROUP BY s", "feed"},
  };
  for (const auto& [sql, path] : cases) CheckPath(db, sql, path);
}

TEST_CASE("Rows that come in runs of one key give the same groups", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("CREATE TABLE t(id INTEGER PRIMARY KEY, k, v REAL, s TEXT)" + Fill() + R"(
    UPDATE t SET k = CASE id / 50 % 5 WHEN 0 THEN 1 WHEN 1 THEN 1.0 WHEN 2 THEN NULL
                                      WHEN 3 THEN 'a key of some length ' || (id / 700) ELSE id / 50 END)");
  for (const char* sql :
       {"SELECT k, count(*), sum(v), avg(id), s FROM t GROUP BY k",
        "SELECT k, max(id * 7 % 1001), s FROM t GROUP BY k",
        "SELECT k, id / 120, total(v), sum(id << 45) FROM t GROUP BY 1, 2",
        "SELECT a.k, b.s, total(a.id << 51) FROM t a LEFT JOIN t b ON b.id = a.k GROUP BY 1"})
    CheckPath(db, sql, "direct");

  // Newer hosts take a computed key from the group's first row, and `k` from min()'s row. hashagg
  // then falls back if a key is stored as both 1 and 1.0, as `k` is.
  const bool takes_key_from_first_row =
      db.Query(R"(SELECT column1 + 0, min(column2) FROM (VALUES (1, 2), (1.0, 1)) GROUP BY 1)") ==
      Rows{"1|1"};
  CheckPath(db, "SELECT k, id / 120, min(v), sum(id << 45) FROM t GROUP BY 1, 2",
            takes_key_from_first_row ? "native" : "direct");
}

TEST_CASE("The engine writes JSON arrays as SQLite does", "[plan]") {
  if (SkipIfHostOlderThan(3'038'000, "built-in JSON")) return;
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(kTable + Fill() + R"(
    UPDATE t SET s = iif(id % 2, NULL, char(id % 130, 233)) WHERE id % 3 = 0)");
  for (const char* sql : {"SELECT k, json_group_array(s), json_group_array(v) FROM t GROUP BY k",
                          "SELECT k, json_group_array(DISTINCT s) FROM t GROUP BY k",
                          "SELECT json_group_array(k + 1) FROM t WHERE v < 0"}) {
    CheckPath(db, sql, "direct");
    CHECK(db.Query("SELECT reason LIKE '%fastest%' FROM hashagg_last_run") == Rows{"1"});
  }
  CheckPath(db, "SELECT json_array(json_group_array(s)) FROM t GROUP BY k", "direct");
}

TEST_CASE("A whole real stays a real in the reader's sorter", "[plan]") {
  Database db;
  db.Execute(R"(CREATE TABLE u(a, b REAL AS (a + 1)); INSERT INTO u VALUES (0);
                CREATE VIRTUAL TABLE temp.g USING hashagg(SELECT count(*) AS n, b FROM u))");
  CHECK(db.Query("SELECT b FROM g ORDER BY +b DESC LIMIT 3") == db.Query("SELECT 1.0"));
}

TEST_CASE("In grouping sets, a rowid belongs to the one table that has one", "[plan]") {
  Database db;
  db.Execute(R"(CREATE TABLE a(k PRIMARY KEY) WITHOUT ROWID; INSERT INTO a VALUES (7);
                CREATE TABLE b(v); INSERT INTO b VALUES (0), (0))");
  CHECK(db.Hashed("SELECT k, max(rowid) FROM a, b GROUP BY ROLLUP(k)") == Rows{"7|2", "NULL|2"});
}

// The bytes that the main file gives while `action` runs.
size_t BytesRead(Database& db, const std::function<void()>& action) {
  static const sqlite3_io_methods* original;
  static std::atomic<size_t> bytes;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(db.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  sqlite3_io_methods counting = *file->pMethods;
  counting.xRead = [](sqlite3_file* from, void* out, int size, sqlite3_int64 offset) {
    bytes += size;
    return original->xRead(from, out, size, offset);
  };
  original = std::exchange(file->pMethods, &counting);
  const absl::Cleanup restore = [&] { file->pMethods = original; };
  action();
  return bytes.exchange(0);
}

TEST_CASE("A range of rowids reads only its own pages", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(kTable + Fill() + "UPDATE t SET s = printf('%.900c', s)");
  const auto bytes_for = [&](const std::string& rest) {
    const size_t bytes = BytesRead(db, [&] { db.Hashed("SELECT * FROM " + rest); });
    CHECK(db.LastPath() == "direct");
    return bytes;
  };
  CHECK(10 * bytes_for("t WHERE id BETWEEN 1000 AND 1100 GROUP BY k") < bytes_for("t GROUP BY k"));
}

TEST_CASE("An outer constraint on a key narrows the scan", "[plan]") {
  if (SkipIfHostOlderThan(3'038'000, "sqlite3_vtab_rhs_value")) return;
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(kTable + Fill() + "CREATE VIRTUAL TABLE temp.g USING hashagg(" + kQuery + ")");
  CHECK(db.Query("SELECT k FROM g WHERE k >= 2") == Rows{"2", "4"});
  CHECK(db.Query("SELECT path, groups FROM hashagg_last_run") == Rows{"'direct'|2"});
}

TEST_CASE("Groups in order of arrival are filtered after a spill", "[plan]") {
  Database db;
  db.Execute(kTable + Fill() + "SELECT hashagg_config('memory_limit', 1)");
  CheckPath(db, "SELECT DISTINCT k FROM t ORDER BY k DESC NULLS FIRST LIMIT 1", "feed");
}

TEST_CASE("Grouping sets keep the names of their parameters", "[plan]") {
  Database db;
  db.Execute(kTable + Fill() + R"(CREATE VIRTUAL TABLE temp.g USING hashagg(
    SELECT k, count(*) + :more FROM t WHERE id <= :last GROUP BY ROLLUP(k)))");
  CHECK(db.Query(R"(SELECT * FROM g WHERE ":last" = 1 AND ":more" = 5)") == Rows{"1|6", "NULL|6"});
  CHECK(db.Query("SELECT * FROM g(5)") == Rows{"error: hashagg: no value was given for :last"});
}

void OnSmallStack(std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
#if !defined(__SANITIZE_ADDRESS__) && defined(NDEBUG)
  pthread_attr_setstacksize(&attributes, size_t{256} << 10);
#endif
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, run, &action) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_CASE("Deep aliases and many grouping sets fit a small stack", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("CREATE TABLE t(x, a, b, c, d, e, f, g, h, i); INSERT INTO t(x) VALUES (1)");
  std::string of_x = "x";
  std::string of_y = "y";
  for (int i = 0; i < 180; ++i) {
    of_x += " + 1";
    of_y += " + 1";
  }
  const std::string deep =
      absl::StrCat("SELECT ", of_x, " AS y FROM t WHERE ", of_y, " GROUP BY y HAVING ", of_y);
  Rows rows;
  OnSmallStack([&] { rows = db.Hashed(deep); });
  CHECK(rows == Rows{"181"});
  OnSmallStack(
      [&] { rows = db.Hashed("SELECT sum(x) FROM t GROUP BY CUBE(a, b, c, d, e, f, g, h, i)"); });
  CHECK(rows == Rows(512, "1"));
}

TEST_CASE("Long chains of CTEs and views fit a small stack", "[plan]") {
  const std::string tail = GENERATE("", " GROUP BY k");
  const int length = GENERATE(12, 80);
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  std::string views = kTable + Fill() + "BEGIN; CREATE VIEW c0 AS SELECT * FROM t;";
  std::string with = "WITH c0 AS (SELECT * FROM t)";
  for (int i = 1; i <= length; ++i) {
    const std::string body = absl::StrCat("SELECT k, v + 1 AS v FROM c", i - 1, tail);
    absl::StrAppend(&views, "CREATE VIEW c", i, " AS ", body, ";");
    absl::StrAppend(&with, ", c", i, " AS (", body, ")");
  }
  db.Execute(views + "COMMIT");
  const std::string query = absl::StrCat(" SELECT k, sum(v) FROM c", length, " GROUP BY k");
  for (const std::string& sql : {query, with + query}) {
    Rows hashed;
    OnSmallStack([&] { hashed = db.Hashed(sql); });
    if (length == 12)
      CHECK(db.Query("SELECT 1 FROM hashagg_last_run WHERE code = 'query_too_large'").empty());
    CHECK(hashed == db.Query(sql));
  }
}

}  // namespace
}  // namespace hashagg::test
