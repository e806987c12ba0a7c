// Wide records, deferred columns and unread overflow pages, against native SQLite.
#include <cstdint>
#include <string>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

struct DecoderFixture {
  void CheckDirect(const std::string& query) {
    CAPTURE(query);
    const Rows expected = db.Query(query);
    REQUIRE(GetError(expected).empty());
    CHECK((db.Hashed(query) == expected));
    CHECK(db.LastPath() == "direct");
  }

  TempDirectory directory;
  Database db{directory.File("db")};
};

std::string FormatSeries(int row_count) {
  return absl::StrCat("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ",
                      row_count, ") ");
}

TEST_CASE_METHOD(DecoderFixture, "Any field of a wide record has SQLite's value", "[btree]") {
  constexpr int kColumnCount = 150;
  std::string columns = "k";
  std::string values = "i % 7";
  for (int i = 0; i < kColumnCount; ++i) {
    // Serial types of one, two and three bytes.
    const std::string forms[] = {absl::StrCat("i * i * ", i * i * i),
                                 absl::StrCat("printf('%.*c', i * ", i, " % 140, 'x')"),
                                 "iif(i % 3, NULL, i / 7.0)",
                                 absl::StrCat("zeroblob(iif(i % 101 = ", i, ", 9000, i % 70))")};
    absl::StrAppend(&columns, ", c", i);
    absl::StrAppend(&values, ", ", forms[i * i / 3 % 4]);
  }
  db.Execute(absl::StrCat("PRAGMA page_size = ", GENERATE(1024, 65536), "; CREATE TABLE t(",
                          columns, ");", FormatSeries(300), "INSERT INTO t SELECT ", values,
                          " FROM n; ALTER TABLE t ADD COLUMN added DEFAULT 'none'"));
  for (int i = 0; i < kColumnCount; i += 7) {
    CheckDirect(absl::StrCat("SELECT c", i, ", max(c", i * 37 % kColumnCount, "), min(",
                             i % 2 == 0 ? "added" : "k", ") FROM t GROUP BY 1"));
  }
}

TEST_CASE_METHOD(DecoderFixture, "Columns that follow a selective filter have SQLite's values",
                 "[btree]") {
  db.Execute(absl::StrCat(
      "PRAGMA page_size = 1024; PRAGMA mmap_size = ", GENERATE(0, 300'000, 100'000'000),
      "; CREATE TABLE t(id INTEGER PRIMARY KEY, early, k, name, body, x REAL) ",
      GENERATE("", "WITHOUT ROWID"), ";", FormatSeries(12'000),
      "INSERT INTO t SELECT i, iif(i % 2, i / 3.0, NULL), i % 50, printf('%.*c', i % 80, 'n'), "
      "iif(i % 151 = 0, printf('%.*c', 5000, 'b') || i, i), i / 4 FROM n;"
      "ALTER TABLE t ADD COLUMN added DEFAULT 'none'"));
  Configure(db, "threads", GENERATE(1, 3));
  // The selectivity is constant, falls to zero, or changes back and forth.
  for (const char* filter :
       {"k = 1", "k < 30 AND x % 9 = 1", "x < 100", "k = 1 OR x % 1000 < 500"}) {
    CheckDirect(
        absl::StrCat("SELECT name, sum(early), group_concat(body), max(added), sum(id + x) "
                     "FROM t WHERE ",
                     filter, " GROUP BY name"));
  }
}

TEST_CASE_METHOD(DecoderFixture, "Large values that a query does not read take no memory",
                 "[btree]") {
  // Reading one `body` would exceed the limit, and so take the feed.
  db.Execute("CREATE TABLE t(k, body);" + FormatSeries(5000) +
             "INSERT INTO t SELECT i % 10, CASE i WHEN 4501 THEN zeroblob(3000000) "
             "ELSE iif(i % 4, printf('%.*c', i % 50, 'é'), NULL) END FROM n");
  Configure(db, "memory_limit", 1 << 20);
  Configure(db, "threads", 1);
  CheckDirect("SELECT k, sum(length(body)) FROM t WHERE body IS NOT NULL GROUP BY k");
  CheckDirect("SELECT typeof(body), count(*) FROM t GROUP BY 1");
  CheckDirect("SELECT k + 0, max(body) FROM t WHERE k = 2 GROUP BY 1");
  const std::string query = "SELECT k + 0, sum(instr(body, 'x')) FROM t WHERE k = 1 GROUP BY 1";
  CHECK(db.Hashed(query) == db.Query(query));
  CHECK(db.LastPath() == "feed");
}

}  // namespace
}  // namespace hashagg::test
