// Damaged files, other connections and processes, and hosts that restrict threads.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <thread>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

constexpr char kSumQuery[] = "SELECT name, k, sum(v), count(DISTINCT x) FROM t GROUP BY name, k";

// Whether the hashed result equals the native result, and was computed on 3 threads.
bool VerifyParallelGrouping(const std::string& path) {
  Database db(path);
  Configure(db, "threads", 3);
  return db.Hashed(kSumQuery) == db.Query(kSumQuery) &&
         db.Query("SELECT path, threads FROM hashagg_last_run") == Rows{"'direct'|3"};
}

// Runs `body` in a new process, whose status is 0 if it returns true.
pid_t SpawnProcess(const std::function<bool()>& body) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child > 0) return child;
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int WaitForExitStatus(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("Parallel scans work under process restrictions", "[process]") {
  const TempDirectory directory;
  const std::string path = directory.File("db");
  {
    Database db(path);
    CreateRows(db, 10'000);
  }
  REQUIRE(VerifyParallelGrouping(path));

  SECTION("after a fork") {
    CHECK(WaitForExitStatus(SpawnProcess([&] { return VerifyParallelGrouping(path); })) == 0);
  }
  SECTION("when SQLite has no mutexes") {
    sqlite3_shutdown();
    REQUIRE(sqlite3_config(SQLITE_CONFIG_SINGLETHREAD) == SQLITE_OK);
    CHECK(VerifyParallelGrouping(path));
    sqlite3_shutdown();
    sqlite3_config(SQLITE_CONFIG_SERIALIZED);
  }
  SECTION("from many connections at once") {
    std::atomic<int> success_count = 0;
    std::vector<std::thread> threads(8);
    for (std::thread& thread : threads)
      thread =
          std::thread([&] { success_count += static_cast<int>(VerifyParallelGrouping(path)); });
    for (std::thread& thread : threads) thread.join();
    CHECK(success_count == 8);
  }
  SECTION("on one core") {
    CHECK(WaitForExitStatus(SpawnProcess([&] {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(sched_getcpu(), &one);
            return sched_setaffinity(0, sizeof one, &one) == 0 && VerifyParallelGrouping(path) &&
                   Database().Query("SELECT hashagg_config('threads')") == Rows{"1"};
          })) == 0);
  }
}

// Overwrites bytes, favouring the headers and cell pointers of pages, or copies or truncates pages.
std::string CorruptFile(std::string file, size_t page_size, std::mt19937& random) {
  const auto pick_page_offset = [&] {
    return (1 + random() % (file.size() / page_size - 1)) * page_size;
  };
  for (size_t count = 1 + random() % 3; count > 0; --count) {
    const size_t page = pick_page_offset();
    const size_t kind = random() % 20;
    if (kind == 0) return file.substr(0, page + random() % page_size);
    if (kind < 3) {
      file.replace(page, page_size, file.substr(pick_page_offset(), page_size));
    } else if (kind < 10) {
      file[page + random() % 24] = static_cast<char>(random() % 2 == 0 ? random() : random() % 16);
    } else {
      char& byte = file[page + random() % page_size];
      byte = static_cast<char>(kind < 15 ? random() : byte ^ 1 << random() % 8);
    }
  }
  return file;
}

TEST_CASE("A damaged file gives the native result or error", "[damage]") {
  const TempDirectory directory;
  const std::string path = directory.File("db");
  {
    Database db(path);
    db.Execute("PRAGMA page_size = 512");
    CreateRows(db, 400);
    db.Execute(
        "UPDATE t SET x = hex(zeroblob(id * 2)) WHERE id % 50 = 0;"
        "CREATE TABLE w(a, b, c, PRIMARY KEY (a, b)) WITHOUT ROWID;"
        "INSERT INTO w SELECT k, id, x FROM t WHERE id % 3 = 0");
  }
  std::ifstream stream(path, std::ios::binary);
  const std::string original_bytes(std::istreambuf_iterator<char>(stream), {});
  const int file_count = CountFrom("HASHAGG_DAMAGED_FILES", 150);
  int error_count = 0;
  int direct_count = 0;
  for (int seed = 0; seed < file_count; ++seed) {
    std::mt19937 random(seed);
    std::ofstream(path, std::ios::binary) << CorruptFile(original_bytes, 512, random);
    for (const std::string query : {kSumQuery, "SELECT k, count(*) FROM t GROUP BY k",
                                    "SELECT x, sum(id) FROM t WHERE id > 150 GROUP BY x",
                                    "SELECT c, sum(a), min(b) FROM w GROUP BY c"}) {
      CAPTURE(seed, query);
      Database db(path);
      const Rows expected = db.Query(query);
      const Rows failure = db.Query(CreateSql("temp.r", query));
      const Rows hashed = failure.empty() ? db.Query("SELECT * FROM r") : failure;
      CHECK(GetError(hashed) == GetError(expected));
      if (GetError(expected).empty()) {
        CHECK((hashed == expected));
        direct_count += static_cast<int>(db.LastPath() == "direct");
      } else {
        ++error_count;
      }
    }
  }
  CHECK(error_count > file_count / 2);
  CHECK(direct_count > file_count / 2);
}

constexpr int kAccountCount = 3000;
constexpr char kBalanceQuery[] =
    "SELECT id % 4 AS part, count(*), sum(amount), sum(version), "
    "max(version) FROM accounts GROUP BY part";
// A WAL with more frames than this needs a second region of its index.
constexpr uintmax_t kFirstRegionBytes = 4062 * (512 + 24);

void RunWriter(const std::string& path, int seed, const std::atomic<bool>& stop) {
  Database db(path);
  db.Query("PRAGMA busy_timeout = 20");
  db.Query("PRAGMA synchronous = OFF");
  db.Query("PRAGMA wal_autocheckpoint = 0");
  db.Query("PRAGMA cache_size = 10");
  std::mt19937 random(seed);
  while (!stop) {
    if (!db.Query("BEGIN IMMEDIATE").empty()) continue;
    const auto from = 1 + random() % (kAccountCount / 2);
    const auto count = random() % 10 == 0 ? kAccountCount / 2 : 20;
    for (const char* sign : {"+", "-"}) {
      db.Execute(absl::StrCat("UPDATE accounts SET amount = amount ", sign,
                              " 5, version = version + 1, note = zeroblob(", random() % 40,
                              ") WHERE id - ", *sign == '+' ? from : kAccountCount / 2,
                              " BETWEEN 1 AND ", count));
    }
    db.Execute(random() % 10 == 0 ? "ROLLBACK" : "COMMIT");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
  }
}

void RunCheckpointer(const std::string& path, int seed, const std::atomic<bool>& stop) {
  Database db(path);
  db.Query("PRAGMA busy_timeout = 20");
  db.Query("PRAGMA synchronous = OFF");
  std::mt19937 random(seed);
  constexpr std::array kModes = {"PASSIVE", "PASSIVE", "FULL", "RESTART", "TRUNCATE"};
  while (!stop) {
    db.Query(absl::StrCat("PRAGMA wal_checkpoint(", kModes[random() % kModes.size()], ")"));
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 30));
  }
}

