#include <absl/strings/str_cat.h>

#include "extension/api/row_id.h"
#include "extension/api/sql_call.h"
#include "extension/api/tables.h"
#include "extension/runtime/json_text.h"
#include "extension/runtime/module.h"
#include "extension/sql/names.h"

namespace hashagg {
namespace {

constexpr char kName[] = "hashagg_query";
constexpr int kValueColumns = 256;
constexpr int kFirstValueColumn = 1 + kCallColumns;

class QueryTable {
 public:
  class Cursor;

  explicit QueryTable(const TableArguments& arguments) : state_(arguments.state) {
    std::string columns = "row, " + PrintCallColumnDefinitions();
    for (int i = 1; i <= kValueColumns; ++i) absl::StrAppend(&columns, ", c", i, " HIDDEN");
    DeclareColumns(state_.db, columns);
  }

  int BestIndex(sqlite3_index_info& info) const { return PlanCall(state_, info, 1); }

 private:
  ConnectionState& state_;
};

class QueryTable::Cursor {
 public:
  explicit Cursor(QueryTable& table) : state_(table.state_) {}

  void Filter(int plan, const char* /*plan_text*/, std::span<sqlite3_value*> values) {
    SqlCall call(kName, plan, values);
    if (run_ != nullptr && *call_ == call) {
      run_->Rewind();
    } else {
      run_ = nullptr;
      run_ = call_.emplace(std::move(call)).Start(state_);
      keys_.clear();
      for (const std::string& name : DeduplicateNames(run_->native().column_names)) {
        std::string& key = keys_.emplace_back(keys_.empty() ? "{" : ",");
        AppendJson(Value::Text(name), key);
        key += ':';
      }
    }
    row_ = -1;
    Next();
  }

  void Next() {
    at_end_ = !run_->Next();
    ++row_;
  }
  bool at_end() const { return at_end_; }
  int64_t rowid() const { return RowId(call_->sql, call_->arguments, row_); }

  void Column(sqlite3_context* result, int column) {
    if (column == 0) return SetRowResult(result);
    if (column < kFirstValueColumn) return call_->SetColumnResult(result, column - 1);
    if (column - kFirstValueColumn < run_->column_count())
      run_->SetColumnResult(result, column - kFirstValueColumn);
  }

 private:
  void SetRowResult(sqlite3_context* result) {
    json_.clear();
    for (size_t i = 0; i < keys_.size(); ++i) {
      json_ += keys_[i];
      AppendJson(run_->Column(static_cast<int>(i)), json_);
    }
    json_ += '}';
    sqlite3_result_text64(result, json_.data(), json_.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }

  ConnectionState& state_;
  std::optional<SqlCall> call_;
  std::unique_ptr<QueryRun> run_;
  std::vector<std::string> keys_;  // The JSON that comes before each value.
  std::string json_;
  bool at_end_ = true;
  int64_t row_ = 0;
};

}  // namespace

void RegisterQueryTable(ConnectionState& state) {
  Module<QueryTable>::Register(state, kName, Module<QueryTable>::kEponymous);
}

}  // namespace hashagg
