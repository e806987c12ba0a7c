// Makes each allocation, read, write and thread start fail in turn, or cancels the query there.
// HASHAGG_FAULTS is the maximum number of faults of each kind, evenly spaced.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <new>
#include <span>
#include <thread>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

enum Event { kNone, kNew, kSqliteMalloc, kRead, kWrite, kThreadStart };

// Counts the events of one kind, on any thread, and injects a fault at `fault_index`.
struct FaultInjector {
  enum Effect { kFailsOnce, kFailsPersistently, kInterrupts, kCancelsInProgressHandler };

  bool ShouldFail(Event event) {
    if (event != target_event) return false;
    const int64_t event_index = event_count++;
    if (effect == kFailsOnce) return event_index == fault_index;
    if (effect == kFailsPersistently) return event_index >= fault_index;
    if (event_index != fault_index) return false;
    cancelled = true;
    if (effect == kInterrupts) sqlite3_interrupt(db);
    // Long enough that the next poll is due.
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    return false;
  }

  std::atomic<Event> target_event = kNone;
  std::atomic<int64_t> event_count = 0;
  std::atomic<bool> cancelled = false;
  int64_t fault_index = 0;
  Effect effect = kFailsOnce;
  sqlite3* db = nullptr;
};

constinit FaultInjector injector;
constinit std::atomic<int64_t> live_block_count = 0;

void* Allocate(size_t size, std::align_val_t alignment = std::align_val_t{16}) {
  void* block = nullptr;
  if (injector.ShouldFail(kNew) ||
      posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof block), size) != 0) {
    throw std::bad_alloc();
  }
  ++live_block_count;
  return block;
}

void Free(void* block) {
  if (block != nullptr) --live_block_count;
  std::free(block);
}

}  // namespace
}  // namespace hashagg::test

// The standard library's other forms call these.
void* operator new(size_t size) { return hashagg::test::Allocate(size); }
void* operator new(size_t size, std::align_val_t to) { return hashagg::test::Allocate(size, to); }
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  try {
    return hashagg::test::Allocate(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}
void operator delete(void* block) noexcept { hashagg::test::Free(block); }
void operator delete(void* block, size_t) noexcept { hashagg::test::Free(block); }
void operator delete(void* block, std::align_val_t) noexcept { hashagg::test::Free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { hashagg::test::Free(block); }

// A sanitizer must see every thread start.
extern "C" [[gnu::weak]] decltype(pthread_create) __interceptor_pthread_create;

extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*body)(void*),
                                                             void* argument) noexcept {
  static auto* const create =
      &__interceptor_pthread_create != nullptr
          ? &__interceptor_pthread_create
          : reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (hashagg::test::injector.ShouldFail(hashagg::test::kThreadStart)) return EAGAIN;
  return create(thread, attributes, body, argument);
}

namespace hashagg::test {
namespace {

// Routes SQLite's allocations and the unix VFS's reads and writes through the injector, for its
// lifetime.
class ScopedFaultHooks {
 public:
  ScopedFaultHooks() {
    sqlite3_shutdown();
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &original_);
    sqlite3_mem_methods methods = original_;
    methods.xMalloc = [](int size) {
      return injector.ShouldFail(kSqliteMalloc) ? nullptr : original_.xMalloc(size);
    };
    methods.xRealloc = [](void* block, int size) {
      return injector.ShouldFail(kSqliteMalloc) ? nullptr : original_.xRealloc(block, size);
    };
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    for (const char* name : {"pread", "pread64"}) ReplaceSystemCall(name, Read);
    for (const char* name : {"pwrite", "pwrite64"}) ReplaceSystemCall(name, Write);
  }
  ScopedFaultHooks(const ScopedFaultHooks&) = delete;
  ScopedFaultHooks& operator=(const ScopedFaultHooks&) = delete;
  ~ScopedFaultHooks() {
    sqlite3_vfs* vfs = sqlite3_vfs_find("unix");
    vfs->xSetSystemCall(vfs, nullptr, nullptr);
    sqlite3_shutdown();
    sqlite3_config(SQLITE_CONFIG_MALLOC, &original_);
  }

