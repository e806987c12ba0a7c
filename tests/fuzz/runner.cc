#include "tests/fuzz/runner.h"

#include <absl/strings/str_cat.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "core/operators/tree_scan.h"
#include "core/parallel/thresholds.h"
#include "tests/fuzz/application.h"
#include "tests/fuzz/schedule_runner.h"
#include "tests/suites/oracle.h"
#include "tests/support/database.h"

namespace hashagg::fuzz {
namespace {

using test::RunStatement;
using test::StatementResult;

constexpr unsigned kCaseTimeoutSeconds = 60;

Outcome::Text ToText(const std::string& text) {
  Outcome::Text fixed{};
  text.copy(fixed.data(), fixed.size() - 1);
  return fixed;
}

StatementResult RunThroughHashagg(sqlite3* db, const FuzzCase& fuzz_case) {
  for (const std::string& sql : {fuzz_case.settings, fuzz_case.create}) {
    if (sql.empty()) continue;
    StatementResult result = RunStatement(db, sql);
    if (!result.error.empty()) return result;
  }
  return RunStatement(db, fuzz_case.hashed);
}

std::string Compare(const FuzzCase& fuzz_case, StatementResult native, StatementResult hashed) {
  if (!fuzz_case.same_names) hashed.names = native.names;
  if (!fuzz_case.same_order) {
    std::ranges::sort(native.rows);
    std::ranges::sort(hashed.rows);
  }
  return test::FindDifference(native, hashed);
}

// For a query over a materialized table. SQLite's Bloom filter misses matches under RTRIM, a
// pattern that it pushes into the table's own query may skip blobs, and it may drop that query's
// ORDER BY.
StatementResult RunWithoutOptimizations(sqlite3* db, const std::string& sql,
                                        const std::vector<std::string>& arguments) {
  constexpr int kPushDown = 0x1000;
  constexpr int kOmitOrderBy = 0x40000;
  constexpr int kBloomFilter = 0x80000;
  sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, kPushDown | kOmitOrderBy | kBloomFilter);
  StatementResult result = RunStatement(db, sql, arguments);
  sqlite3_test_control(SQLITE_TESTCTRL_OPTIMIZATIONS, db, 0);
  return result;
}

// A materialized table is no oracle if its query fails, since the outer plan decides whether the
// error shows. Nor is it if storing the rows applies an affinity, or reading them reverses them.
bool MaterializesFaithfully(sqlite3* db, const FuzzCase& fuzz_case) {
  const StatementResult plain = RunStatement(db, fuzz_case.inner, fuzz_case.arguments);
  const StatementResult stored = RunWithoutOptimizations(
      db, FormatMaterializedCte(fuzz_case.inner) + "SELECT * FROM groups", fuzz_case.arguments);
  return plain.error.empty() && stored.error.empty() && plain.rows == stored.rows;
}

Outcome RunFuzzCase(test::Database& db, const Schema& schema, const FuzzCase& fuzz_case) {
  const bool comparable = fuzz_case.inner.empty() || MaterializesFaithfully(db.get(), fuzz_case);
  StatementResult native =
      fuzz_case.inner.empty()
          ? RunStatement(db.get(), fuzz_case.native, fuzz_case.arguments)
          : RunWithoutOptimizations(db.get(), fuzz_case.native, fuzz_case.arguments);
  StatementResult hashed = RunThroughHashagg(db.get(), fuzz_case);
  const test::LastRun run = hashed.error.empty() ? test::ReadLastRun(db.get()) : test::LastRun();
  if (!fuzz_case.create.empty()) db.Execute("DROP TABLE IF EXISTS temp.result");

  Outcome outcome{.finished = true, .valid = !native.names.empty()};
  outcome.succeeded = native.error.empty();
  outcome.sorts = outcome.succeeded && test::NativeSorts(db.get(), fuzz_case.native);
  outcome.hashed = outcome.succeeded && run.hashed;
  outcome.direct = outcome.hashed && run.direct;
  outcome.spilled = outcome.hashed && run.spilled;
  outcome.reason = ToText(outcome.succeeded ? run.native_reason : "Native error: " + native.error);
  if (comparable)
    outcome.difference = ToText(Compare(fuzz_case, std::move(native), std::move(hashed)));
  if (!fuzz_case.schedule.empty() && outcome.succeeded && !outcome.failed()) {
    const ScheduleResult result = RunSchedule(schema, fuzz_case);
    outcome.ran_schedule = true;
    outcome.interleaved_step_count = result.interleaved_step_count;
    outcome.difference = ToText(result.difference);
  }
  return outcome;
}

// An exception must end the child, or it would unwind into its copy of the parent's work.
// NOLINTNEXTLINE(bugprone-exception-escape)
void RunInChildProcess(const Schema& schema, std::span<const FuzzCase> fuzz_cases,
                       Outcome* outcomes) noexcept {
  test::Database db(schema.in_memory ? ":memory:" : "fuzz.db");
  AddApplicationFunctions(db.get());
  for (const std::string& line : schema.setup) RunSetupLine(db.get(), line);
  for (const FuzzCase& fuzz_case : fuzz_cases) {
    alarm(kCaseTimeoutSeconds);
    TreeScan::SetMorselLeafCountForTesting(fuzz_case.morsel_leaf_count);
    parallel_thresholds = fuzz_case.morsel_leaf_count == 1 ? ParallelThresholds::CreateForTesting()
                                                           : ParallelThresholds();
    *outcomes++ = RunFuzzCase(db, schema, fuzz_case);
  }
}

std::string DescribeExitStatus(int status) {
  if (!WIFSIGNALED(status)) return absl::StrCat("crash: exit status ", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGALRM ? "hang"
                                     : absl::StrCat("crash: ", strsignal(WTERMSIG(status)));
}

}  // namespace

std::vector<Outcome> RunFuzzCases(const Schema& schema, std::span<const FuzzCase> fuzz_cases,
                                  bool quiet) {
  const size_t bytes = fuzz_cases.size() * sizeof(Outcome);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  auto* shared = static_cast<Outcome*>(memory);
  const test::TempDirectory directory;

  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    if (quiet && std::freopen("/dev/null", "w", stderr) == nullptr) std::abort();
    std::filesystem::current_path(directory.File(""));
    RunInChildProcess(schema, fuzz_cases, shared);
    std::exit(0);  // Unlike _exit, this runs the LeakSanitizer check.
  }
  int status = 0;
  waitpid(child, &status, 0);

  size_t count = 1;
  while (count < fuzz_cases.size() && shared[count - 1].finished) ++count;
  std::vector<Outcome> outcomes(shared, shared + count);
  munmap(memory, bytes);
  if (status != 0) outcomes.back().difference = ToText(DescribeExitStatus(status));
  return outcomes;
}

}  // namespace hashagg::fuzz
