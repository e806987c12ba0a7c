// The tables that tell how a query ran, or would run. Each computes its few rows in xFilter.
#include <absl/strings/str_join.h>

#include <set>
#include <utility>
#include <variant>

#include "extension/api/row_id.h"
#include "extension/api/sql_call.h"
#include "extension/api/tables.h"
#include "extension/runtime/module.h"
#include "extension/runtime/verification.h"

namespace hashagg {
namespace {

using Cell = std::variant<Value, std::string>;
using Rows = std::vector<std::vector<Cell>>;

Value Count(size_t count) { return Value::Integer(static_cast<int64_t>(count)); }

Value GetCodeName(const Report& report) {
  return report.code ? Value::Text(GetFallbackCodes()[std::to_underlying(*report.code)].name)
                     : Value::Null();
}

struct LastRun {
  static constexpr char kName[] = "hashagg_last_run";
  static constexpr char kColumns[] =
      "path TEXT, reason TEXT, rows INTEGER, groups INTEGER, threads INTEGER, peak_bytes INTEGER, "
      "spilled_bytes INTEGER, ms REAL, code TEXT";
  static constexpr int kWidth = 9;

  static Rows Compute(ConnectionState& state) {
    Rows rows;
    for (const Report& report : state.last_run) {
      rows.push_back({GetPathName(report.path), report.reason, Count(report.row_count),
                      Count(report.group_count), Count(report.thread_count),
                      Count(report.peak_bytes), Count(report.spilled_bytes), Value::Real(report.ms),
                      GetCodeName(report)});
    }
    return rows;
  }
};

struct Explain {
  static constexpr char kName[] = "hashagg_explain";
  static constexpr char kColumns[] = "path TEXT, reason TEXT, code TEXT, plan TEXT";
  static constexpr int kWidth = 4;

  // Parameters need no values here.
  static Rows Compute(ConnectionState& state, const SqlCall& call) {
    const QueryRun run(state, call.sql, CopyAll(ViewValues(call.arguments)), Caller::kFunction);
    Rows rows;
    for (const Report& report : run.reports())
      rows.push_back({GetPathName(report.path), report.reason, GetCodeName(report),
                      run.PrintPlan(rows.size())});
    return rows;
  }
};

struct Verifier {
  static constexpr char kName[] = "hashagg_verify";
  static constexpr char kColumns[] =
      "same INTEGER, rows INTEGER, native_ms REAL, hashagg_ms REAL, speedup REAL, path TEXT, "
      "difference TEXT";
  static constexpr int kWidth = 7;

  static Rows Compute(ConnectionState& state, const SqlCall& call) {
    const std::unique_ptr<QueryRun> run = call.Start(state);
    const Verification result = Verify(*run);
    std::set<std::string> paths;
    for (const Report& report : run->reports()) paths.insert(GetPathName(report.path));
    return {{Count(result.difference ? 0 : 1), Count(result.row_count),
             Value::Real(result.native_ms), Value::Real(result.hashagg_ms),
             Value::Real(result.native_ms / result.hashagg_ms), absl::StrJoin(paths, "+"),
             result.difference ? Cell(*result.difference) : Cell(Value::Null())}};
  }
};

template <typename Kind>
class ReportTable {
 public:
  static constexpr bool kTakesQuery = !std::is_same_v<Kind, LastRun>;

  class Cursor {
   public:
    explicit Cursor(ReportTable& table) : state_(table.state_) {}

    void Filter([[maybe_unused]] int plan, const char* /*plan_text*/,
                [[maybe_unused]] std::span<sqlite3_value*> values) {
      row_ = 0;
      if constexpr (kTakesQuery) {
        rows_ = Kind::Compute(state_, call_.emplace(Kind::kName, plan, values));
      } else {
        rows_ = Kind::Compute(state_);
      }
    }
    void Next() { ++row_; }
    bool at_end() const { return row_ >= rows_.size(); }
    int64_t rowid() const {
      const auto row = static_cast<int64_t>(row_);
      return call_ ? RowId(call_->sql, call_->arguments, row) : row + 1;
    }

    void Column(sqlite3_context* result, int column) const {
      if (column >= Kind::kWidth) return call_->SetColumnResult(result, column - Kind::kWidth);
      const Cell& cell = rows_[row_][column];
      const std::string* text = std::get_if<std::string>(&cell);
      SetResult(result, text != nullptr ? Value::Text(*text) : std::get<Value>(cell));
    }

   private:
    ConnectionState& state_;
    std::optional<SqlCall> call_;
    Rows rows_;
    size_t row_ = 0;
  };

  explicit ReportTable(const TableArguments& arguments) : state_(arguments.state) {
    DeclareColumns(state_.db,
                   Kind::kColumns + (kTakesQuery ? ", " + PrintCallColumnDefinitions() : ""));
  }

  int BestIndex(sqlite3_index_info& info) const {
    return kTakesQuery ? PlanCall(state_, info, Kind::kWidth) : SQLITE_OK;
  }

  static void Register(ConnectionState& state) {
    Module<ReportTable>::Register(state, Kind::kName, Module<ReportTable>::kEponymous);
  }

 private:
  ConnectionState& state_;
};

}  // namespace

void RegisterReportTables(ConnectionState& state) {
  ReportTable<LastRun>::Register(state);
  ReportTable<Explain>::Register(state);
  ReportTable<Verifier>::Register(state);
}

}  // namespace hashagg
