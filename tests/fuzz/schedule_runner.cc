#include "tests/fuzz/schedule_runner.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>

#include "tests/fuzz/application.h"
#include "tests/suites/oracle.h"
#include "tests/support/database.h"

namespace hashagg::fuzz {
namespace {

using test::ResultCursor;
using test::StatementResult;

// One copy of the database, with two connections to it.
class Replica {
 public:
  explicit Replica(const Schema& schema) {
    Activate();
    const char* name = schema.in_memory ? ":memory:" : "fuzz.db";
    AddApplicationFunctions(first_.emplace(name).get());
    for (const std::string& line : schema.setup) RunSetupLine(first_->get(), line);
    // A ROLLBACK in the schedule must not drop the hashagg table.
    RunSetupLine(first_->get(), "COMMIT");
    AddApplicationFunctions(second_.emplace(name).get());
    RunSetupLine(second_->get(), "ATTACH 'aux.db' AS aux; PRAGMA aux.synchronous = OFF");
  }

  sqlite3* get_first_connection() const { return first_->get(); }

  // Returns a cursor that is positioned before the first row of `sql`.
  std::shared_ptr<ResultCursor> OpenCursor(const ScheduleStep& step, const std::string& sql,
                                           int step_number) {
    Activate(step_number);
    sqlite3* db = (step.uses_second_connection ? second_ : first_)->get();
    if (!step.reuses_statement) return std::make_shared<ResultCursor>(db, sql);
    std::shared_ptr<ResultCursor>& cursor = statement_cache_[sql];
    if (cursor == nullptr || !cursor->Reset()) cursor = std::make_shared<ResultCursor>(db, sql);
    return cursor;
  }

 private:
  // Resolves relative file names in this replica's directory, and seeds SQLite's random number
  // generator, which chooses the rowids of a table whose largest rowid is INT64_MAX.
  void Activate(int step_number = 0) const {
    std::filesystem::current_path(directory_.File(""));
    // The generator also names temporary files, so the seed must differ between processes.
    const auto seed = static_cast<unsigned>(getpid()) * 1000U + static_cast<unsigned>(step_number);
    sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, seed, nullptr);
  }

  test::TempDirectory directory_;
  std::optional<test::Database> first_;
  std::optional<test::Database> second_;
  std::map<std::string, std::shared_ptr<ResultCursor>> statement_cache_;
};

class ScheduleRunner {
 public:
  ScheduleRunner(const Schema& schema, const FuzzCase& fuzz_case)
      : fuzz_case_(fuzz_case), native_(schema), hashed_(schema) {}

  ScheduleResult Run() {
    for (const std::string& sql : {fuzz_case_.settings, fuzz_case_.create}) {
      RunSetupLine(hashed_.get_first_connection(), sql);
    }
    for (const ScheduleStep& step : fuzz_case_.schedule) RunStep(step);
    return result_;
  }

 private:
  // Returns whether the step ran natively without an error.
  bool RunStep(const ScheduleStep& step) {
    if (is_stopped_) return false;
    const int step_number = ++step_count_;
    const size_t row_count = step.interleaved_steps.empty() ? SIZE_MAX : step.pause_row_count;
    const auto native = native_.OpenCursor(step, step.native_sql, step_number);
    bool is_paused = native->Fetch(row_count);

    const std::string& hashed_sql = step.hashed_sql.empty() ? step.native_sql : step.hashed_sql;
    const auto hashed = hashed_.OpenCursor(step, hashed_sql, step_number);
    is_paused &= hashed->Fetch(row_count);
    if (is_paused) RunInterleavedSteps(step);
    native->Fetch();
    hashed->Fetch();

    // SQLite aborts a running statement after some schema changes, depending on which cursors it
    // has yet to open. The rest of the result is then undefined, but the replicas are still equal.
    if (is_paused && native->result().error.starts_with("abort due to ROLLBACK")) return false;
    if (!step.is_query && HasUnavoidableLockDifference(native->result(), hashed->result())) {
      is_stopped_ = true;
    }
    Compare(step, native->result(), hashed->result());
    return native->result().error.empty();
  }

  void RunInterleavedSteps(const ScheduleStep& query) {
    const bool allows_writes = ReadsSourceBeforeFirstRow();
    for (const ScheduleStep& step : query.interleaved_steps) {
      if (allows_writes || !step.modifies_source) result_.interleaved_step_count += RunStep(step);
    }
  }

  // SQLite leaves undefined whether a running scan sees its own connection's writes. No scan is
  // running between the rows of a UNION ALL whose arms all group with the sorter.
  bool ReadsSourceBeforeFirstRow() const {
    return !fuzz_case_.union_arms.empty() &&
           std::ranges::all_of(fuzz_case_.union_arms, [&](auto& arm) {
             return test::SortsOutermostGroupBy(native_.get_first_connection(), arm);
           });
  }

  // Whether an action failed on one replica only, for a reason that is not a fault. The replicas
  // may then differ, so the schedule cannot continue.
  bool HasUnavoidableLockDifference(const StatementResult& native,
                                    const StatementResult& hashed) const {
    // hashagg may release a lock or a cursor earlier than SQLite does.
    if (native.error.contains("locked")) return hashed.error.empty();
    // While two statements run, as hashagg's own and its caller's do, SQLite keeps every read
    // transaction that a third one opens.
    if (hashed.error == "database extra is locked") return native.error.empty();
    // A statement on any virtual table is a reader, which blocks DROP and checkpoints. A native
    // query that reads no database, as on VALUES, is not one.
    if (hashed.error == "database table is locked")
      return sqlite3_txn_state(native_.get_first_connection(), nullptr) == SQLITE_TXN_NONE;
    // hashagg's eponymous tables are in the main schema, so SQLite locks `main` even if the query
    // does not read it.
    return hashed.error == "database is locked" &&
           sqlite3_txn_state(native_.get_first_connection(), "main") == SQLITE_TXN_NONE;
  }

  void Compare(const ScheduleStep& step, const StatementResult& native, StatementResult hashed) {
    if (is_stopped_) return;
    hashed.names = native.names;
    // The rows of an action, such as a checkpoint's frame counts, are not part of the comparison.
    if (!step.is_query) hashed.rows = native.rows;
    const std::string difference = test::FindDifference(native, hashed);
    if (difference.empty()) return;
    result_.difference = absl::StrCat(difference, " in: ", step.native_sql.substr(0, 60));
    is_stopped_ = true;
  }

  const FuzzCase& fuzz_case_;
  Replica native_;
  Replica hashed_;
  ScheduleResult result_;
  int step_count_ = 0;
  bool is_stopped_ = false;
};

}  // namespace

ScheduleResult RunSchedule(const Schema& schema, const FuzzCase& fuzz_case) {
  const std::filesystem::path original_directory = std::filesystem::current_path();
  const absl::Cleanup restore = [&] { std::filesystem::current_path(original_directory); };
  return ScheduleRunner(schema, fuzz_case).Run();
}

}  // namespace hashagg::fuzz
