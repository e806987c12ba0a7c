// A cached plan is reused, and is dropped when anything that it rests on changes.
#include <string_view>

#include "tests/api/support.h"
#include "tests/sqlite/authorizer.h"

extern "C" int sqlite3_hashagg_init(sqlite3*, char**, const sqlite3_api_routines*);

namespace hashagg::test {
namespace {

// Counts the statements that read the definition of a table, which only planning runs.
struct CachedQuery {
  explicit CachedQuery(
      std::string query_sql = "SELECT name, sum(v), max(abs(x)) FROM t WHERE k > 2 GROUP BY name")
      : sql(std::move(query_sql)) {
    CreateRows(db, 300);
    db.Execute(CreateSql("temp.h", sql));
    const auto count_planning = [](unsigned, void* count, void* statement, void*) {
      *static_cast<int*>(count) +=
          static_cast<int>(std::string_view(sqlite3_sql(static_cast<sqlite3_stmt*>(statement)))
                               .contains("table_xinfo"));
      return 0;
    };
    sqlite3_trace_v2(db.get(), SQLITE_TRACE_STMT, count_planning, &planning_count);
    REQUIRE(RunAndCheck());
    REQUIRE_FALSE(RunAndCheck());
  }

  // Returns whether the query was planned again.
  bool RunAndCheck() {
    planning_count = 0;
    CHECK(db.Query("SELECT * FROM h") == db.Query(sql));
    return planning_count > 0;
  }

  const std::string sql;
  int planning_count = 0;
  TempDirectory directory;
  Database db{directory.File("a.db")};
};

TEST_CASE("A cached plan reads the current rows under the current settings", "[plan_cache]") {
  CachedQuery query;
  query.db.Execute("UPDATE t SET v = v / 3");
  CHECK_FALSE(query.RunAndCheck());
  CHECK(query.db.LastPath() == "direct");
  Configure(query.db, "direct_scan", 0);
  query.RunAndCheck();
  CHECK(query.db.LastPath() == "feed");
}

TEST_CASE("A decision to run natively is cached", "[plan_cache]") {
  CachedQuery query("SELECT id, sum(v) FROM t GROUP BY id");
  CHECK(query.db.LastPath() == "native");
}

TEST_CASE("A change of schema or of a pragma replaces a cached plan", "[plan_cache]") {
  const char* change = GENERATE("CREATE INDEX t_k ON t(k DESC)",
                                "ALTER TABLE t DROP x; ALTER TABLE t ADD x DEFAULT 7", "VACUUM",
                                "CREATE INDEX t_k ON t(k); ANALYZE");
  CAPTURE(change);
  CachedQuery query;
  if (GENERATE(false, true)) {
    Database(query.directory.File("a.db")).Execute(change);
  } else {
    query.db.Execute(change);
  }
  CHECK(query.RunAndCheck());

  query.db.Execute(
      "CREATE TEMP TABLE t AS SELECT * FROM main.t LIMIT 0; DROP TABLE temp.t; PRAGMA "
      "reverse_unordered_selects = ON");
  query.RunAndCheck();
  CHECK(query.db.LastPath() == "native");
}

TEST_CASE("A function that overrides a built-in replaces a cached plan", "[plan_cache]") {
  CachedQuery query;
  const auto return_one = [](sqlite3_context* context, int, sqlite3_value**) {
    sqlite3_result_int(context, 1);
  };
  const int argument_count = GENERATE(1, -1);
  const int encoding = GENERATE(SQLITE_UTF8, SQLITE_UTF16LE);
  sqlite3_create_function(query.db.get(), "abs", argument_count, encoding, nullptr, return_one,
                          nullptr, nullptr);
  CAPTURE(argument_count, encoding);
  query.RunAndCheck();
}

TEST_CASE("A replaced collation replaces a cached plan", "[plan_cache]") {
  CachedQuery query;
  const auto compare_sizes = [](void*, int left_size, const void*, int right_size, const void*) {
    return left_size - right_size;
  };
  sqlite3_create_collation(query.db.get(), "NOCASE", SQLITE_UTF8, nullptr, compare_sizes);
  query.RunAndCheck();
  CHECK(query.db.LastPath() == "native");
}

TEST_CASE("An authorizer applies to a cached plan", "[plan_cache]") {
  CachedQuery query;
  {
    const Authorizer authorizer(query.db, GENERATE(SQLITE_IGNORE, SQLITE_DENY), SQLITE_READ, "v");
    query.RunAndCheck();
  }
  query.RunAndCheck();
  CHECK(query.db.LastPath() == "direct");
}

TEST_CASE("The plan cache survives an application that finalizes every statement", "[plan_cache]") {
  CachedQuery query;
  while (sqlite3_stmt* statement = sqlite3_next_stmt(query.db.get(), nullptr))
    sqlite3_finalize(statement);
  CHECK(query.RunAndCheck());
  CHECK_FALSE(query.RunAndCheck());
}

TEST_CASE("The plan cache does not keep a connection from closing", "[plan_cache]") {
  const Database initializer;
  sqlite3* db = nullptr;
  REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
  REQUIRE(sqlite3_hashagg_init(db, nullptr, GetLinkedApi()) == SQLITE_OK);
  CHECK(sqlite3_exec(db,
                     "CREATE TABLE t(k); SELECT * FROM hashagg_query('SELECT k FROM t GROUP BY k')",
                     nullptr, nullptr, nullptr) == SQLITE_OK);
  CHECK(sqlite3_close(db) == SQLITE_OK);
}

}  // namespace
}  // namespace hashagg::test
