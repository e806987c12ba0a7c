#include "extension/snapshot/snapshot.h"

#include <absl/strings/str_cat.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "core/common/fallback.h"
#include "tests/sqlite/authorizer.h"
#include "tests/sqlite/shim_vfs.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

// Every host has this function, but older ones do not pass it to extensions.
#undef sqlite3_serialize

namespace hashagg::test {
namespace {

// It never frees a page, as SQLite leaves the contents of those undefined.
std::string FormatTableSql(int row_count) {
  return absl::StrCat(
      "CREATE TABLE t(id INTEGER PRIMARY KEY, v);"
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ",
      row_count, ") INSERT INTO t SELECT i, randomblob(200) FROM n;");
}

std::string FormatUpdateSql(const std::string& condition) {
  return "UPDATE t SET v = randomblob(200) WHERE " + condition;
}

// Whether `reader` has the bytes that the connection's own pager has.
bool MatchesPagerContents(Database& db, const SnapshotReader& reader, const char* schema = "main") {
  const size_t page_size = reader.page_size();
  std::vector<uint8_t> pages(reader.page_count() * page_size);
  constexpr uint32_t kPagesPerRead = 37;
  for (uint32_t done = 0; done < reader.page_count(); done += kPagesPerRead) {
    reader.Read(done + 1, std::min(kPagesPerRead, reader.page_count() - done),
                &pages[done * page_size]);
  }
  reader.Verify();
  sqlite3_int64 size = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> image(
      sqlite3_serialize(db.get(), schema, &size, 0), sqlite3_free);
  return size == std::ssize(pages) && std::memcmp(image.get(), pages.data(), pages.size()) == 0;
}

// "exact", "wrong", or the fallback reason.
std::string ScanSnapshot(Database& db, WalHeaders& headers, const char* schema = "main") {
  try {
    Snapshot snapshot(db.get(), headers);
    return MatchesPagerContents(db, *snapshot.Open(schema), schema) ? "exact" : "wrong";
  } catch (const FallbackError& error) {
    return error.what();
  }
}

std::string ScanSnapshot(Database& db, const char* schema = "main") {
  WalHeaders headers;
  return ScanSnapshot(db, headers, schema);
}

// Commits and checkpoints continuously until the file `stop_path` exists.
void WriteUntil(const std::string& path, const std::string& stop_path) {
  Database db(path);
  sqlite3_busy_timeout(db.get(), 1);
  std::mt19937 random(1);
  const std::array modes = {"PASSIVE", "RESTART", "TRUNCATE"};
  for (int i = 1; !std::filesystem::exists(stop_path); ++i) {
    db.Query(FormatUpdateSql(absl::StrCat("id = ", random() % 300)));
    if (i % 50 == 0) db.Query(absl::StrCat("PRAGMA wal_checkpoint(", modes[random() % 3], ")"));
  }
}

void ScanWhileWriting(const std::string& path) {
  constexpr int kScanCount = 600;
  Database db(path);
  sqlite3_busy_timeout(db.get(), 10'000);
  const Rows first = db.Query("SELECT v FROM t");
  while (db.Query("SELECT v FROM t") == first) std::this_thread::yield();
  WalHeaders headers;
  // For a temp table hashagg starts the read transaction. For an eponymous one SQLite already has.
  for (const bool eponymous : {false, true}) {
    int exact_count = 0;
    int wrong_count = 0;
    for (int i = 0; i < kScanCount; ++i) {
      if (eponymous) {
        headers.Record(db.get());
        db.Execute("BEGIN; SELECT 1 FROM t LIMIT 1");
      }
      const std::string scan_result = ScanSnapshot(db, headers);
      if (eponymous) db.Execute("COMMIT");
      exact_count += scan_result == "exact";
      wrong_count += scan_result == "wrong";
    }
    CAPTURE(eponymous);
    CHECK(wrong_count == 0);
    CHECK(exact_count >= kScanCount * 8 / 10);
  }
}

TEST_CASE("A snapshot has the pages that SQLite sees in any kind of file") {
  const std::string setup = GENERATE(
      "", "PRAGMA page_size = 512", "PRAGMA page_size = 65536", "PRAGMA auto_vacuum = FULL",
      "PRAGMA journal_mode = PERSIST", "PRAGMA mmap_size = 50000", "PRAGMA mmap_size = 10000000",
      "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE",
      "PRAGMA journal_mode = WAL", "PRAGMA page_size = 65536; PRAGMA journal_mode = WAL",
      "PRAGMA journal_mode = WAL; PRAGMA mmap_size = 10000000");
  CAPTURE(setup);
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(setup + ";" + FormatTableSql(1000));
  CHECK(ScanSnapshot(db) == "exact");
  db.Execute("PRAGMA wal_checkpoint;" + FormatUpdateSql("id % 100 = 0"));
  CHECK(ScanSnapshot(db) == "exact");
  db.Execute("DELETE FROM t WHERE id > 300; VACUUM");
  CHECK(ScanSnapshot(db) == "exact");
}

TEST_CASE("A snapshot reads attached, read-only and immutable databases") {
  const TempDirectory directory;
  const std::string uri = "file:" + directory.File("a.db");
  Database writer(uri);
  writer.Execute("PRAGMA journal_mode = WAL;" + FormatTableSql(500) + "PRAGMA wal_checkpoint;" +
                 FormatUpdateSql("id < 50"));
  for (const char* options : {"", "?mode=ro", "?immutable=1"}) {
    CAPTURE(options);
    Database db;
    db.Execute(absl::StrCat("ATTACH '", uri, options, "' AS `a b`"));
    CHECK(ScanSnapshot(db, "a b") == "exact");
  }
}

TEST_CASE("A snapshot reads a WAL that fills several regions of its index") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;" +
             FormatTableSql(18'000) + FormatUpdateSql("id % 7 = 0"));
  REQUIRE(std::filesystem::file_size(directory.File("a.db-wal")) > 2 * 4096 * (512 + 24));
  CHECK(ScanSnapshot(db) == "exact");
}

TEST_CASE("A snapshot stays at its commit while other connections write and checkpoint") {
  const std::string update = FormatUpdateSql("id % 50 = 0") + ";";
  const std::string checkpoint = "PRAGMA wal_checkpoint;";
  // Without a checkpoint before the read, those after it skip the pages that change again. With
  // one, the next commit restarts the WAL.
  const std::string before = GENERATE_COPY(as<std::string>(), update, checkpoint);
  const std::string after = GENERATE_COPY(as<std::string>(), "", update, checkpoint,
                                          update + checkpoint, checkpoint + update + checkpoint);
  const bool pinned_first = GENERATE(false, true);
  CAPTURE(before, after, pinned_first);
  const TempDirectory directory;
  Database writer(directory.File("a.db"));
  writer.Execute("PRAGMA journal_mode = WAL;" + FormatTableSql(500) + checkpoint + update + before);
  Database db(directory.File("a.db"));
  db.Execute("SELECT 1 FROM t LIMIT 1");
  WalHeaders headers;
  headers.Record(db.get());

  if (pinned_first) {
    Snapshot snapshot(db.get(), headers);
    const auto reader = snapshot.Open("main");
    writer.Execute(after);
    CHECK(MatchesPagerContents(db, *reader));
  } else {
    db.Execute("BEGIN; SELECT 1 FROM t LIMIT 1");
    writer.Execute(after);
    const std::string scan_result = ScanSnapshot(db, headers);
    CHECK(scan_result != "wrong");
    if (sqlite3_libversion_number() < 3'054'000) CHECK(scan_result == "exact");
  }
}

TEST_CASE("A snapshot is exact and mostly direct under a busy writer") {
  const TempDirectory directory;
  const std::string path = directory.File("a.db");
  const std::string stop_path = directory.File("stop_path");
  Database(path).Execute("PRAGMA journal_mode = WAL;" + FormatTableSql(300));
  SECTION("in another thread") {
    std::thread writer(WriteUntil, path, stop_path);
    CHECK_NOTHROW(ScanWhileWriting(path));
    std::filesystem::create_directory(stop_path);
    writer.join();
  }
#ifndef _WIN32
  SECTION("in another process") {
    const pid_t writer = fork();
    REQUIRE(writer >= 0);
    if (writer == 0) {
      WriteUntil(path, stop_path);
      _exit(0);
    }
    CHECK_NOTHROW(ScanWhileWriting(path));
    std::filesystem::create_directory(stop_path);
    waitpid(writer, nullptr, 0);
  }
#endif
}

TEST_CASE("A snapshot reports why a database cannot use the direct path") {
  const auto [options, setup, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"?mode=memory", "", "in memory"},
      {"?vfs=memdb", "", "in memory"},
      {"?vfs=shim", "", "'shim'"},
      {"?cache=shared", "", "shared cache"},
      {"", "BEGIN", "write transaction"},
      {"", "PRAGMA encoding = 'UTF-16le'", "UTF-8"},
      {"", "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL", "EXCLUSIVE"},
  }));
  const ShimVfs shim("shim");
  const TempDirectory directory;
  Database db("file:" + directory.File("a.db") + options);
  db.Execute(setup + ";" + FormatTableSql(10) + "CREATE TEMP TABLE u(a)");
  const std::string scan_result = ScanSnapshot(db);
  CAPTURE(scan_result);
  CHECK(scan_result.find(reason) != std::string::npos);
  CHECK(ScanSnapshot(db, "temp") == "The table is temporary.");
  CHECK_FALSE(std::filesystem::exists(directory.File("a.db-shm")));
}

TEST_CASE("A snapshot falls back for reserved bytes and for a truncated file") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(FormatTableSql(100));
  SECTION("reserved bytes") {
    int reserved = 8;
    sqlite3_file_control(db.get(), "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
    db.Execute("VACUUM");
    CHECK(ScanSnapshot(db) == "The database is encrypted, or reserves bytes in each page.");
  }
  SECTION("a short file") {
    db.Execute("BEGIN; SELECT 1 FROM t LIMIT 1");
    std::filesystem::resize_file(directory.File("a.db"), 10'000);
    CHECK(ScanSnapshot(db) == "A page could not be read from the database file.");
  }
}

TEST_CASE("A snapshot falls back if the authorizer denies or ignores a required pragma") {
  const int result_code = GENERATE(SQLITE_DENY, SQLITE_IGNORE);
  const std::string pragma = GENERATE("page_count", "journal_mode", "locking_mode");
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("PRAGMA journal_mode = WAL;" + FormatTableSql(10));
  const Authorizer authorizer(db, result_code, SQLITE_PRAGMA, pragma);
  WalHeaders headers;
  headers.Record(db.get());
  CHECK(ScanSnapshot(db, headers).starts_with("SQLite would not report"));
}

}  // namespace
}  // namespace hashagg::test
