// Tables large enough for several threads, pending batches and grown hash tables, against native
// SQLite.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include "core/common/platform/cpu.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"
#include "tests/support/engine.h"

namespace hashagg {
namespace {

// Reals of very different sizes make a sum depend on the order of its rows. The representation of
// `mixed` turns from integers to reals late, when batches are already waiting.
constexpr char kTable[] = R"(
  CREATE TABLE t(id INTEGER PRIMARY KEY, k INTEGER, name TEXT, mixed, small INTEGER, x REAL, note);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
  INSERT INTO t SELECT
    i, nullif(i * 7919 % 2503, 7), printf('%.*c', i * 7919 % 2503 % 24, 'n') || (i * 7919 % 2503),
    iif(i > 20000 AND i % 3 = 0, i * 31 % 1801 * 1.0, i * 31 % 1801), i * i % 70001,
    iif(i % 50 = 0, NULL, (i * 104729 % 1009 - 504) / 7.0 * iif(i % 5 = 0, 1e15, 1)),
    iif(i % 7 = 0, i, printf('%.*c', i * 13 % 90, 'x'))
  FROM n;)";

constexpr const char* kQueries[] = {
    "SELECT k, count(*), sum(x), avg(x), sum(small), total(id % 9) FROM t GROUP BY k",
    "SELECT name, note, id, sum(x) FROM t GROUP BY name",
    "SELECT k, max(small), note FROM t GROUP BY k",
    "SELECT mixed, min(small), max(note) FROM t GROUP BY mixed",
    "SELECT k, name, group_concat(small), json_group_array(id) FROM t GROUP BY k, name",
    "SELECT k % 9, count(DISTINCT small), count(DISTINCT note), sum(DISTINCT x) FROM t GROUP BY 1",
    "SELECT id / 10, sum(x) FROM t GROUP BY 1 HAVING count(x) < 10 ORDER BY 2 DESC LIMIT 40",
    "SELECT name, note, sum(small), avg(abs(x) % 100 / 3.0), min(note) FROM t GROUP BY name",
    "SELECT small, count(*) FROM t GROUP BY small ORDER BY 2 DESC LIMIT 40",
    "SELECT k % 9, note, count(DISTINCT name), max(x) FROM t GROUP BY 1",
    "SELECT count(DISTINCT mixed), sum(small), name FROM t WHERE id + 0 > 12345",
    "SELECT mixed, count(*) FROM t GROUP BY mixed",
    "SELECT DISTINCT name, small % 3 FROM t",
};

TEST_CASE("Many groups get SQLite's result at any thread count, with and without AVX2",
          "[execution]") {
  const test::TempDirectory directory;
  test::Database db(directory.File("many.db"));
  db.Execute(kTable);
  const bool has_avx2 = use_avx2;
  const absl::Cleanup restore = [&] { use_avx2 = has_avx2; };

  const test::ScopedSmallThresholds thresholds;
  if (GENERATE(false, true)) parallel_thresholds = {};

  for (const char* query : kQueries) {
    const test::Rows expected = db.Query(query);
    for (const int thread_count : {1, 2, 3, 8}) {
      use_avx2 = has_avx2 && thread_count % 2 == 0;
      CAPTURE(query, thread_count);
      db.Execute(absl::StrCat("SELECT hashagg_config('threads', ", thread_count, ")"));
      CHECK((db.Hashed(query) == expected));
      CHECK(db.Query("SELECT path, threads FROM hashagg_last_run") ==
            test::Rows{absl::StrCat("'direct'|", thread_count)});
    }
  }
}

}  // namespace
}  // namespace hashagg
