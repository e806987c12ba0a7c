#include "extension/runtime/query_run.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <functional>
#include <new>

#include "extension/runtime/fallback_policy.h"
#include "extension/runtime/run_log.h"
#include "extension/sqlite/calling_statement.h"
#include "extension/sqlite/encoding.h"
#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

// Each level costs some kilobytes of stack. A query that reads itself ends here too.
constexpr int kMaxNestingDepth = 16;

// Counts a run as active while it calls into SQLite.
auto EnterRun(ConnectionState& state) {
  state.is_nested_too_deeply =
      state.depth == kMaxNestingDepth || (state.is_nested_too_deeply && state.depth > 0);
  if (state.is_nested_too_deeply) {
    throw SqlError(absl::StrCat("hashagg: a table reads itself, or queries are nested more than ",
                                kMaxNestingDepth, " deep"));
  }
  ++state.depth;
  return absl::MakeCleanup([&state] { --state.depth; });
}

}  // namespace

QueryRun::QueryRun(ConnectionState& state, const std::string& sql, Arguments arguments,
                   Caller caller, std::span<const Constraint> constraints)
    : context_(state, std::move(arguments)) {
  const auto active = EnterRun(state);
  query_ = PrepareQueryPlan(context_, sql, caller, constraints);
  must_buffer_ = IsSourceBeingWritten(context_.db(), native().sql);
  const Expected<> opened = query_->plan
                                ? TryPath(FallbackCode::kQueryError, [&] { return OpenHashed(); })
                                      .and_then(std::identity())
                                : std::unexpected(query_->plan.error());
  if (!opened) FallBackToNative(opened.error());
}

QueryRun::~QueryRun() {
  if (published_ms_ && context_.state.settings.log) LogRun(reports_, *published_ms_, native().sql);
}

// Plans again without each grouping that cannot run on this snapshot with these arguments.
Expected<> QueryRun::OpenHashed() {
  const StatementPlan* plan = &*query_->plan;
  FallbackByCore excluded_groupings;
  while (true) {
    runner_ =
        std::make_unique<GroupingRunner>(*query_, *plan, context_, reports_, returned_row_count_);
    const FallbackByCore failures = runner_->Open();
    if (std::ranges::all_of(reports_,
                            [](const Report& report) { return report.path == Path::kNative; }))
      return MakeFallback(*reports_[0].code, reports_[0].reason);
    if (failures.empty()) break;

    runner_ = nullptr;
    excluded_groupings.insert(failures.begin(), failures.end());
    Expected<StatementPlan> replacement = PlanWithout(context_, plan->query, excluded_groupings);
    if (!replacement) return std::unexpected(replacement.error());
    plan = &replacement_plan_.emplace(*std::move(replacement));
  }
  outer_sql_ = &plan->outer_sql;
  if (runner_->GetProjection() == nullptr) UseStatement(*outer_sql_);
  return {};
}

// Takes the rows after those already returned from `sql`.
void QueryRun::UseStatement(const std::string& sql) {
  batch_ = nullptr;
  projector_.reset();
  groups_.reset();
  statement_row_count_ = 0;
  const std::string buffered = must_buffer_ ? absl::StrCat("WITH `#rows` AS MATERIALIZED (", sql,
                                                           "\n) SELECT * FROM `#rows`")
                                            : sql;
  if (runner_ != nullptr) {
    statement_ = runner_->Prepare(buffered);
  } else {
    statement_.emplace(context_.db(), buffered).Bind(context_.arguments);
  }
}

void QueryRun::FallBackToNative(const FallbackReason& reason) {
  reports_.resize(std::max<size_t>(reports_.size(), 1));
  for (Report& report : reports_) {
    if (report.path != Path::kNative || !report.code) report = MakeReport(Path::kNative, reason);
  }
  batch_ = nullptr;
  projector_.reset();
  groups_.reset();
  statement_.reset();
  runner_.reset();
  UseStatement(query_->GetSql());
}

