// Memory limits, the authorizer, and the restrictions on queries and database files.
#include <pthread.h>

#include <filesystem>
#include <functional>

#include "tests/api/support.h"
#include "tests/sqlite/authorizer.h"

namespace hashagg::test {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMebibyte = 1 << 20;

struct FileDatabaseFixture {
  TempDirectory directory;
  Database db{directory.File("db")};
};

TEST_CASE_METHOD(FileDatabaseFixture,
                 "A query that exceeds the memory limit spills, and stays exact", "[limits]") {
  CreateRows(db, 120'000, 200);
  const int64_t limit = 3 * kMebibyte;
  Configure(db, "memory_limit", limit);
  Configure(db, "threads", 4);
  for (const char* query : {
           "SELECT id * 7 % 100003, sum(v), name FROM t GROUP BY 1",
           "SELECT DISTINCT id * 7 % 100003, name FROM t",
           "SELECT k, group_concat(hex(name) || id, hex(name) || hex(name)) FROM t GROUP BY k",
           "SELECT k, count(DISTINCT id + v), max(v), id FROM t GROUP BY k",
           "SELECT k, json_group_array(name), total(v + x + id) FROM t GROUP BY k ORDER BY 3",
           "SELECT k, median(v), median(id), median(v + 1), mode(id) FROM t GROUP BY k",
           "SELECT count(DISTINCT id / 2 + v) FROM t",
           ("SELECT sum(DISTINCT id / 2 + v), count(*), count(DISTINCT name), min(v), id, "
            "avg(DISTINCT iif(x, id / 2, id / 2 * 1.0)) FILTER (WHERE k > 3) FROM t"),
           "SELECT k > 9, sum(DISTINCT id / 2 + v), total(v) FROM t GROUP BY 1",
       }) {
    const Rows expected = db.Query(query);
    for (const int direct : {1, 0}) {
      CAPTURE(query, direct);
      Configure(db, "direct_scan", direct);
      CHECK((db.Hashed(query) == expected));
      CHECK(db.LastPath() != "native");
      CHECK(Number(db, "SELECT spilled_bytes FROM hashagg_last_run") > 0);
      CHECK(Number(db, "SELECT peak_bytes FROM hashagg_last_run") <= limit);
    }
  }
}

#ifdef __linux__
// The open files that have been unlinked.
std::vector<fs::path> ListUnlinkedFiles() {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code error;
    if (entry.is_regular_file(error) && entry.hard_link_count(error) == 0)
      files.push_back(entry.path());
  }
  return files;
}

TEST_CASE_METHOD(FileDatabaseFixture, "A spill file is private and unlinked, or is not created",
                 "[limits]") {
  CreateRows(db, 5000);
  Configure(db, "memory_limit", 50'000);
  const std::string query = "SELECT id + 1, sum(v) FROM t GROUP BY 1";
  const std::string reader = "SELECT c1, c2 FROM hashagg_query(" + Quote(query) + ")";
  const std::vector<fs::path> before = ListUnlinkedFiles();
  {
    Cursor cursor(db, reader);
    REQUIRE(cursor.Step());
    std::vector<fs::path> files = ListUnlinkedFiles();
    for (const fs::path& file : before) std::erase(files, file);
    REQUIRE(files.size() == 1);
    CHECK(fs::status(files[0]).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  }
  CHECK(ListUnlinkedFiles() == before);

  db.Execute("PRAGMA temp_store = MEMORY");
  CHECK((db.Query(reader) == db.Query(query)));
  CHECK(db.Query("SELECT path, spilled_bytes, reason LIKE '%kept in memory%' "
                 "FROM hashagg_last_run") == Rows{"'native'|0|1"});
}
#endif

TEST_CASE_METHOD(FileDatabaseFixture,
                 "A file that may be encrypted uses the feed, and never spills", "[limits]") {
  // Encryption keeps a nonce in bytes that each page reserves.
  int reserved_bytes = 48;
  sqlite3_file_control(db.get(), "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved_bytes);
  CreateRows(db, 5000);
  const std::string query = "SELECT id + 1, sum(v) FROM t GROUP BY 1";
  CHECK((db.Hashed(query) == db.Query(query)));
  CHECK(db.LastPath() == "feed");
  Configure(db, "memory_limit", 50'000);
  CHECK((db.Hashed(query) == db.Query(query)));
  CHECK(db.Query("SELECT path, spilled_bytes, reason LIKE '%encrypted%' FROM hashagg_last_run") ==
        Rows{"'native'|0|1"});
}

TEST_CASE_METHOD(FileDatabaseFixture, "The authorizer applies on every path, whenever it is set",
                 "[limits]") {
  CreateRows(db, 100);
  db.Execute(
      "CREATE TABLE u(id INTEGER PRIMARY KEY, label TEXT, twice AS (id * 2));"
      "INSERT INTO u VALUES (1, 'one'), (2, 'two'); CREATE INDEX by_x ON t(x, k);"
      "CREATE VIEW w AS SELECT k, v, upper(name) AS upper_name FROM t");
  Configure(db, "direct_scan", GENERATE(1, 0));
  const struct {
    int action;
    std::vector<const char*> subjects;
  } rules[] = {
      {SQLITE_READ,
       {"k", "v", "id", "name", "label", "twice", "upper_name", "t", "u", "w", "sqlite_master"}},
      {SQLITE_FUNCTION, {"sum", "count", "upper", "like", "median", "coalesce", "hashagg_feed"}},
      {SQLITE_PRAGMA, {""}},
  };
  for (const std::string query : {
           "SELECT k, sum(v), count(*), median(id) FROM t WHERE name LIKE 'n%1' GROUP BY k",
           "SELECT name, max(v), upper(name), rowid FROM t WHERE id > 5 GROUP BY name",
           "SELECT upper_name, sum(v) FROM w GROUP BY upper_name HAVING count(*) > 1",
           "SELECT label, max(twice), sum(v) FROM t LEFT JOIN u ON u.id = k GROUP BY label",
           "SELECT x, sum(k) FROM t GROUP BY x",
           "SELECT DISTINCT k FROM (SELECT * FROM t)",
           "SELECT k, json_group_array(v) FROM t GROUP BY k",
       }) {
    CHECK(db.Hashed(query) == db.Query(query));
    for (const auto& [action, subjects] : rules) {
      for (const char* subject : subjects) {
        for (const int authorizer_result : {SQLITE_DENY, SQLITE_IGNORE}) {
          CAPTURE(query, subject, authorizer_result);
          const Authorizer authorizer(db, authorizer_result, action, subject);
          const Rows expected = db.Query(query);
          const Rows hashed = db.Query("SELECT * FROM result");
          const Rows verify_rows =
              db.Query("SELECT same FROM hashagg_verify(" + Quote(query) + ")");
          CHECK(verify_rows == (GetError(expected).empty() ? Rows{"1"} : expected));
          if (GetError(expected).empty()) {
            CHECK(hashed == expected);
          } else {
            CHECK((hashed.size() == 1 && !GetError(hashed).empty()));
          }
        }
      }
    }
  }
}

TEST_CASE_METHOD(FileDatabaseFixture, "Only one read-only statement is accepted", "[limits]") {
  CreateRows(db, 10);
  const std::string state =
      "SELECT (SELECT total(v) FROM t), (SELECT count(*) FROM sqlite_master), * "
      "FROM pragma_foreign_keys, pragma_user_version, (SELECT count(*) FROM pragma_database_list "
      "WHERE name != 'temp')";
  const Rows before = db.Query(state);
  for (const std::string& sql : std::vector<std::string>{
           "DELETE FROM t", "DELETE FROM t RETURNING k", "WITH a AS (SELECT 1) DELETE FROM t",
           "SELECT 1; DELETE FROM t", "SELECT 1; SELECT 2", "SELECT 1; PRAGMA foreign_keys = 1",
           "PRAGMA foreign_keys = 1", "; /**/ pragma user_version = 1",
           "\xef\xbb\xbfPRAGMA foreign_keys = 1", "EXPLAIN PRAGMA foreign_keys = 1", "BEGIN",
           "ATTACH ':memory:' AS other", "CREATE TABLE u AS SELECT 1", "VACUUM", "REINDEX"}) {
    CAPTURE(sql);
    CheckError(db.Hashed(sql), "one SELECT statement");
    for (const char* function : {"hashagg_query", "hashagg_verify", "hashagg_explain"}) {
      CheckError(db.Query(absl::StrCat("SELECT * FROM ", function, "(", Quote(sql), ")")),
                 "one SELECT statement");
    }
  }
  CHECK_FALSE(
      GetError(db.Query("SELECT * FROM hashagg_query('SELECT 1' || char(0) || ', 2')")).empty());
  CHECK(db.Query(state) == before);
  CHECK(sqlite3_get_autocommit(db.get()) != 0);
}

TEST_CASE_METHOD(FileDatabaseFixture, "A database file cannot make hashagg run SQL", "[limits]") {
  db.Execute(R"sql(
    CREATE TABLE t(k); INSERT INTO t VALUES (1);
    CREATE VIEW by_query AS SELECT * FROM hashagg_query('SELECT secret(1)');
    CREATE VIEW by_verify AS SELECT * FROM hashagg_verify('SELECT secret(1)');
    CREATE VIEW by_config AS SELECT hashagg_config('threads', 200);
    CREATE VIEW by_call AS SELECT secret(k) AS k FROM t;
    CREATE TRIGGER added AFTER INSERT ON t BEGIN SELECT * FROM hashagg_query('SELECT secret(1)'); END;
    PRAGMA writable_schema = ON;
    INSERT INTO sqlite_master VALUES
      ('table', 'stored', 'stored', 0, 'CREATE VIRTUAL TABLE stored USING hashagg(SELECT secret(1))'),
      ('table', 'named', 'named', 0,
       'CREATE VIRTUAL TABLE named USING hashagg_query(SELECT secret(1))'))sql");
  Database user(directory.File("db"));
  int call_count = 0;
  DefineCounter(user, "secret", SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC, &call_count);
  user.Execute(GENERATE("PRAGMA trusted_schema = ON", "PRAGMA trusted_schema = OFF"));
  for (const char* view : {"by_query", "by_verify", "by_config"})
    CheckError(user.Query(absl::StrCat("SELECT * FROM ", view)), "unsafe use");
  CheckError(user.Query("INSERT INTO t VALUES (2)"), "unsafe use");
  CheckError(user.Hashed("SELECT k FROM by_call GROUP BY k"), "unsafe use");
  CheckError(user.Query("SELECT * FROM stored"), "temp schema");
  CheckError(user.Query("SELECT * FROM named"), "takes the text of a query");
  CHECK(call_count == 0);
  CHECK(user.Query("DROP TABLE stored").empty());
}

std::string RepeatText(const std::string& text, int count) {
  return absl::StrJoin(std::vector<std::string>(count, text), "");
}

void RunOnSmallStack(std::function<void()> body) {
  // Sanitizers make frames several times larger.
#ifdef HASHAGG_SANITIZED
  constexpr size_t kStackBytes = 8 * kMebibyte;
#else
  constexpr size_t kStackBytes = kMebibyte / 2;
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const auto run = [](void* task) -> void* {
    (*static_cast<std::function<void()>*>(task))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, run, &body) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_CASE_METHOD(FileDatabaseFixture, "Length, nesting and columns reach the host's limits",
                 "[limits]") {
  CreateRows(db, 20);
  // The default. Some builds allow more than they could themselves compile on a small stack.
  sqlite3_limit(db.get(), SQLITE_LIMIT_EXPR_DEPTH, 1000);
  const std::string query_suffix = " FROM t GROUP BY k";
  std::vector<std::string> queries = {
      "SELECT k, '" + RepeatText("long", 200'000) + "'" + query_suffix,
      "SELECT count(*) FROM t WHERE id IN (0" + RepeatText(", 1", 20'000) + ") GROUP BY k",
      "SELECT k" + query_suffix + RepeatText(" UNION ALL SELECT k" + query_suffix, 60)};
  for (const int depth : {12, 60, 190, 400, 5000}) {
    queries.push_back("SELECT sum(k" + RepeatText(" + id", depth) + ")" + query_suffix);
    queries.push_back("SELECT sum(" + RepeatText("abs(", depth) + "k" + RepeatText(")", depth + 1) +
                      query_suffix);
    if (depth > 60) continue;
    queries.push_back(RepeatText("SELECT k FROM (", depth) + "SELECT k FROM t" +
                      RepeatText(") GROUP BY k", depth));
  }
  for (const int columns : {200, 2000, 2001}) {
    std::string sums = "SELECT k";
    for (int i = 1; i < columns; ++i) absl::StrAppend(&sums, ", sum(id + ", i, ")");
    queries.push_back(sums + query_suffix);
  }
  for (const std::string& query : queries) {
    Rows expected;
    Rows hashed;
    RunOnSmallStack([&] {
      expected = db.Query(query);
      hashed = db.Hashed(query);
    });
    CAPTURE(query.substr(0, 60), query.size(), GetError(hashed).substr(0, 100));
    CHECK((hashed == expected));
  }

  std::string nested = "SELECT k" + query_suffix;
  for (int depth = 0; depth <= 16; ++depth) {
    db.Execute(CreateSql(absl::StrCat("temp.n", depth), nested));
    nested = absl::StrCat("SELECT k FROM n", depth, " GROUP BY k");
  }
  Rows deepest;
  RunOnSmallStack([&] { deepest = db.Query("SELECT * FROM n15"); });
  CHECK(deepest == db.Query("SELECT k" + query_suffix));
  CheckError(db.Query("SELECT * FROM n16"), "more than 16 deep");
}

}  // namespace
}  // namespace hashagg::test