// A writer and a checkpointer, in other processes or in other threads, for the lifetime of this
// object.
class ConcurrentWriters {
 public:
  ConcurrentWriters(const std::string& path, bool in_processes) {
    for (const auto body : {RunWriter, RunCheckpointer}) {
      if (in_processes) {
        children_.push_back(SpawnProcess([&] {
          // Terminates an orphaned process.
          alarm(600);
          body(path, 1, stop_);
          return true;
        }));
      } else {
        threads_.emplace_back(body, path, 2, std::cref(stop_));
      }
    }
  }
  ConcurrentWriters(const ConcurrentWriters&) = delete;
  ConcurrentWriters& operator=(const ConcurrentWriters&) = delete;
  ~ConcurrentWriters() {
    stop_ = true;
    for (std::thread& thread : threads_) thread.join();
    for (const pid_t child : children_) {
      kill(child, SIGKILL);
      WaitForExitStatus(child);
    }
  }

 private:
  std::atomic<bool> stop_ = false;
  std::vector<std::thread> threads_;
  std::vector<pid_t> children_;
};

TEST_CASE("Scans under a busy writer and checkpointer are exact and direct", "[wal]") {
  const TempDirectory directory;
  const std::string path = directory.File("db");
  Database(path).Execute(
      absl::StrCat("PRAGMA page_size = 512; PRAGMA journal_mode = WAL;"
                   "CREATE TABLE accounts(id INTEGER PRIMARY KEY, amount, version, note);"
                   "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ",
                   kAccountCount, ") INSERT INTO accounts SELECT i, 100, 0, NULL FROM n"));
  const bool in_processes = GENERATE(true, false);
  const ConcurrentWriters writers(path, in_processes);
  Database db(path);
  db.Execute("PRAGMA busy_timeout = 60000;" + CreateSql("temp.r", kBalanceQuery));
  Configure(db, "threads", 2);

  const std::array<std::string, 2> readers = {
      "SELECT * FROM r",
      "SELECT c1, c2, c3, c4, c5 FROM hashagg_query(" + Quote(kBalanceQuery) + ")"};
  const int scan_count = CountFrom("HASHAGG_WAL_SCANS", 200) / 2;
  std::array<int, 2> direct{};
  std::unique_ptr<Database> long_running_reader;
  int long_wal_count = 0;
  for (int scan = 0; scan < scan_count; ++scan) {
    // For a quarter of the time, a long-running reader keeps the WAL from restarting.
    if (scan == scan_count / 2) {
      long_running_reader = std::make_unique<Database>(path);
      long_running_reader->Execute(
          "PRAGMA busy_timeout = 60000; BEGIN; SELECT count(*) FROM accounts");
      db.Execute("PRAGMA wal_autocheckpoint = 0");
      for (int i = 0; i < 70; ++i) db.Execute("UPDATE accounts SET version = version + 1");
    }
    if (scan == scan_count * 3 / 4) long_running_reader = nullptr;
    if (long_running_reader != nullptr)
      long_wal_count +=
          static_cast<int>(std::filesystem::file_size(path + "-wal") > kFirstRegionBytes);

    // While the statement is open, native SQLite reads the same snapshot.
    Cursor hashed(db, readers[scan % 2]);
    REQUIRE(hashed.Step());
    direct[scan % 2] += static_cast<int>(db.LastPath() == "direct");
    Cursor native(db, kBalanceQuery);
    int row_count = 0;
    bool same = true;
    for (; native.Step(); ++row_count) {
      same = same && (row_count == 0 || hashed.Step());
      for (int column = 0; column < 5; ++column) same = same && hashed[column] == native[column];
    }
    REQUIRE((same && row_count == 4));
  }
  CAPTURE(in_processes, scan_count, direct[0], direct[1], long_wal_count);
  CHECK(long_wal_count > 0);
  // How often a commit coincides with a scan start depends on the scheduler, so only a long run can
  // require a percentage.
  CHECK(std::min(direct[0], direct[1]) > (scan_count >= 1000 ? scan_count / 2 * 8 / 10 : 0));
}

}  // namespace
}  // namespace hashagg::test