 private:
  template <typename Call>
  static void ReplaceSystemCall(const char* name, Call* call) {
    sqlite3_vfs* vfs = sqlite3_vfs_find("unix");
    if (vfs->xGetSystemCall(vfs, name) == nullptr) return;
    vfs->xSetSystemCall(vfs, name, reinterpret_cast<sqlite3_syscall_ptr>(call));
  }
  static ssize_t FailWithErrno(int error) {
    errno = error;
    return -1;
  }
  static ssize_t Read(int file, void* out, size_t size, off_t offset) {
    return injector.ShouldFail(kRead) ? FailWithErrno(ESTALE) : pread(file, out, size, offset);
  }
  static ssize_t Write(int file, const void* bytes, size_t size, off_t offset) {
    return injector.ShouldFail(kWrite) ? FailWithErrno(ENOSPC) : pwrite(file, bytes, size, offset);
  }

  static inline sqlite3_mem_methods original_;
};

// A statement's result. Computing it allocates nothing, so every fault occurs in the library.
struct StatementResult {
  bool operator==(const StatementResult&) const = default;

  int code = SQLITE_OK;
  size_t digest = 0;
};

StatementResult RunStatement(sqlite3* db, const char* sql) {
  StatementResult result;
  const auto add_row = [](void* digest, int count, char** cells, char**) {
    size_t& sum = *static_cast<size_t*>(digest);
    for (const char* cell : std::span(cells, count))
      sum = sum * 31 + std::hash<std::string_view>()(cell != nullptr ? cell : "NULL");
    return 0;
  };
  result.code = sqlite3_exec(db, sql, add_row, &result.digest, nullptr);
  // What sqlite3_exec returns in 3.37 if it has no memory for a row's text.
  if (result.code == SQLITE_ROW) result.code = SQLITE_NOMEM;
  return result;
}

struct Scenario {
  const char* name;
  int row_count;
  const char* setup;
  const char* query;
  const char* reader_sql;  // Null for a query through hashagg_query.
};

constexpr char kSpillSetup[] = "SELECT hashagg_config('memory_limit', 50000)";
constexpr Scenario kDirect = {
    "direct", 8000, "PRAGMA journal_mode = WAL; UPDATE t SET x = hex(zeroblob(3000)) WHERE id = 9",
    "SELECT name, sum(v), count(DISTINCT x), max(k || v) FROM t WHERE k < 5 GROUP BY name",
    "SELECT * FROM r"};
constexpr Scenario kFeed = {
    "feed and replay", 30, "SELECT hashagg_config('direct_scan', 0)",
    "SELECT k, json_group_array(x), median(v) FROM t GROUP BY k HAVING k > 1 ORDER BY 3", nullptr};
constexpr Scenario kJoin = {"lookup", 30, "CREATE VIEW w AS SELECT k, v FROM t",
                            "SELECT k, sum(v) AS s FROM w GROUP BY k",
                            "SELECT id, s FROM t LEFT JOIN r ON r.k = t.x AND r.k > 1"};
constexpr Scenario kSpilledJoin = {
    "spilled stored result", 3000, kSpillSetup,
    "SELECT id / 2 AS half, group_concat(name) AS names FROM t GROUP BY 1",
    "SELECT id, names FROM t LEFT JOIN r ON half = id WHERE id % 500 = 0"};
constexpr Scenario kSets = {"grouping sets", 30, "", "SELECT k, sum(v) FROM t GROUP BY ROLLUP(k)",
                            nullptr};
constexpr Scenario kSpill = {"spill", 3000, kSpillSetup,
                             "SELECT id / 2, group_concat(name) FROM t GROUP BY 1",
                             "SELECT * FROM r"};
constexpr Scenario kSpillDistinct = {"spilled DISTINCT", 3000, kSpillSetup,
                                     "SELECT sum(DISTINCT id / 2 + v) FROM t", "SELECT * FROM r"};

// One scenario's database, on which a statement runs once for each injected fault.
class ScenarioRunner {
 public:
  explicit ScenarioRunner(const Scenario& scenario) {
    CAPTURE(scenario.name);
    CreateRows(db_, scenario.row_count);
    Configure(db_, "threads", 4);
    db_.Execute(scenario.setup);
    sql_ = scenario.reader_sql != nullptr
               ? scenario.reader_sql
               : "SELECT row FROM hashagg_query(" + Quote(scenario.query) + ")";
    db_.Execute(CreateSql("temp.r", scenario.query));
    expected_ = RunStatement(db_.get(), sql_.c_str());
    REQUIRE(expected_.code == SQLITE_OK);
    REQUIRE(ReadLastRun(db_.get()).hashed);
    REQUIRE(ReadLastRun(db_.get()).spilled == (scenario.setup == kSpillSetup));
    REQUIRE(db_.Query("SELECT same FROM hashagg_verify(" + Quote(scenario.query) + ")") ==
            Rows{"1"});
  }

