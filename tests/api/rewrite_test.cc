// hashagg_rewrite(), with the original statement as the oracle.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

constexpr char kGrouping[] = "SELECT k, name, sum(v) FROM t GROUP BY k, name";

std::optional<std::string> Rewrite(Database& db, const std::string& sql) {
  Cursor cursor(db, "SELECT hashagg_rewrite(?)");
  sqlite3_bind_text(cursor.get(), 1, sql.data(), static_cast<int>(sql.size()), SQLITE_STATIC);
  REQUIRE(cursor.Step());
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(cursor.get(), 0));
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

std::string RequireRewrite(Database& db, const std::string& sql) {
  const std::optional<std::string> rewritten = Rewrite(db, sql);
  CAPTURE(sql);
  REQUIRE(rewritten);
  return *rewritten;
}

// Returns each column's name and declared type, then each parameter's name.
std::vector<std::string> DescribeSignature(sqlite3_stmt* statement) {
  const auto or_none = [](const char* text) { return text != nullptr ? text : "(none)"; };
  std::vector<std::string> lines;
  lines.reserve(sqlite3_column_count(statement));
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    lines.push_back(absl::StrCat(sqlite3_column_name(statement, column), " ",
                                 or_none(sqlite3_column_decltype(statement, column))));
  }
  for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index)
    lines.emplace_back(or_none(sqlite3_bind_parameter_name(statement, index)));
  return lines;
}

void CheckEquivalent(Database& db, const std::string& sql, const std::string& rewritten,
                     const std::vector<std::string>& arguments = {}) {
  CAPTURE(sql, rewritten);
  const StatementResult actual = RunStatement(db.get(), rewritten, arguments);
  CHECK(FindDifference(RunStatement(db.get(), sql, arguments), actual).empty());
  CHECK(DescribeSignature(Cursor(db, rewritten).get()) == DescribeSignature(Cursor(db, sql).get()));
}

struct RewriteFixture {
  RewriteFixture() {
    CreateRows(db, 2000);
    Configure(db, "min_rows", 1000);
  }

  void CheckDirect(const std::string& sql, const std::vector<std::string>& arguments = {}) {
    db.Query("SELECT * FROM hashagg_query('SELECT 1')");
    CheckEquivalent(db, sql, RequireRewrite(db, sql), arguments);
    CAPTURE(sql);
    CHECK(db.LastPath().starts_with("direct"));
  }

  TempDirectory directory;
  std::string path = directory.File("rewrite.db");
  Database db{path};
};

