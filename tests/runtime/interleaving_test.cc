// Schema changes before a statement that reads a hashagg table, and writes between its rows.
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

constexpr char kSums[] = "SELECT k, sum(v) AS total FROM t GROUP BY k";

// Runs `sql` to its end, with `write` after `row_count` rows.
Rows ReadAcrossWrite(Database& db, const std::string& sql, size_t row_count,
                     const std::string& write) {
  Cursor cursor(db, sql);
  Rows rows;
  while (cursor.Step()) {
    std::string& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(cursor.get()); ++i) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(cursor.get(), i));
      absl::StrAppend(&row, text != nullptr ? text : "NULL", "|");
    }
    if (rows.size() == row_count) db.Execute(write);
  }
  if (sqlite3_errcode(db.get()) != SQLITE_DONE) rows.emplace_back(sqlite3_errmsg(db.get()));
  return rows;
}

// Returns the paths of the hashed run.
std::string CheckAcrossWrite(const std::string& setup, const std::string& sql,
                             const std::string& write) {
  CAPTURE(setup, sql, write);
  const TempDirectory directory;
  Database native(directory.File("native.db"));
  Database hashed(directory.File("hashed.db"));
  native.Execute(setup);
  hashed.Execute(absl::StrCat(setup, ";", CreateSql("temp.h", sql)));
  const Rows expected = ReadAcrossWrite(native, sql, 1, write);
  REQUIRE(expected.size() > 2);
  CHECK(ReadAcrossWrite(hashed, "SELECT * FROM h", 1, write) == expected);
  return hashed.LastPath();
}

TEST_CASE("A projection that fails late continues from the same groups", "[interleaving]") {
  const char* setup =
      "CREATE TABLE t(g, j); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE "
      "i < 5000) "
      "INSERT INTO t SELECT i, iif(i = 4900, 'plain', '{\"a\":1}') FROM n";
  for (const char* result : {"CASE WHEN max(j) LIKE '{%' THEN json_extract(max(j), '$.a') END",
                             "json_extract(max(j), '$.a')"}) {
    CHECK(CheckAcrossWrite(setup, absl::StrCat("SELECT g, ", result, " FROM t GROUP BY g"),
                           "DELETE FROM t WHERE g <= 100") == "direct");
  }
}

TEST_CASE("A grouping that starts after a commit reads that commit", "[interleaving]") {
  const char* journal = GENERATE("WAL", "DELETE");
  const std::string setup = absl::StrCat("PRAGMA journal_mode = ", journal,
                                         "; CREATE TABLE a(g); INSERT INTO a VALUES (1), (2), (3); "
                                         "CREATE TABLE t(g, v); INSERT INTO t VALUES (1, 10)");
  const char* filter = GENERATE("", "WHERE g IN (SELECT g FROM a)");
  const char* write =
      GENERATE("UPDATE t SET v = 11", "INSERT INTO t SELECT g, zeroblob(9000) FROM a",
               "BEGIN; UPDATE t SET v = 11");
  const std::string sql =
      absl::StrCat("SELECT g, count(*) FROM a GROUP BY g UNION ALL SELECT g, sum(v) FROM t ",
                   filter, " GROUP BY g");
  CHECK_FALSE(CheckAcrossWrite(setup, sql, write).contains("native"));
}

TEST_CASE("An arm that shares a scan sees a write before its first row", "[interleaving]") {
  const char* write = GENERATE("DELETE FROM t WHERE g = 2", "BEGIN; INSERT INTO t VALUES (3)");
  const std::string paths = CheckAcrossWrite(
      "CREATE TABLE t(g); INSERT INTO t VALUES (1), (2)",
      "SELECT g, count(*) FROM t GROUP BY g UNION ALL SELECT g, count(*) FROM t GROUP BY g", write);
  CHECK_FALSE(paths.contains("native"));
}

TEST_CASE("A grouping that fails after a write falls back alone", "[interleaving]") {
  const std::string tables =
      "CREATE TABLE a(g); INSERT INTO a VALUES (1), (2), (3); CREATE TABLE t(k, v, s COLLATE "
      "NOCASE);"
      "INSERT INTO t VALUES (2, 9223372036854775807, 'b'), (1, 5, 'B'), (2, 1, 'A'), (2, 0.5, "
      "'a'), (3, 1, NULL);"
      "PRAGMA temp_store = MEMORY; SELECT hashagg_config('memory_limit', 1)";
  const char* format =
      GENERATE("$0", "PRAGMA encoding = 'UTF-16le'; $0", "$0; BEGIN; UPDATE a SET g = g");
  const std::string setup = absl::Substitute(format, tables);
  const char* arm = GENERATE(
      "SELECT k, total(v) FROM t GROUP BY k", "SELECT s, count(DISTINCT s) FROM t GROUP BY s",
      "SELECT s, max(v) FROM t GROUP BY k HAVING count(*) FILTER (WHERE s = 'a') < 9",
      "SELECT * FROM (SELECT k, min(s) FROM t GROUP BY k ORDER BY k DESC LIMIT 2)",
      "SELECT s, json_group_object(k, v) FROM t GROUP BY s", "SELECT DISTINCT s, 1 FROM t");
  const std::string paths = CheckAcrossWrite(
      setup, absl::StrCat("SELECT g, g FROM a UNION ALL ", arm), "DELETE FROM a WHERE g = 1");
  CHECK(paths == "native");
}