  StatementResult RunWithFault(Event event, FaultInjector::Effect effect, int64_t fault_index) {
    sqlite3_db_release_memory(db_.get());
    injector.db = db_.get();
    injector.effect = effect;
    injector.fault_index = fault_index;
    injector.event_count = 0;
    injector.target_event = event;
    const StatementResult result = RunStatement(db_.get(), sql_.c_str());
    injector.target_event = kNone;
    injector.cancelled = false;
    return result;
  }

  int64_t CountEvents(Event event) {
    REQUIRE(RunWithFault(event, FaultInjector::kFailsOnce, -1) == expected_);
    return injector.event_count;
  }

  Database& db() { return db_; }
  const StatementResult& expected() const { return expected_; }

 private:
  TempDirectory directory_;
  Database db_{directory_.File("db")};
  std::string sql_;
  StatementResult expected_;
};

// Returns the number of injected faults.
int64_t InjectEachFault(const Scenario& scenario, Event event, int error) {
  ScenarioRunner runner(scenario);
  const int64_t event_count = runner.CountEvents(event);
  const int64_t stride = 1 + event_count / CountFrom("HASHAGG_FAULTS", 40);
  int64_t fault_count = 0;
  for (const FaultInjector::Effect effect :
       {FaultInjector::kFailsOnce, FaultInjector::kFailsPersistently}) {
    for (int64_t fault_index = 0; fault_index < event_count; fault_index += stride, ++fault_count) {
      const StatementResult result = runner.RunWithFault(event, effect, fault_index);
      if (result == runner.expected() || (result.code == error && error != SQLITE_OK)) continue;
      FAIL_CHECK(scenario.name << ": fault " << fault_index << " of kind " << event << " returned "
                               << result.code << ", " << sqlite3_errmsg(runner.db().get()));
    }
  }
  runner.CountEvents(event);
  return fault_count;
}

ptrdiff_t CountOpenFiles() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_CASE("Each fault gives the expected result or a clean error, and leaks nothing", "[faults]") {
  const ScopedFaultHooks hooks;
  const struct {
    Event event;
    int error;
    std::vector<Scenario> scenarios;
  } fault_kinds[] = {
      {kNew, SQLITE_NOMEM, {kDirect, kFeed, kJoin, kSets, kSpill, kSpillDistinct, kSpilledJoin}},
      {kSqliteMalloc, SQLITE_NOMEM, {kDirect, kFeed, kJoin, kSets, kSpill}},
      {kRead, SQLITE_IOERR, {kDirect, kFeed, kSpill, kSpillDistinct, kSpilledJoin}},
      {kWrite, SQLITE_FULL, {kSpill, kSpillDistinct, kSpilledJoin}},
      {kThreadStart, SQLITE_OK, {kDirect, kSpill}},
  };
  for (const auto& [event, error, scenarios] : fault_kinds) {
    for (const Scenario& scenario : scenarios) {
      const ScenarioRunner static_initializer(scenario);
      const std::array<int64_t, 3> before = {live_block_count, sqlite3_memory_used(),
                                             CountOpenFiles()};
      const int64_t fault_count = InjectEachFault(scenario, event, error);
      const std::array<int64_t, 3> after = {live_block_count, sqlite3_memory_used(),
                                            CountOpenFiles()};
      CAPTURE(scenario.name, event);
      CHECK(fault_count > 0);
      CHECK(after == before);
    }
  }
}

TEST_CASE("Loading and creating a table survive each failed allocation", "[faults]") {
  const ScopedFaultHooks hooks;
  const std::string sql = "CREATE TABLE t(k); INSERT INTO t VALUES (7);" +
                          CreateSql("temp.r", "SELECT k, median(:a) FROM t GROUP BY k") +
                          "; SELECT * FROM r(1); DROP TABLE r";
  const StatementResult expected = RunStatement(Database().get(), sql.c_str());
  const Event event = GENERATE(kNew, kSqliteMalloc);
  const int stride = 1 + 4000 / CountFrom("HASHAGG_FAULTS", 200);
  injector.effect = FaultInjector::kFailsOnce;
  for (injector.fault_index = 0;
       injector.fault_index == 0 || injector.event_count > injector.fault_index - stride;
       injector.fault_index += stride) {
    const std::array<int64_t, 2> before = {live_block_count, sqlite3_memory_used()};
    sqlite3* db = nullptr;
    injector.event_count = 0;
    injector.target_event = event;
    StatementResult result{sqlite3_open(":memory:", &db)};
    if (result.code == SQLITE_OK) result = RunStatement(db, sql.c_str());
    injector.target_event = kNone;
    const int close_code = sqlite3_close(db);
    const std::array<int64_t, 2> after = {live_block_count, sqlite3_memory_used()};
    CAPTURE(event, injector.fault_index, result.code);
    CHECK((result == expected || result.code == SQLITE_NOMEM));
    CHECK(close_code == SQLITE_OK);
    CHECK(after == before);
  }
}

TEST_CASE("A cancelled query stops in any phase", "[faults]") {
  const ScopedFaultHooks hooks;
  const auto [scenario, event] =
      GENERATE(std::pair(kDirect, kRead), std::pair(kSpill, kRead), std::pair(kSpill, kWrite),
               std::pair(kSpillDistinct, kWrite),
               std::pair(Scenario{"feed", 0, kFeed.setup, kDirect.query}, kRead));
  Scenario large_scenario = scenario;
  large_scenario.row_count = 30'000;
  ScenarioRunner runner(large_scenario);
  Configure(runner.db(), "threads", 1);
  const auto progress_handler = [](void*) {
    return static_cast<int>(injector.cancelled.exchange(false));
  };
  const int64_t event_count = runner.CountEvents(event);
  for (const FaultInjector::Effect effect :
       {FaultInjector::kInterrupts, FaultInjector::kCancelsInProgressHandler}) {
    if (effect == FaultInjector::kCancelsInProgressHandler)
      sqlite3_progress_handler(runner.db().get(), 10'000, progress_handler, nullptr);
    for (const int tenths : {1, 3, 6}) {
      const int64_t fault_index = event_count * tenths / 10;
      CAPTURE(large_scenario.name, effect, event, fault_index, event_count);
      CHECK(runner.RunWithFault(event, effect, fault_index).code == SQLITE_INTERRUPT);
      CHECK(injector.event_count < fault_index + event_count * 3 / 10);
    }
  }
  runner.CountEvents(event);
}

}  // namespace
}  // namespace hashagg::test
