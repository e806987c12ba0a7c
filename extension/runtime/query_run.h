#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/expressions/program.h"
#include "extension/runtime/grouping_runner.h"
#include "extension/runtime/prepared_query.h"
#include "extension/runtime/run_context.h"
#include "extension/runtime/stopwatch.h"

namespace hashagg {

// One run of a user's query, on one snapshot. If a hashed path fails short of a fatal error, SQLite
// takes over, so every error is SQLite's own. It takes over the whole query only where that repeats
// the rows already returned, and otherwise only the grouping that failed.
class QueryRun {
 public:
  // With `constraints`, it may leave out rows that do not meet them. Throws SqlError.
  QueryRun(ConnectionState& state, const std::string& sql, Arguments arguments, Caller caller,
           std::span<const Constraint> constraints = {});
  QueryRun(const QueryRun&) = delete;
  QueryRun& operator=(const QueryRun&) = delete;
  ~QueryRun();

  // Returns false at the end. Throws SqlError.
  bool Next() {
    if (batch_ == nullptr || ++batch_row_ >= batch_->row_count) return Advance();
    ++returned_row_count_;
    return true;
  }

  // Starts again, with the groups that were already computed.
  void Rewind();

  // Makes a column of the current row the result, without its subtype.
  void SetColumnResult(sqlite3_context* result, int column) const {
    batch_ != nullptr ? SetResult(result, batch_->columns[column][batch_row_])
                      : SetResultFromStatement(result, column);
  }
  Type GetType(int column) const;
  // Valid until the next row.
  Value Column(int column, int encoding = SQLITE_UTF8) const;
  // Copies a value for which Column() throws FallbackError.
  OwnedValue CopyColumn(int column) const { return CopyHostValue(GetStatementValue(column)); }

  // Returns the operator tree of the grouping whose report has this index.
  std::string PrintPlan(size_t grouping) const;

  int column_count() const { return static_cast<int>(native().column_names.size()); }
  // Whether it leaves out rows that do not meet the constraints.
  bool is_narrowed() const { return query_->narrowed.has_value(); }
  const std::shared_ptr<const PreparedQuery>& query() const { return query_; }
  const NativeQuery& native() const { return query_->native; }
  const std::vector<Report>& reports() const { return reports_; }
  RunContext& context() { return context_; }
  double elapsed_ms() const { return stopwatch_.ms(); }

 private:
  Expected<> OpenHashed();
  void UseStatement(const std::string& sql);
  void FallBackToNative(const FallbackReason& reason);
  bool Advance();
  bool TryAdvanceHashed(bool& has_row);
  bool AdvanceProjection();
  bool AdvanceStatement();
  void PublishReports() noexcept;
  void SetResultFromStatement(sqlite3_context* result, int column) const;
  sqlite3_value* GetStatementValue(int column) const;

  const Stopwatch stopwatch_;
  std::optional<double> published_ms_;  // Empty until a row is requested.
  RunContext context_;
  std::shared_ptr<const PreparedQuery> query_;
  // The calling statement writes to a table that the query reads, and must not affect its rows.
  bool must_buffer_ = false;
  std::optional<StatementPlan> replacement_plan_;  // Without the groupings that cannot run now.
  const std::string* outer_sql_ = nullptr;
  std::vector<Report> reports_;
  std::unique_ptr<GroupingRunner> runner_;  // Null once the run is native.

  // Rows come either from the groups through a projection, or from the outer or the native query.
  std::unique_ptr<BatchReader> groups_;
  std::optional<Evaluator> projector_;
  const Batch* batch_ = nullptr;
  size_t batch_row_ = 0;
  bool has_projection_failed_ = false;
  std::optional<Statement> statement_;

  size_t returned_row_count_ = 0;
  size_t statement_row_count_ = 0;
};

}  // namespace hashagg