bool QueryRun::Advance() {
  const auto active = EnterRun(context_.state);
  bool has_row = false;
  bool stats_changed = returned_row_count_ == 0;
  const absl::Cleanup publish = [&] {
    if (stats_changed || !has_row) PublishReports();
  };
  while (runner_ != nullptr && !TryAdvanceHashed(has_row)) stats_changed = true;
  if (runner_ == nullptr) has_row = AdvanceStatement();
  returned_row_count_ += static_cast<size_t>(has_row);
  return has_row;
}

// Returns false after changing to a slower source of rows.
bool QueryRun::TryAdvanceHashed(bool& has_row) {
  std::optional<FallbackReason> reason;
  try {
    // The projection may fail on a group that is never read. The outer query reads the same groups.
    if (has_projection_failed_ && !statement_) UseStatement(*outer_sql_);
    has_row = statement_ ? AdvanceStatement() : AdvanceProjection();
    return true;
  } catch (...) {
    reason = ConvertCurrentException(FallbackCode::kQueryError);
    if (groups_ != nullptr) {
      has_projection_failed_ = true;
      return false;
    }
    // If the query cannot run again, the error is one that SQLite raised in the outer query.
    if (!runner_->CanRerunQuery(/*needs_whole_query=*/true)) throw;
  }
  FallBackToNative(runner_->failure().value_or(*reason));
  return false;
}

bool QueryRun::AdvanceProjection() {
  if (groups_ == nullptr) {
    const size_t grouping = reports_.size() - 1;
    SortOrder ascending;
    while (ascending.size() < runner_->GetPlan(grouping).spec.keys.size())
      ascending.push_back({ascending.size()});
    groups_ = ValueOrThrow(runner_->ComputeGroups(grouping, ascending))->Read();
    projector_.emplace(*runner_->GetProjection(), context_.host);
  }
  batch_ = projector_->has_pending_rows() ? &projector_->RunNextSlice()
                                          : &projector_->Run(groups_->Next());
  batch_row_ = 0;
  return batch_->row_count > 0;
}

bool QueryRun::AdvanceStatement() {
  for (; statement_row_count_ <= returned_row_count_; ++statement_row_count_) {
    if (!statement_->Step()) return false;
  }
  if (statement_->column_count() != column_count())
    throw SqlError("hashagg: the query's columns changed as it began");
  return true;
}

void QueryRun::PublishReports() noexcept {
  published_ms_ = stopwatch_.ms();
  for (Report& report : reports_) {
    if (report.path != Path::kNative) continue;
    report.ms = stopwatch_.ms();
    report.group_count = runner_ == nullptr ? statement_row_count_ : 0;
  }
  try {
    context_.state.last_run = reports_;
  } catch (const std::bad_alloc&) {
    context_.state.last_run.clear();
  }
}

void QueryRun::Rewind() {
  batch_ = nullptr;
  groups_.reset();
  if (statement_) statement_->Reset();
  returned_row_count_ = statement_row_count_ = 0;
}

void QueryRun::SetResultFromStatement(sqlite3_context* result, int column) const {
  sqlite3_value* value = GetStatementValue(column);
  // A copy of a whole real may keep the mark of an integer, and become one in the reader's sorter.
  if (sqlite3_value_type(value) == SQLITE_FLOAT) return SetResult(result, ViewValue(value));
  sqlite3_result_value(result, value);
  if (sqlite3_value_subtype(value) != 0) sqlite3_result_subtype(result, 0);
}

sqlite3_value* QueryRun::GetStatementValue(int column) const {
  return sqlite3_column_value(statement_->get(), column);
}

Type QueryRun::GetType(int column) const {
  if (batch_ != nullptr) return batch_->columns[column][batch_row_].type;
  constexpr Type kTypes[] = {kInteger, kReal, kText, kBlob, kNull};
  return kTypes[sqlite3_value_type(GetStatementValue(column)) - SQLITE_INTEGER];
}

Value QueryRun::Column(int column, int encoding) const {
  return batch_ != nullptr ? batch_->columns[column][batch_row_]
                           : ViewValue(GetStatementValue(column), encoding);
}

std::string QueryRun::PrintPlan(size_t grouping) const {
  return reports_[grouping].path != Path::kNative ? runner_->PrintPlan(grouping) : "NativeQuery";
}

}  // namespace hashagg
