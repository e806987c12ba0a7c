#include "extension/runtime/scan_inputs.h"

#include <absl/cleanup/cleanup.h>

#include <utility>

#include "core/common/batch_builder.h"
#include "core/operators/batch_reader_scan.h"

namespace hashagg {
namespace {

class StatementReader final : public BatchReader {
 public:
  explicit StatementReader(Statement& statement)
      : statement_(statement), builder_(statement.column_count()) {}

  const Batch& Next() override {
    constexpr size_t kMaxStringBytes = size_t{256} << 10;
    builder_.Clear();
    strings_.Clear();
    const int column_count = statement_.column_count();
    for (size_t string_bytes = 0; !is_done_ && !builder_.full() && string_bytes < kMaxStringBytes;
         builder_.EndRow()) {
      is_done_ = !statement_.Step();
      if (is_done_) break;
      for (int column = 0; column < column_count; ++column) {
        const Value value = strings_.CopyValue(statement_.Column(column));
        string_bytes += value.size;
        builder_.Set(column, value);
      }
    }
    return builder_.batch();
  }

 private:
  Statement& statement_;
  BatchBuilder builder_;
  Arena strings_;
  bool is_done_ = false;
};

}  // namespace

const PageReader& ScanInputs::OpenPages(const std::string& schema) {
  const auto found = pages_by_schema_.find(schema);
  return *(found != pages_by_schema_.end()
               ? found
               : pages_by_schema_.emplace(schema, context_.snapshot.Open(schema)).first)
              ->second;
}

const RowStore& ScanInputs::FetchRows(const std::string& sql) {
  if (rows_by_sql_.contains(sql) || !runs_statements()) return rows_by_sql_[sql];
  Statement statement = prepare_(sql);
  StatementReader reader(statement);
  BatchReaderScan scan(reader);
  const absl::Cleanup count_instructions = [&] {
    context_.statement_work.instruction_count +=
        sqlite3_stmt_status(statement.get(), SQLITE_STMTSTATUS_VM_STEP, 0);
  };
  try {
    return rows_by_sql_
        .try_emplace(sql, scan, statement.column_count(), 1, &context_.memory_budget, context_.host)
        .first->second;
  } catch (const MemoryLimitExceeded&) {
    ThrowFallback(FallbackCode::kScanMemoryLimit, "The result of a subquery needs more than the ",
                  context_.memory_budget.limit(), " bytes that memory_limit allows.");
  }
}

void ScanInputs::VerifyPages() const {
  for (const auto& [schema, pages] : pages_by_schema_) pages->Verify();
}

}  // namespace hashagg
