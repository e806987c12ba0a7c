// What the direct scan and the spill need of the system's threads and files. Only SQL is used, so
// this can test a library that SQLite loads.
#include <atomic>
#include <thread>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

constexpr char kSumQuery[] =
    "SELECT id % 9001, sum(v), max(name), count(DISTINCT x) FROM t GROUP BY 1";

TEST_CASE("Threads scan and spill in every kind of file", "[system]") {
  const std::string setup =
      GENERATE("", "PRAGMA mmap_size = 300000",
               "PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0");
  const TempDirectory directory;
  Database db(directory.File("db"));
  db.Execute(setup);
  CreateRows(db, 100'000);
  const Rows expected = db.Query(kSumQuery);
  Configure(db, "threads", 4);
  for (const bool spills : {false, true}) {
    for (const bool direct : {true, false}) {
      CAPTURE(setup, spills, direct);
      Configure(db, "memory_limit", spills ? 1'000'000 : 1'000'000'000);
      Configure(db, "direct_scan", static_cast<int>(direct));
      CHECK((db.Hashed(kSumQuery) == expected));
      CHECK(db.LastPath() == (direct ? "direct" : "feed"));
      CHECK((Number(db, "SELECT spilled_bytes FROM hashagg_last_run") > 0) == spills);
      if (direct && !spills) CHECK(Number(db, "SELECT threads FROM hashagg_last_run") == 4);
    }
  }
}

TEST_CASE("Threads scan one commit while another connection writes", "[system]") {
  const TempDirectory directory;
  Database db(directory.File("db"));
  db.Execute("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 60000");
  CreateRows(db, 10'000);
  Configure(db, "threads", 3);
  std::atomic<int> commit_count = 0;
  const std::jthread writer([&](const std::stop_token& stop) {
    Database other(directory.File("db"));
    other.Query("PRAGMA wal_autocheckpoint = 50");
    while (!stop.stop_requested()) {
      const std::string update =
          absl::StrCat("UPDATE t SET v = v + 1 WHERE id % 997 = ", commit_count % 997);
      if (other.Query(update).empty()) ++commit_count;
    }
  });

  int direct_count = 0;
  int scan_count = 0;
  for (; scan_count < 20 || commit_count < 100; ++scan_count) {
    db.Execute("BEGIN");
    const Rows expected = db.Query(kSumQuery);
    REQUIRE((db.Hashed(kSumQuery) == expected));
    direct_count += static_cast<int>(db.LastPath() == "direct");
    db.Execute("COMMIT");
  }
  // On later hosts, the commit of a transaction that is already open is seldom known.
  if (sqlite3_libversion_number() < 3'054'000) CHECK(direct_count > scan_count / 2);
}

#ifdef _WIN32
// Windows maps whole pages of memory, so it maps nothing here, and tries again at each fetch.
TEST_CASE("A file that SQLite may map later uses the feed", "[system]") {
  const TempDirectory directory;
  Database db(directory.File("db"));
  CreateRows(db, 100);
  db.Execute("PRAGMA mmap_size = 1");
  CHECK((db.Hashed(kSumQuery) == db.Query(kSumQuery)));
  CHECK(db.Query("SELECT path, reason FROM hashagg_last_run") ==
        Rows{"'feed'|'The database file could not be mapped.'"});
}
#endif

}  // namespace
}  // namespace hashagg::test
