// Large values, many threads and stored results stay within memory_limit and the process's limits.
#include <fstream>
#include <functional>

#include "tests/api/support.h"

#if defined(__linux__) && !defined(HASHAGG_SANITIZED)
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
// Sanitizers replace the allocator and map terabytes of shadow memory.
#define HASHAGG_MEASURES_MEMORY
#endif

namespace hashagg::test {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

struct MemoryFixture {
  TempDirectory directory;
  Database db{directory.File("db")};
};

std::string FormatSeries(int row_count) {
  return absl::StrCat("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ",
                      row_count, ") ");
}

#ifdef HASHAGG_MEASURES_MEMORY
// `field` is a line of /proc/self/status, such as "VmRSS:".
int64_t ReadStatusBytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  int64_t kibibytes = 0;
  if (!(status >> kibibytes)) throw std::runtime_error("/proc/self/status has no " + field);
  return kibibytes << 10;
}
#endif

// Runs `body`, and where memory can be measured, checks by how much the peak RSS grows.
void CheckPeakGrowth([[maybe_unused]] int64_t max_bytes, const std::function<void()>& body) {
#ifdef HASHAGG_MEASURES_MEMORY
  malloc_trim(0);
  // Resets VmHWM to the current RSS.
  REQUIRE((std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good());
  const int64_t initial_bytes = ReadStatusBytes("VmRSS:");
  body();
  CHECK(ReadStatusBytes("VmHWM:") - initial_bytes <= max_bytes);
#else
  body();
#endif
}

TEST_CASE_METHOD(MemoryFixture, "Expressions on large values stay direct and within the limit",
                 "[memory]") {
  // One batch of 100 KB strings would be 100 MB or more in each query.
  db.Execute(
      "CREATE TABLE documents(id INTEGER PRIMARY KEY, body TEXT, raw BLOB);"
      "INSERT INTO documents VALUES (0, 'a' || hex(zeroblob(50000)), zeroblob(100000)), (1, 'b' || "
      "hex(zeroblob(50000)), x'ff' || zeroblob(100000)), (2, 'c', x'63');"
      "CREATE TABLE hits(id INTEGER PRIMARY KEY, k INT, document INT, padding);" +
      FormatSeries(1500) +
      "INSERT INTO hits SELECT i, i % 7, i % 3, zeroblob(60) FROM n;"
      "ALTER TABLE hits ADD COLUMN note TEXT DEFAULT '" +
      std::string(100'000, 'N') + "'");
  Configure(db, "memory_limit", 8 * kMebibyte);
  Configure(db, "threads", 32);
  const std::string join = " FROM hits CROSS JOIN documents d ON d.id = document ";
  const std::string constant = "'" + std::string(100'000, 'c') + "'";
  for (const std::string& query : std::vector<std::string>{
           "SELECT k, sum(length(upper(body) || k))" + join + "GROUP BY k",
           "SELECT k, sum(instr(replace(body, 'a', 'xyz'), 'z'))" + join +
               "WHERE body > 'b' GROUP BY k",
           // The host evaluates upper() of a blob.
           "SELECT k, count(upper(raw))" + join + "GROUP BY k",
           // NOCASE keys are copied, to fold their case.
           "SELECT k, count(DISTINCT body COLLATE NOCASE)" + join + "GROUP BY k",
           "SELECT k, count(DISTINCT note COLLATE NOCASE) FROM hits GROUP BY k",
           "SELECT k, count(k || " + constant + ") FROM hits GROUP BY k",
           "SELECT id + 0, count(*) FROM hits GROUP BY 1 HAVING (sum(id) || " + constant +
               ") < '2'",
           "SELECT id + 0, substr(sum(id) || " + constant +
               " || count(*), 1, 5) FROM hits GROUP BY 1",
       }) {
    CAPTURE(query.substr(0, 100));
    const Rows expected = db.Query(query);
    REQUIRE(GetError(expected).empty());
    CheckPeakGrowth(32 * kMebibyte, [&] { CHECK((db.Hashed(query) == expected)); });
    CHECK(db.LastPath() == "direct");
    CHECK(Number(db, "SELECT threads FROM hashagg_last_run") <= 2);
  }
}

TEST_CASE_METHOD(MemoryFixture, "A program of many calls stays within the limit", "[memory]") {
  CreateRows(db, 30'000);
  Configure(db, "memory_limit", 8 * kMebibyte);
  std::string query = "SELECT k";
  for (int i = 0; i < 100; ++i)
    absl::StrAppend(&query, ", sum((((id + ", i, ") * 3 - k) * 5 + x) % 7)");
  query += " FROM t GROUP BY k";
  const Rows expected = db.Query(query);
  CheckPeakGrowth(24 * kMebibyte, [&] { CHECK((db.Hashed(query) == expected)); });
  CHECK(db.LastPath() == "direct");
}

TEST_CASE_METHOD(MemoryFixture, "A row larger than a thread's buffers counts toward the limit",
                 "[memory]") {
  db.Execute(
      "CREATE TABLE t(k, body); INSERT INTO t VALUES (1, 'a'), (2, hex(zeroblob(3000000))), (1, "
      "'b');"
      "CREATE TABLE u(k, body); INSERT INTO u VALUES (1, 'a'), (2, hex(zeroblob(300000))), (1, "
      "'b')");
  for (const char* query :
       {"SELECT k, sum(length(body)) FROM t GROUP BY k",
        "SELECT k, sum(length(replace(body, '0', '0123456789'))) FROM u GROUP BY k"}) {
    CAPTURE(query);
    const Rows expected = db.Query(query);
    Configure(db, "memory_limit", 64 * kMebibyte);
    CHECK(db.Hashed(query) == expected);
    CHECK(db.LastPath() == "direct");
    CHECK(Number(db, "SELECT peak_bytes FROM hashagg_last_run") >= 6'000'000);
    Configure(db, "memory_limit", 4 * kMebibyte);
    CHECK(db.Hashed(query) == expected);
    CHECK(db.Query("SELECT path, reason LIKE '%single row%' FROM hashagg_last_run") ==
          Rows{"'feed'|1"});
  }
}

TEST_CASE_METHOD(MemoryFixture, "Constants larger than 8 MiB take the feed", "[memory]") {
  CreateRows(db, 3);
  const std::string query =
      "SELECT k, count(nullif(name, hex(zeroblob(5000000)))) FROM t GROUP BY k";
  CHECK(db.Hashed(query) == db.Query(query));
  CHECK(db.Query("SELECT path, reason LIKE '%8 MiB%' FROM hashagg_last_run") == Rows{"'feed'|1"});
}

TEST_CASE_METHOD(MemoryFixture, "A stored result is computed once under any limit", "[memory]") {
  db.Execute(absl::StrCat("PRAGMA encoding = '", GENERATE("UTF-8", "UTF-16le"), "'"));
  CreateRows(db, 6000);
  int call_count = 0;
  DefineCounter(db, "count_call", 0, &call_count);
  const std::string query =
      "SELECT id / 2 AS half, name, max(x) AS x, count_call(sum(v)) AS total FROM t GROUP BY 1";
  db.Execute(CreateSql("temp.r", query) + "; CREATE TABLE native AS " + query);
  db.Execute("CREATE TABLE probes AS SELECT id, upper(name) AS name, x FROM t WHERE id % 601 < 2");
  // The rows do not fit; the rows fit but an index does not; everything fits.
  for (const int64_t limit : {1, 800'000, 100'000'000}) {
    for (const char* temp_store : {"FILE", "MEMORY"}) {
      // Changing temp_store drops the temp schema.
      db.Execute(absl::StrCat("DROP TABLE temp.r; PRAGMA temp_store = ", temp_store, ";",
                              CreateSql("temp.r", query)));
      Configure(db, "memory_limit", limit);
      for (const std::string condition :
           {"g.half = p.id", "g.x = p.x", "g.x = p.x AND g.half = p.id / 2", "g.half + 0 = p.id"}) {
        CAPTURE(limit, temp_store, condition);
        const auto format_join = [&](const char* table) {
          return absl::StrCat("SELECT p.id, g.* FROM probes p LEFT JOIN ", table, " g ON ",
                              condition, " ORDER BY 1, 2");
        };
        const Rows expected = db.Query(format_join("native"));
        call_count = 0;
        CHECK((db.Query(format_join("r")) == expected));
        // A first pass may stream the rows before a second one stores them.
        CHECK(call_count <= 2 * 3001);
      }
    }
  }
}

TEST_CASE_METHOD(MemoryFixture, "A stored result shares the limit with its groups", "[memory]") {
  // The groups take 24 MB, and so would the stored rows.
  db.Execute("CREATE TABLE t(k TEXT COLLATE NOCASE, body);" + FormatSeries(6000) +
             "INSERT INTO t SELECT 'key' || i, printf('%.4000c', 'x') || i FROM n;" +
             CreateSql("temp.r", "SELECT k, body FROM t GROUP BY k"));
  Configure(db, "memory_limit", 32 * kMebibyte);
  Configure(db, "threads", 1);
  CheckPeakGrowth(42 * kMebibyte, [&] {
    CHECK(Number(db, "SELECT sum(r.body = t.body) FROM t CROSS JOIN r ON r.k = upper(t.k)") ==
          6000);
  });
  CHECK(db.Query("SELECT path, spilled_bytes FROM hashagg_last_run") == Rows{"'direct'|0"});
}

#ifdef HASHAGG_MEASURES_MEMORY
TEST_CASE("Many threads do not exhaust the process's address space", "[memory]") {
  const TempDirectory directory;
  const std::string query =
      "SELECT id + 0, name || id, count(*) FROM t GROUP BY 1, 2 HAVING sum(id) % 50000 = 0";
  Rows expected;
  {
    Database db(directory.File("db"));
    CreateRows(db, 200'000);
    expected = db.Query(query);
  }
  for (const auto& [resource, field] :
       {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    for (const int64_t free_mebibytes : {24, 100, 400}) {
      CAPTURE(field, free_mebibytes);
      const auto run_query = [&] {
        Database db(directory.File("db"));
        Configure(db, "threads", 32);
        const auto bytes = static_cast<rlim_t>(ReadStatusBytes(field) + free_mebibytes * kMebibyte);
        const rlimit limit{bytes, bytes};
        return setrlimit(resource, &limit) == 0 && db.Hashed(query) == expected &&
               db.LastPath() == "direct";
      };
      const pid_t child = fork();
      REQUIRE(child >= 0);
      if (child == 0) {
        try {
          _exit(run_query() ? 0 : 1);
        } catch (...) {
          _exit(2);
        }
      }
      int status = -1;
      waitpid(child, &status, 0);
      CHECK(status == 0);
    }
  }
}
#endif

}  // namespace
}  // namespace hashagg::test
