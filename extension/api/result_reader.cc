#include "extension/api/result_reader.h"

#include <algorithm>

#include "extension/api/row_id.h"
#include "extension/sqlite/arguments.h"
#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

std::vector<sqlite3_value*> GetValues(std::span<const Constraint> constraints) {
  std::vector<sqlite3_value*> values;
  for (const Constraint& constraint : constraints) values.push_back(constraint.value);
  return values;
}

bool HaveSameRow(const QueryRun& a, const QueryRun& b) {
  for (int column = 0; column < a.column_count(); ++column) {
    if (!AreIdentical(a.Column(column), b.Column(column))) return false;
  }
  return true;
}

}  // namespace

void ResultReader::Start(std::span<sqlite3_value* const> arguments,
                         std::span<const Constraint> constant,
                         std::span<const Constraint> varying) {
  std::vector<Constraint> constraints(constant.begin(), constant.end());
  constraints.append_range(varying);
  const bool is_fresh = run_ == nullptr || !AreSameValues(arguments_, arguments);
  if (is_fresh) {
    StartRun(arguments, constraints);
    if (!varying.empty() && !constant.empty() && !run_->is_narrowed())
      StartRun(arguments, constant);
  } else if (run_->is_narrowed() && !WasPushed(constraints) && !WasPushed(constant)) {
    // They vary after all, so one run without them serves every pass.
    const bool is_constant_unchanged =
        pushed_.size() > constant.size() && WasPushed(constant, /*allows_more=*/true);
    StartRun(arguments, is_constant_unchanged ? constant : std::span<const Constraint>());
  }
  if (!is_fresh || (!varying.empty() && !(run_->is_narrowed() && WasPushed(constraints)))) {
    std::vector<Constraint> equalities;
    for (size_t i = 0; i < constraints.size(); ++i) {
      const bool is_in_list = constraints[i].continues_list ||
                              (i + 1 < constraints.size() && constraints[i + 1].continues_list);
      if (std::string_view(constraints[i].op) == "=" && !is_in_list)
        equalities.push_back(constraints[i]);
    }
    if (stored_ == nullptr) stored_ = std::make_unique<StoredResult>(*run_, result_schema_.types);
    return stored_->Seek(equalities);
  }
  row_ = -1;
  Next();
}

void ResultReader::StartRun(std::span<sqlite3_value* const> arguments,
                            std::span<const Constraint> constant) {
  stored_ = nullptr;
  run_ = nullptr;
  at_end_ = true;
  arguments_ = CopyAll(arguments);
  pushed_.assign(constant.begin(), constant.end());
  pushed_values_ = CopyAll(GetValues(constant));
  auto run = std::make_unique<QueryRun>(state_, sql_, CopyAll(arguments), Caller::kTable, constant);
  const ResultSchema::SchemaComparison comparison = CompareResultSchema(*run);
  if (comparison == ResultSchema::kChanged) {
    throw SqlError(
        "hashagg: the query's columns have changed since the table was created; drop the table and "
        "create it again");
  }
  RequireArguments(result_schema_.parameters, arguments_);
  // The reader's constraints have the table's types, and might mean something else in the query.
  if (comparison != ResultSchema::kSame && run->is_narrowed()) return StartRun(arguments, {});
  run_ = std::move(run);
}

// The columns can change only if the plan does.
ResultSchema::SchemaComparison ResultReader::CompareResultSchema(const QueryRun& run) {
  if (result_schema_.confirmed_query.lock() == run.query()) return ResultSchema::kSame;
  const ResultSchema::SchemaComparison comparison =
      result_schema_.CompareWith(ResultSchema(state_.db, run.native()));
  if (comparison == ResultSchema::kSame) result_schema_.confirmed_query = run.query();
  return comparison;
}

bool ResultReader::WasPushed(std::span<const Constraint> constraints, bool allows_more) const {
  if (pushed_.size() < constraints.size() || (!allows_more && pushed_.size() > constraints.size()))
    return false;
  const auto is_alike = [](const Constraint& a, const Constraint& b) {
    return a.column == b.column && std::string_view(a.op) == b.op &&
           a.continues_list == b.continues_list;
  };
  return std::equal(constraints.begin(), constraints.end(), pushed_.begin(), is_alike) &&
         AreSameValues(std::span(pushed_values_).first(constraints.size()), GetValues(constraints));
}

int64_t ResultReader::rowid() {
  if (run_->is_narrowed()) Widen();
  return RowId({}, arguments_, stored_ != nullptr ? static_cast<int64_t>(stored_->row()) : row_);
}

// Moves to the current row in a run that leaves none out. A constraint keeps or drops equal rows
// alike, so the narrow run's rows can be matched with the first that are equal.
void ResultReader::Widen() {
  const int64_t current = stored_ != nullptr ? static_cast<int64_t>(stored_->row()) : row_;
  stored_ = nullptr;
  const std::unique_ptr<QueryRun> narrow = std::move(run_);
  const Arguments arguments = std::move(arguments_);
  StartRun(ViewValues(arguments), {});
  narrow->Rewind();
  row_ = -1;
  for (int64_t matched = 0; matched <= current && narrow->Next(); ++matched) {
    do {
      Next();
      if (at_end_) throw SqlError("hashagg: the query's rows changed while they were read");
    } while (!HaveSameRow(*narrow, *run_));
  }
}

}  // namespace hashagg
