#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "extension/api/result_schema.h"
#include "extension/api/stored_result.h"
#include "extension/runtime/query_run.h"

namespace hashagg {

// One statement's view of a hashagg table. The first pass streams; a join or a correlated subquery
// that comes back for more finds the result stored, and indexed by whatever it looks for.
class ResultReader {
 public:
  // `sql` and `result_schema` must outlive the reader.
  ResultReader(ConnectionState& state, const std::string& sql, ResultSchema& result_schema)
      : state_(state), sql_(sql), result_schema_(result_schema) {}

  // Moves to the first row. Rows that fail a constraint may or may not be left out. The `constant`
  // ones are the same for the whole statement, as far as is known; the others are equalities.
  void Start(std::span<sqlite3_value* const> arguments, std::span<const Constraint> constant,
             std::span<const Constraint> varying);

  void Next() {
    if (stored_ != nullptr) return stored_->Next();
    at_end_ = !run_->Next();
    ++row_;
  }
  bool at_end() const { return stored_ != nullptr ? stored_->at_end() : at_end_; }
  // A row has the same one in every pass, whatever the constraints.
  int64_t rowid();

  void SetColumnResult(sqlite3_context* result, int column) const {
    stored_ != nullptr ? stored_->SetColumnResult(result, column)
                       : run_->SetColumnResult(result, column);
  }
  bool IsNumber(int column) const {
    return ((stored_ != nullptr ? stored_->GetType(column) : run_->GetType(column)) & kNumbers) !=
           0;
  }

  // Null if it was not given.
  sqlite3_value* argument(size_t index) const { return run_->context().arguments[index].get(); }

 private:
  void StartRun(std::span<sqlite3_value* const> arguments, std::span<const Constraint> constant);
  ResultSchema::SchemaComparison CompareResultSchema(const QueryRun& run);
  // With `allows_more`, other constraints may have been pushed after these.
  bool WasPushed(std::span<const Constraint> constraints, bool allows_more = false) const;
  void Widen();

  ConnectionState& state_;
  const std::string& sql_;
  ResultSchema& result_schema_;
  Arguments arguments_;
  std::vector<Constraint> pushed_;  // Their values last only in the copies.
  Arguments pushed_values_;
  std::unique_ptr<QueryRun> run_;
  std::unique_ptr<StoredResult> stored_;
  bool at_end_ = true;
  int64_t row_ = 0;
};

}  // namespace hashagg