TEST_CASE("An INSERT does not feed its rows back into the query", "[interleaving]") {
  const char* sql = GENERATE(
      "SELECT k + 1, count(*) FROM t WHERE k < 50 GROUP BY k",
      "SELECT v, count(*) FROM t GROUP BY v UNION ALL SELECT v, count(*) FROM t GROUP BY v");
  const std::string reader =
      GENERATE(true, false) ? "SELECT * FROM h"
                            : absl::StrCat("SELECT c1, c2 FROM hashagg_query(", Quote(sql), ")");
  Database native;
  Database hashed;
  for (Database* db : {&native, &hashed})
    db->Execute(
        "CREATE TABLE t(k, v); CREATE INDEX i ON t(k); INSERT INTO t VALUES (1, 1), (3, 1), (5, "
        "2), (7, 2)");
  native.Execute(absl::StrCat("INSERT INTO t ", sql));
  hashed.Execute(absl::StrCat(CreateSql("temp.h", sql), "; INSERT INTO t ", reader));
  CHECK(hashed.Query("SELECT * FROM t") == native.Query("SELECT * FROM t"));
}

struct StaleSchema {
  StaleSchema() {
    db.Execute(absl::StrCat(
        "CREATE TABLE t(k, v); INSERT INTO t VALUES (2, 1), (1, 2), (2, 3); CREATE TABLE log(x);"
        "CREATE TEMP TABLE keys(k INT) STRICT; INSERT INTO keys VALUES (1);"
        "ATTACH '",
        directory.File("aux.db"), "' AS aux; CREATE TABLE aux.y(k); INSERT INTO y VALUES (1);",
        CreateSql("temp.h", kSums), "; SELECT * FROM h"));
  }

  void ChangeSchema(const char* file = "main.db") {
    Database(directory.File(file)).Execute("VACUUM");
  }

  const TempDirectory directory;
  Database db{directory.File("main.db")};
};

TEST_CASE_METHOD(StaleSchema, "CREATE TEMP TABLE AS survives another connection's VACUUM",
                 "[interleaving]") {
  const char* begin =
      GENERATE("SELECT 1", "BEGIN", "BEGIN IMMEDIATE", "SAVEPOINT s; INSERT INTO keys VALUES (7)");
  ChangeSchema();
  db.Execute(absl::StrCat(
      begin, "; CREATE TEMP TABLE copy AS SELECT * FROM h; INSERT INTO log VALUES (1)"));
  CHECK(db.Query("SELECT * FROM copy") == Rows{"1|2", "2|4"});
  CHECK(Number(db, "SELECT count(*) FROM keys WHERE k = 7") ==
        (absl::StrContains(begin, "keys") ? 1 : 0));
  CHECK((sqlite3_get_autocommit(db.get()) != 0) == absl::StartsWith(begin, "SELECT"));
}

TEST_CASE_METHOD(StaleSchema, "hashagg_query survives a change to an attached schema",
                 "[interleaving]") {
  Database(directory.File("aux.db")).Execute("CREATE TABLE z(k); INSERT INTO z VALUES (4)");
  const char* table = GENERATE("y", "z");
  db.Execute(absl::StrCat(
      "CREATE TEMP TABLE copy AS SELECT c2 FROM hashagg_query('SELECT k, count(*) FROM ", table,
      " GROUP BY k')"));
  CHECK(db.Query("SELECT * FROM copy") == Rows{"1"});
}

TEST_CASE_METHOD(StaleSchema, "A reused statement survives another connection's VACUUM",
                 "[interleaving]") {
  const char* sql = GENERATE("SELECT k FROM @ WHERE k IN (SELECT k FROM aux.y)",
                             "SELECT k FROM @ UNION ALL SELECT k FROM keys",
                             "SELECT (SELECT k FROM y) FROM keys JOIN @ USING (k)",
                             "SELECT k FROM keys UNION ALL SELECT k FROM @",

                             "INSERT INTO keys SELECT k + 10 FROM @ RETURNING k");
  CAPTURE(sql);
  const Rows expected = db.Query(absl::StrReplaceAll(sql, {{"@", absl::StrCat("(", kSums, ")")}}));
  Cursor cursor(db, absl::StrReplaceAll(sql, {{"@", "h"}}));
  for (int run = 0; run < 3; ++run) {
    ChangeSchema();
    Rows rows;
    while (cursor.Step()) rows.push_back(absl::StrCat(cursor[0]));
    CHECK(sqlite3_reset(cursor.get()) == SQLITE_OK);
    CHECK(rows == expected);
  }
}

TEST_CASE_METHOD(StaleSchema, "A statement that has returned rows is not restarted",
                 "[interleaving]") {
  const char* sql = "SELECT k FROM keys UNION ALL SELECT k FROM h UNION ALL SELECT k FROM y";
  const Rows expected = {"1", "1", "2", "1"};
  ChangeSchema();
  // Older hosts expire every statement when they reload a schema that has a virtual table.
  const Rows aborted = {"1", "1", "2", "error: abort due to ROLLBACK"};
  CHECK(db.Query(sql) == (sqlite3_libversion_number() < 3'044'000 ? aborted : expected));
  CHECK(db.Query(sql) == expected);
}

}  // namespace
}  // namespace hashagg::test