TEST_CASE_METHOD(RewriteFixture, "A rewritten query has the same columns and rows", "[rewrite]") {
  db.Execute(
      "ALTER TABLE t ADD COLUMN d \"odd `type\"(10, 2) DEFAULT 1;"
      "CREATE VIEW totals AS SELECT k, d, count(*) AS n FROM t GROUP BY k");
  std::string wide = "SELECT k";
  for (int i = 0; i < 300; ++i) absl::StrAppend(&wide, ", name");
  for (const std::string& sql : std::vector<std::string>{
           kGrouping,
           R"(/* a */ SELECT k, k, t.k, count(*), count(*), d "a""`'b" FROM t GROUP BY 1; -- b)",
           "SELECT k, rowid, max(v) -- comment\n FROM t GROUP BY k ORDER BY 3 DESC LIMIT 3",
           "SELECT k, count(*) FROM t GROUP BY k UNION ALL SELECT name, max(v) FROM t GROUP BY 1",
           "SELECT k, sum(x) FROM t GROUP BY k UNION SELECT 'a', 2 ORDER BY 1 COLLATE NOCASE",
           "SELECT k, rank() OVER w FROM t GROUP BY k WINDOW w AS (ORDER BY sum(x))",
           "WITH g AS (SELECT name, count(*) FROM t GROUP BY 1) SELECT * FROM g",
           "SELECT *, max(v) FROM t GROUP BY k",
           "SELECT * FROM totals",
           "SELECT n FROM (SELECT 1), totals",
           "SELECT DISTINCT name FROM t",
           wide + " FROM t GROUP BY k, name",
       })
    CheckDirect(sql);
}

TEST_CASE_METHOD(RewriteFixture, "A rewritten query has the same parameters", "[rewrite]") {
  CheckDirect("SELECT k, :b, sum(v * ?4), ?, @c, :b, ?1 FROM t WHERE x > $d GROUP BY k LIMIT ?",
              {"'b'", "2", "3", "0.5", "x'00ff'", "NULL", "4", "5"});
  for (const int count : {17, 127, 1500}) {
    std::vector<std::string> arguments;
    arguments.reserve(count);
    for (int i = 0; i < count; ++i) arguments.push_back(i % 2 == 0 ? "NULL" : absl::StrCat(i));
    CheckDirect(
        absl::StrCat("SELECT k, count(*) FROM t WHERE id + 0 IN (",
                     absl::StrJoin(std::vector<std::string>(count, "?"), ", "), ") GROUP BY k"),
        arguments);
  }
}

TEST_CASE_METHOD(RewriteFixture, "A rewritten query rejects a bound pointer", "[rewrite]") {
  Cursor cursor(db, RequireRewrite(db, "SELECT k, count(?) FROM t GROUP BY k"));
  sqlite3_bind_pointer(cursor.get(), 1, &cursor, "cursor", nullptr);
  CHECK_FALSE(cursor.Step());
  CHECK(absl::StrContains(sqlite3_errmsg(db.get()), "sqlite3_bind_pointer"));
  CHECK_FALSE(Rewrite(db, "SELECT k, count(*) FROM t, pragma_table_info(?) GROUP BY k"));
}

TEST_CASE_METHOD(RewriteFixture, "A rewritten query has the same errors", "[rewrite]") {
  const std::string overflow = "SELECT sum(9223372036854775807) FROM t GROUP BY k";
  CheckEquivalent(db, overflow, RequireRewrite(db, overflow));
  const std::string rewritten = RequireRewrite(db, kGrouping);
  db.Execute("DROP TABLE t");
  CHECK(db.Query(rewritten) == db.Query(kGrouping));
}

TEST_CASE_METHOD(RewriteFixture, "The first arm of a rewritten query never runs", "[rewrite]") {
  int call_count = 0;
  DefineCounter(db, "counted", 0, &call_count);
  Configure(db, "min_rows", 0);
  const std::string rewritten =
      RequireRewrite(db,
                     "WITH m AS MATERIALIZED (SELECT k, count(*) AS n FROM t GROUP BY k), "
                     "c AS MATERIALIZED (SELECT counted(1) AS one) SELECT k, n, one FROM m, c");
  CHECK(db.Query(rewritten).size() == 7);
  CHECK(call_count == 1);
}

TEST_CASE_METHOD(RewriteFixture, "Grouping sets are rewritten at any size", "[rewrite]") {
  Configure(db, "min_rows", 1'000'000);
  const std::string rewritten = RequireRewrite(
      db, "SELECT k, count(*) FROM t WHERE id > ? AND x IS NOT :a GROUP BY ROLLUP(k)");
  CHECK(DescribeSignature(Cursor(db, rewritten).get()) ==
        std::vector<std::string>{"k INTEGER", "count(*) (none)", "(none)", ":a"});
  CHECK(RunStatement(db.get(), rewritten, {"0", "-1"}).rows.size() == 8);
  CHECK_FALSE(Rewrite(db, "SELECT grouping(x) FROM t GROUP BY ROLLUP(k)"));
}

TEST_CASE_METHOD(RewriteFixture, "Anything but one valid grouping is not rewritten", "[rewrite]") {
  Configure(db, "min_rows", GENERATE(0, 1000));
  for (const std::string& sql : std::vector<std::string>{
           "",
           "SELECT * FROM t WHERE id = 1",
           "SELECT 'GROUP BY', max(k, x) FROM t",
           "SELECT missing FROM t GROUP BY k",
           "SELECT k FROM t GROUP BY",
           "SELECT k FROM t GROUP BY k; SELECT 1",
           "WITH g AS (SELECT k FROM t GROUP BY k) DELETE FROM t WHERE k IN g",
           "EXPLAIN SELECT k FROM t GROUP BY k",
           "PRAGMA query_only = 1",
           "SELECT count(*) FROM hashagg_last_run",
           RequireRewrite(db, kGrouping),
       }) {
    CAPTURE(sql);
    CHECK_FALSE(Rewrite(db, sql));
  }
  CHECK(db.Query("SELECT hashagg_rewrite(NULL), hashagg_rewrite(1)") == Rows{"NULL|NULL"});
  CHECK(Number(db, "PRAGMA query_only") == 0);
}

TEST_CASE_METHOD(RewriteFixture, "min_rows is compared with the rows read", "[rewrite]") {
  db.Execute(
      "ALTER TABLE t ADD COLUMN parent; ALTER TABLE t ADD COLUMN flag;"
      "UPDATE t SET parent = id % 100 + 1, flag = id % 10 > 0;"
      "CREATE INDEX by_parent ON t(parent); CREATE INDEX by_flag ON t(flag);"
      "CREATE TABLE p(id INTEGER PRIMARY KEY, label);"
      "INSERT INTO p SELECT id * 1000000, k FROM t WHERE id <= 100");
  const auto [sql, is_large] = GENERATE(table<const char*, bool>({
      {"SELECT k, sum(x) FROM t GROUP BY k", true},
      {"SELECT label, count(*) FROM p GROUP BY 1", false},
      {"SELECT k, sum(x) FROM t WHERE id = ? GROUP BY k", false},
      {"SELECT k, sum(x) FROM t WHERE id BETWEEN 5 AND 50 GROUP BY k", false},
      {"SELECT k, sum(x) FROM t WHERE id > 50 GROUP BY k", true},
      {"SELECT k, sum(x) FROM t WHERE id > ? GROUP BY k", true},
      {"SELECT k, sum(x) FROM t AS a WHERE a.parent = ? GROUP BY k", false},
      {"SELECT k, sum(x) FROM t WHERE parent = ? OR parent = ? + 1 OR id = 3 GROUP BY k", false},
      {"SELECT k, sum(x) FROM t WHERE flag = ? GROUP BY k", true},
      {"SELECT k, sum(x) FROM t WHERE flag = 0 GROUP BY k", false},
      {"SELECT label, sum(x) FROM p CROSS JOIN t ON parent = p.label GROUP BY 1", true},
      {"SELECT label, sum(x) FROM p JOIN t ON parent = p.label WHERE p.id = ? GROUP BY 1", false},
      {"SELECT id, (SELECT sum(label) FROM p) FROM t", false},
      {"SELECT count(*) FROM t", false},
      {"SELECT max(parent) FROM t", false},
  }));
  CAPTURE(sql);
  CHECK(Rewrite(db, sql).has_value() == is_large);
  Configure(db, "min_rows", 0);
  CHECK(Rewrite(db, sql));
}

TEST_CASE_METHOD(RewriteFixture, "A table of exactly min_rows rows is rewritten", "[rewrite]") {
  Configure(db, "min_rows", 2001);
  CHECK_FALSE(Rewrite(db, kGrouping));
  CHECK(Number(db, absl::StrCat("SELECT hashagg_rewrite('", kGrouping, "', 2000) NOTNULL")) == 1);
  db.Execute("INSERT INTO t(k) VALUES (1)");
  CHECK(Rewrite(db, kGrouping));
}

TEST_CASE_METHOD(RewriteFixture, "A rewrite needs no write and leaves no lock", "[rewrite]") {
  Database reader("file:" + path + "?mode=ro");
  reader.Execute("PRAGMA query_only = 1");
  Configure(reader, "min_rows", 1000);
  for (const char* sql : {kGrouping, "SELECT *, max(v) FROM t GROUP BY k"}) {
    CheckEquivalent(reader, sql, RequireRewrite(reader, sql));
    CHECK(reader.LastPath() == "direct");
  }
  db.Execute("BEGIN EXCLUSIVE; DELETE FROM t WHERE k = 1");
  CheckEquivalent(db, kGrouping, RequireRewrite(db, kGrouping));
  CHECK(db.LastPath() == "feed");
  db.Execute("COMMIT");
}

TEST_CASE_METHOD(RewriteFixture, "A rewritten statement survives schema changes", "[rewrite]") {
  const std::string sql = GENERATE(kGrouping, "SELECT *, max(v) FROM t GROUP BY k");
  const std::string rewritten = RequireRewrite(db, sql);
  Cursor statement(db, rewritten);
  Database other(path);
  Database& writer = GENERATE(true, false) ? db : other;
  for (const char* change :
       {"ALTER TABLE t ADD COLUMN added DATE DEFAULT 5", "CREATE INDEX by_x ON t(x)",
        "ALTER TABLE t RENAME COLUMN added TO renamed", "ALTER TABLE t DROP COLUMN renamed",
        "ALTER TABLE t RENAME TO u; CREATE TABLE t AS SELECT v, CAST(k AS TEXT) k, name FROM u"}) {
    CAPTURE(change);
    writer.Execute(change);
    size_t row_count = 0;
    while (statement.Step()) ++row_count;
    CHECK(sqlite3_reset(statement.get()) == SQLITE_OK);
    CHECK(row_count == db.Query(sql).size());
    CHECK(DescribeSignature(statement.get()) == DescribeSignature(Cursor(db, sql).get()));
    CheckEquivalent(db, sql, rewritten);
    CHECK(db.LastPath() == "direct");
  }
}

TEST_CASE_METHOD(RewriteFixture, "Repeated names with * are rewritten only at 0", "[rewrite]") {
  const std::string sql = "SELECT k, * FROM t GROUP BY k";
  CHECK_FALSE(Rewrite(db, sql));
  Configure(db, "min_rows", 0);
  CheckDirect(sql);
}

TEST_CASE("Rewrites register a bounded number of tables", "[rewrite]") {
  Database db;
  db.Execute("CREATE TABLE t(k)");
  Configure(db, "min_rows", 0);
  const auto count_modules = [&] { return db.Query("PRAGMA module_list").size(); };
  const size_t initial_count = count_modules();
  RequireRewrite(db, "SELECT k, count(*) FROM t GROUP BY k");
  CHECK(count_modules() == initial_count);
  for (int i = 0; i < 1010; ++i) RequireRewrite(db, absl::StrCat("SELECT *, sum(", i, ") FROM t"));
  CHECK(count_modules() == initial_count + 1000);
}

TEST_CASE_METHOD(RewriteFixture, "An authorizer that hides hashagg prevents it", "[rewrite]") {
  int verdict = GENERATE(SQLITE_DENY, SQLITE_IGNORE);
  const auto authorize = [](void* verdict, int action, const char* table, const char*, const char*,
                            const char*) {
    const bool is_internal = action == SQLITE_READ && std::strncmp(table, "hashagg_", 8) == 0;
    return is_internal ? *static_cast<int*>(verdict) : SQLITE_OK;
  };
  sqlite3_set_authorizer(db.get(), authorize, &verdict);
  CHECK_FALSE(Rewrite(db, kGrouping));
  CHECK_FALSE(Rewrite(db, "SELECT *, max(v) FROM t GROUP BY k"));
}

}  // namespace
}  // namespace hashagg::test
