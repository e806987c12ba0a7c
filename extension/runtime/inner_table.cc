#include "extension/runtime/inner_table.h"

#include <absl/strings/str_cat.h>

#include "core/common/row_codec.h"
#include "extension/planner/outer_query.h"
#include "extension/runtime/grouping_runner.h"
#include "extension/runtime/module.h"

namespace hashagg {
namespace {

// The run and the grouping's index come first, then a column for each key, then the plan's.
constexpr int kArguments = 2;

std::string PrintColumnDefinitions(const GroupingPlan& plan) {
  std::string columns = "`#run` HIDDEN, `#grouping` HIDDEN";
  for (size_t key = 0; key < plan.spec.keys.size(); ++key)
    absl::StrAppend(&columns, ", ", PrintKeyColumnName(key));
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    absl::StrAppend(&columns, ", ",
                    PrintColumnDefinition(PrintGroupColumnName(i), plan.columns[i].type));
  }
  return columns;
}

class InnerTable {
 public:
  class Cursor;

  explicit InnerTable(const TableArguments& arguments) {
    for (const auto& [columns, name] : arguments.state.group_tables) {
      if (name != arguments.words[0]) continue;
      DeclareColumns(arguments.state.db, columns);
      while (columns.find(PrintKeyColumnName(key_count_)) != std::string::npos) ++key_count_;
    }
  }

  // The plan's text has a letter for each key: the direction in which SQLite would sort it.
  int BestIndex(sqlite3_index_info& info) const {
    std::vector<int> given;
    if (!ClaimArguments(info, 0, kArguments, given) || given.size() != kArguments)
      return SQLITE_CONSTRAINT;
    std::string directions;
    for (int i = 0;
         i < info.nOrderBy && i < key_count_ && info.aOrderBy[i].iColumn == kArguments + i; ++i) {
      directions += info.aOrderBy[i].desc != 0 ? 'd' : 'a';
    }
    info.orderByConsumed = static_cast<int>(static_cast<int>(directions.size()) == info.nOrderBy);
    SetPlanText(info, directions);
    // SQLite's default estimate for a table with no statistics.
    info.estimatedRows = 1 << 20;
    info.estimatedCost = 1 << 20;
    return SQLITE_OK;
  }

 private:
  int key_count_ = 0;
};

class InnerTable::Cursor {
 public:
  explicit Cursor(const InnerTable& /*table*/) {}

  void Filter(int /*plan*/, const char* directions, std::span<sqlite3_value*> arguments) {
    auto* runner = static_cast<GroupingRunner*>(
        sqlite3_value_pointer(arguments[0], GroupingRunner::kPointerType));
    if (runner == nullptr) throw SqlError("this table is for hashagg's own use");
    const auto grouping = static_cast<size_t>(sqlite3_value_int64(arguments[1]));
    plan_ = &runner->GetPlan(grouping);
    encoding_ = runner->context().encoding();
    first_column_ = kArguments + static_cast<int>(plan_->spec.keys.size());

    const std::string_view letters = directions;
    if (letters.size() != plan_->spec.keys.size() && !plan_->spec.preserves_insertion_order &&
        !plan_->order) {
      ThrowFallback(FallbackCode::kRowOrder,
                    "SQLite did not say in which order it wants the groups.");
    }
    SortOrder order;
    for (const char letter : letters) order.push_back({order.size(), letter == 'd'});
    reader_ = ValueOrThrow(runner->ComputeGroups(grouping, order))->Read();
    if (plan_->buffered_rows) {
      row_.resize(
          plan_->spec.aggregates[*plan_->buffered_rows - plan_->spec.keys.size()].arguments.size());
    }
    batch_ = &reader_->Next();
    index_ = 0;
    StartGroup();
  }

  void Next() {
    ++rowid_;
    if (next_row_ != end_of_rows_) return DecodeRow();
    ++group_number_;
    if (++index_ == batch_->row_count) {
      batch_ = &reader_->Next();
      index_ = 0;
    }
    StartGroup();
  }

  bool at_end() const { return batch_->row_count == 0; }
  int64_t rowid() const { return rowid_; }

  void Column(sqlite3_context* result, int column) const {
    // SQLite only asks whether a key is the same as in the row before.
    if (column < first_column_) return sqlite3_result_int64(result, group_number_);
    const GroupColumn& source = plan_->columns.at(column - first_column_);
    SetResult(result, source.replayed ? row_[source.index] : batch_->columns[source.index][index_],
              encoding_);
    if (source.subtype && row_[*source.subtype].bits != 0) {
      sqlite3_result_subtype(result, static_cast<unsigned>(row_[*source.subtype].bits));
    }
  }

 private:
  void StartGroup() {
    if (!plan_->buffered_rows || at_end()) return;
    const std::string_view rows = batch_->columns[*plan_->buffered_rows][index_].bytes();
    next_row_ = rows.data();
    end_of_rows_ = rows.data() + rows.size();
    DecodeRow();
  }

  void DecodeRow() {
    for (Value& value : row_) value = DecodeValue(next_row_);
  }

  const GroupingPlan* plan_ = nullptr;
  int encoding_ = SQLITE_UTF8;
  int first_column_ = 0;
  std::unique_ptr<BatchReader> reader_;
  const Batch* batch_ = nullptr;
  size_t index_ = 0;
  int64_t group_number_ = 0;
  int64_t rowid_ = 0;

  // In a replay, the current row of the group, and those after it.
  std::vector<Value> row_;
  const char* next_row_ = nullptr;
  const char* end_of_rows_ = nullptr;
};

}  // namespace

std::string GetInnerTableName(const GroupingPlan& plan, ConnectionState& state) {
  const std::string columns = PrintColumnDefinitions(plan);
  if (const auto known = state.group_tables.find(columns); known != state.group_tables.end())
    return known->second;
  std::string name = absl::StrCat(kGroupTablePrefix, state.group_tables.size() + 1);
  Module<InnerTable>::Register(state, name, Module<InnerTable>::kEponymous);
  state.group_tables.emplace(columns, name);
  return name;
}

}  // namespace hashagg
