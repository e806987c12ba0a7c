// Functions that the host evaluates inside the direct scan, and the rows for which it does so.
#include <absl/strings/str_cat.h>

#include <string>
#include <string_view>
#include <thread>

#include "tests/api/support.h"
#include "tests/sqlite/authorizer.h"

namespace hashagg::test {
namespace {

// A file database with the table t of CreateRows(), and the deterministic function counted(x).
class HostCallFixture {
 public:
  explicit HostCallFixture(int row_count = 3000) {
    CreateRows(db, row_count);
    DefineCounter(db, "counted", SQLITE_DETERMINISTIC, &call_count);
  }

  // Checks the rows and the path of `sql`. Returns hashagg's count of calls of counted().
  int CheckQuery(const std::string& sql, const std::string& expected_path = "direct") {
    CAPTURE(sql);
    const Rows expected = db.Query(sql);
    call_count = 0;
    CHECK(db.Hashed(sql) == expected);
    CHECK(db.LastPath() == expected_path);
    return call_count;
  }

  const TempDirectory directory;
  Database db{directory.File("test.db")};
  int call_count = 0;
};

void DefineFunction(Database& db, const char* name, int argument_count, int flags, void* user_data,
                    void (*function)(sqlite3_context*, int, sqlite3_value**)) {
  REQUIRE(sqlite3_create_function(db.get(), name, argument_count, SQLITE_UTF8 | flags, user_data,
                                  function, nullptr, nullptr) == SQLITE_OK);
}

TEST_CASE("A deterministic function is called once per distinct argument list") {
  HostCallFixture fixture(60'000);
  for (const int thread_count : {1, 4}) {
    Configure(fixture.db, "threads", thread_count);
    CHECK(fixture.CheckQuery("SELECT count(*) FROM t GROUP BY counted(k)") == 7);
    CHECK(fixture.CheckQuery("SELECT sum(counted(id % 9000)) FROM t GROUP BY counted(k)") == 9000);
    // NOCASE, and the equality of 1 and 1.0, do not apply to the arguments.
    CHECK(fixture.CheckQuery("SELECT count(*) FROM t GROUP BY counted(name)") == 10);
    CHECK(fixture.CheckQuery(
              "SELECT count(*) FROM t GROUP BY typeof(counted(CASE k WHEN 0 THEN 1 WHEN 1 THEN 1.0 "
              "WHEN 2 THEN '1' WHEN 3 THEN x'31' WHEN 4 THEN 0 END))") == 6);
  }
}

TEST_CASE("A function runs on the connection's thread") {
  HostCallFixture fixture(60'000);
  Configure(fixture.db, "threads", 4);
  std::thread::id connection_thread = std::this_thread::get_id();
  DefineFunction(fixture.db, "is_connection_thread", 1, SQLITE_DETERMINISTIC, &connection_thread,
                 [](sqlite3_context* context, int, sqlite3_value**) {
                   const auto* expected = static_cast<std::thread::id*>(sqlite3_user_data(context));
                   sqlite3_result_int(context, *expected == std::this_thread::get_id());
                 });
  fixture.CheckQuery("SELECT k, sum(is_connection_thread(id)) FROM t GROUP BY k");
}

TEST_CASE("Cached calls stay within the memory limit") {
  constexpr int64_t kMemoryLimit = 4 << 20;
  HostCallFixture fixture(60'000);
  Configure(fixture.db, "memory_limit", kMemoryLimit);
  const int call_count = fixture.CheckQuery(
      "SELECT k, max(counted(id % 30000 || ' has a long suffix')) FROM t GROUP BY k");
  CHECK(call_count > 30'000);
  CHECK(call_count < 60'000);
  CHECK(Number(fixture.db, "SELECT peak_bytes FROM hashagg_last_run") < kMemoryLimit / 4);
}

TEST_CASE("A function is called only for the rows for which SQLite calls it") {
  HostCallFixture fixture;
  for (const char* clauses : {
           "count(*) FROM t WHERE x = 1 AND counted(id)",
           "count(*) FROM t WHERE x > 1 OR counted(id) % 2",
           "count(*) FROM t WHERE (x > 1 AND counted(id) % 2) OR k = 1",
           "count(*) FROM t WHERE NOT (x > 1 AND counted(id) % 2)",
           "count(*) FROM t WHERE NOT (x > 1 OR counted(id) % 2) OR k = 2",
           "count(*) FROM t WHERE x BETWEEN 5 AND counted(id)",
           "count(*) FROM t WHERE x IN (1, k, counted(id))",
           "sum(counted(id)) FROM t WHERE x = 1",
           "sum(counted(id)) FILTER (WHERE x = 1) FROM t",
           "sum(coalesce(x, nullif(k, 1), counted(id))) FROM t",
           "sum(iif(x > 5 AND counted(id) % 2, 1, 2)) FROM t",
           "sum(CASE x WHEN 1 THEN 0 WHEN counted(id) THEN 1 END) FROM t",
           "sum(CASE WHEN x < 2 THEN counted(id) WHEN k THEN iif(x, 0, counted(-id)) END) FROM t",
           "sum(iif(x = 1, c, 0)) FROM (SELECT k, x, counted(id) AS c FROM t)",
       }) {
    const std::string sql = absl::StrCat("SELECT k, ", clauses, " GROUP BY k");
    CAPTURE(sql);
    fixture.call_count = 0;
    fixture.db.Query(sql);
    const int native_call_count = fixture.call_count;
    CHECK(native_call_count < 3000);
    CHECK(fixture.CheckQuery(sql) == native_call_count);
  }
}

TEST_CASE("A branch that no row reaches raises no error") {
  HostCallFixture fixture;
  fixture.db.Execute("UPDATE t SET name = json_object('a', k) WHERE x > 4");
  fixture.CheckQuery(
      "SELECT count(*) FROM t GROUP BY CASE WHEN json_valid(name) THEN json_extract(name, '$.a') "
      "END");
  fixture.CheckQuery(
      "SELECT k, count(*) FROM t WHERE k = 1 OR (x > 4 AND json_extract(name, '$.a') > 2) GROUP BY "
      "k");
}

TEST_CASE("An error in a function is SQLite's error") {
  HostCallFixture fixture;
  DefineFunction(fixture.db, "reject_large", 1, SQLITE_DETERMINISTIC, nullptr,
                 [](sqlite3_context* context, int, sqlite3_value** arguments) {
                   if (sqlite3_value_int(arguments[0]) > 2000)
                     sqlite3_result_error(context, "too large", -1);
                 });
  // Outside a condition, SQLite evaluates both operands of AND and OR.
  for (const char* value :
       {"reject_large(id)", "id < 5 AND reject_large(id)", "id OR reject_large(id)"}) {
    const std::string sql = absl::StrCat("SELECT count(*) FROM t GROUP BY ", value);
    CAPTURE(sql);
    CheckError(fixture.db.Query(sql), "too large");
    CHECK(fixture.db.Hashed(sql) == fixture.db.Query(sql));
  }
}

TEST_CASE("A function's cache of a constant argument lasts for many rows") {
  HostCallFixture fixture;
  int compile_count = 0;
  DefineFunction(fixture.db, "regexp", 2, SQLITE_DETERMINISTIC, &compile_count,
                 [](sqlite3_context* context, int, sqlite3_value** arguments) {
                   auto* const count = static_cast<int*>(sqlite3_user_data(context));
                   if (sqlite3_get_auxdata(context, 0) == nullptr) {
                     ++*count;
                     sqlite3_set_auxdata(context, 0, count, nullptr);
                   }
                   sqlite3_result_int(
                       context, sqlite3_value_int(arguments[1]) % sqlite3_value_int(arguments[0]));
                 });
  fixture.CheckQuery("SELECT k, count(*) FROM t WHERE id REGEXP '3' GROUP BY k");
  CHECK(compile_count < 100);
}

TEST_CASE("Host calls respect a low limit on parameters") {
  HostCallFixture fixture;
  sqlite3_limit(fixture.db.get(), SQLITE_LIMIT_VARIABLE_NUMBER, 10);
  fixture.CheckQuery("SELECT k, max(printf('%d %s %d', id, name, x)) FROM t GROUP BY k");
}

TEST_CASE("Subtypes pass between the functions of one expression") {
  HostCallFixture fixture(200);
  fixture.db.Execute(
      R"(UPDATE t SET name = CASE k WHEN 0 THEN '{"a":[1]}' WHEN 1 THEN '{"a":"[1]"}'
         WHEN 2 THEN '{"a":{"b":2}}' WHEN 3 THEN '{}' ELSE json_object('a', x) END)");
  DefineFunction(fixture.db, "get_subtype", 1, SQLITE_DETERMINISTIC | SQLITE_SUBTYPE, nullptr,
                 [](sqlite3_context* context, int, sqlite3_value** arguments) {
                   sqlite3_result_int64(context, sqlite3_value_subtype(arguments[0]));
                 });
  for (const char* reader : {"json_quote", "json_array", "get_subtype"}) {
    for (const char* value :
         {"name", "json(name)", "json_extract(name, '$.a')", "+json(name) COLLATE NOCASE",
          "json(name) || ''", "CAST(json(name) AS TEXT)", "coalesce(x, json('[1]'))",
          "iif(x > 4, json(name), name)", "CASE k WHEN 0 THEN json(name) WHEN 2 THEN name END",
          "likelihood(json(name), 0.5)", "json_object('o', json_extract(name, '$.a'))"}) {
      fixture.CheckQuery(absl::StrCat("SELECT sum(id) FROM t GROUP BY ", reader, "(", value, ")"));
    }
  }
  fixture.CheckQuery("SELECT count(*) FROM (SELECT json(name) AS j FROM t) GROUP BY json_array(j)",
                     "feed");
}

TEST_CASE("The engine computes json_group_object for any key") {
  HostCallFixture fixture(200);
  const std::string sql =
      "SELECT k, json_group_object(x, v), json_group_object(name, x) FROM t GROUP BY k";
  for (const char* key : {"NULL", "2.5", "1.0 / 3", "'a\"b' || char(10, 1)", "''"}) {
    fixture.db.Execute(absl::StrCat("UPDATE t SET x = ", key, " WHERE id % 3 = 0 OR k = 2"));
    fixture.CheckQuery(sql);
  }
  // Before 3.38 the JSON functions are an extension, whose aggregates SQLite computes.
  const bool is_builtin = sqlite3_libversion_number() >= 3'038'000;
  fixture.db.Execute("UPDATE t SET x = char(97, 0, 98) WHERE id = 9");
  fixture.CheckQuery(sql, is_builtin ? "native" : "direct");
}

TEST_CASE("A redefined function takes effect in a cached plan") {
  HostCallFixture fixture;
  const std::string sql = "SELECT count(*) FROM t GROUP BY counted(k), upper(name)";
  CHECK(fixture.CheckQuery(sql) == 7);
  int upper_call_count = 0;
  DefineCounter(fixture.db, "upper", SQLITE_DETERMINISTIC, &upper_call_count);
  CHECK(fixture.CheckQuery(sql) == 7);
  CHECK(upper_call_count == 3000 + 10);
  DefineCounter(fixture.db, "counted", 0, &fixture.call_count);
  CHECK(fixture.CheckQuery(sql, "feed") == 3000);
}

TEST_CASE("Host calls obey the authorizer") {
  HostCallFixture fixture;
  {
    const Authorizer authorizer(fixture.db, SQLITE_IGNORE, SQLITE_FUNCTION, "counted");
    const std::string sql = "SELECT count(*) FROM t GROUP BY counted(k)";
    CHECK(fixture.db.Hashed(sql) == Rows{"3000"});
    CHECK(fixture.call_count == 0);
  }
  // The engine learns the offsets of local time from strftime().
  const Authorizer authorizer(fixture.db, SQLITE_IGNORE, SQLITE_FUNCTION, "strftime");
  fixture.CheckQuery(
      "SELECT count(*) FROM t GROUP BY date(1e9 + id * 99, 'unixepoch', 'localtime')", "feed");
}

TEST_CASE("LIKE follows PRAGMA case_sensitive_like in the direct scan") {
  HostCallFixture fixture;
  const std::string sql =
      "SELECT sum(name LIKE 'N%'), sum(name LIKE '_AME!1' ESCAPE '!') FROM t GROUP BY k";
  for (const char* setting : {"OFF", "ON", "OFF"}) {
    fixture.db.Execute(absl::StrCat("PRAGMA case_sensitive_like = ", setting));
    fixture.CheckQuery(sql);
  }
  // SQLite no longer moves this term of HAVING to WHERE, where it would split the group.
  fixture.db.Execute("CREATE TABLE u(a); INSERT INTO u VALUES (1), (1.0)");
  const std::string having = "SELECT a, count(*) FROM u GROUP BY a HAVING a LIKE '1'";
  CHECK(fixture.db.Hashed(having) == fixture.db.Query(having));

  DefineFunction(
      fixture.db, "like", 2, SQLITE_INNOCUOUS, nullptr,
      [](sqlite3_context* context, int, sqlite3_value**) { sqlite3_result_int(context, 2); });
  fixture.CheckQuery("SELECT count(*) FROM t WHERE name LIKE 'x' GROUP BY k", "feed");
}

}  // namespace
}  // namespace hashagg::test
