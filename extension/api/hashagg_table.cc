#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <utility>

#include "core/common/hash_map.h"
#include "extension/api/result_reader.h"
#include "extension/api/tables.h"
#include "extension/api/text_comparisons.h"
#include "extension/runtime/module.h"
#include "extension/runtime/run_context.h"
#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sql/tokenizer.h"
#include "extension/sqlite/calling_statement.h"

namespace hashagg {
namespace {

constexpr std::pair<int, const char*> kOperators[] = {
    {SQLITE_INDEX_CONSTRAINT_EQ, "="},  {SQLITE_INDEX_CONSTRAINT_LT, "<"},
    {SQLITE_INDEX_CONSTRAINT_LE, "<="}, {SQLITE_INDEX_CONSTRAINT_GT, ">"},
    {SQLITE_INDEX_CONSTRAINT_GE, ">="}, {SQLITE_INDEX_CONSTRAINT_IS, "="},
};

// A longer IN list, or a higher LIMIT, is not passed to the query.
constexpr size_t kMaxListLength = 100;
constexpr int64_t kMaxSmallLimit = 10'000;

// What a constraint compares its column with. Hosts before 3.38 cannot tell.
enum class ConstraintOperand { kOther, kLiteral, kList };

// What one of xFilter's arguments is. A plan's text is a list of these.
struct ArgumentUse {
  static constexpr int kParameter = -1;

  int column;  // Or the parameter's index, or Constraint::kLimit.
  int op;      // In kOperators.
  ConstraintOperand operand = ConstraintOperand::kOther;
};

std::string EncodeArgumentUses(const std::vector<ArgumentUse>& uses) {
  std::string text;
  for (const ArgumentUse& use : uses)
    absl::StrAppend(&text, " ", use.column, " ", use.op, " ", std::to_underlying(use.operand));
  return text;
}

std::vector<ArgumentUse> DecodeArgumentUses(const char* text) {
  std::vector<ArgumentUse> uses;
  for (char* next = const_cast<char*>(text); *next != '\0';) {
    const auto read = [&] { return static_cast<int>(std::strtol(next, &next, 10)); };
    uses.push_back({read(), read(), static_cast<ConstraintOperand>(read())});
  }
  return uses;
}

// Asks for all values of an IN list in one call of xFilter.
ConstraintOperand ClassifyOperand([[maybe_unused]] sqlite3_index_info& info,
                                  [[maybe_unused]] int constraint) {
#if SQLITE_VERSION_NUMBER >= 3'038'000
  if (sqlite3_libversion_number() >= 3'038'000) {
    if (sqlite3_vtab_in(&info, constraint, 1) != 0) return ConstraintOperand::kList;
    sqlite3_value* value = nullptr;
    const int code = sqlite3_vtab_rhs_value(&info, constraint, &value);
    if (code == SQLITE_NOMEM) throw std::bad_alloc();
    if (code == SQLITE_OK) return ConstraintOperand::kLiteral;
  }
#endif
  return ConstraintOperand::kOther;
}

// Returns copies of the values in `list`, or none if it is too long.
Arguments ReadList([[maybe_unused]] sqlite3_value* list) {
  Arguments values;
#if SQLITE_VERSION_NUMBER >= 3'038'000
  sqlite3_value* value = nullptr;
  int code = sqlite3_vtab_in_first(list, &value);
  for (; code == SQLITE_OK && values.size() < kMaxListLength;
       code = sqlite3_vtab_in_next(list, &value))
    values.push_back(CopyHostValue(value));
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  if (code != SQLITE_DONE) values.clear();
#endif
  return values;
}

class HashaggTable {
 public:
  class Cursor;

  explicit HashaggTable(const TableArguments& arguments)
      : state_(arguments.state), name_(arguments.words[2]) {
    // SQLite splits a bare query at its commas.
    const std::string text = absl::StrJoin(arguments.words.subspan(3), ", ");
    sql_ = ParseQuotedString(text).value_or(text);
    const bool is_temp = IsSameName(arguments.words[1], "temp");
    try {
      if (!is_temp) {
        throw SqlError(
            absl::StrCat("hashagg tables live in the temp schema: CREATE VIRTUAL TABLE temp.",
                         PrintDisplayName(arguments.words[2]), " USING hashagg(...)"));
      }
      RunContext context(state_, {});
      result_schema_ = ResultSchema(state_.db, PrepareNative(context, sql_));
      DeclareColumns(state_.db, result_schema_.PrintDefinitions());
      state_.result_schemas[sql_] = std::make_shared<ResultSchema>(result_schema_);
    } catch (const SqlError& error) {
      // A table that cannot connect cannot be dropped, so the error waits for a reader.
      if (arguments.creating || error.fatal()) throw;
      if (const auto known = state_.result_schemas.find(sql_);
          is_temp && known != state_.result_schemas.end()) {
        result_schema_ = *known->second;
      } else {
        result_schema_ = {};
        failure_ = error;
      }
      DeclareColumns(state_.db, failure_ ? "error" : result_schema_.PrintDefinitions());
    }
  }

  void Drop() { state_.result_schemas.erase(sql_); }

  int BestIndex(sqlite3_index_info& info) {
    // A statement is being prepared, perhaps because the tables that it reads have changed.
    text_comparisons_.clear();
    const auto width = static_cast<int>(result_schema_.names.size());
    std::vector<int> given;
    if (!ClaimArguments(info, width, static_cast<int>(result_schema_.parameters.size()), given))
      return SQLITE_CONSTRAINT;
    info.idxNum = CountNullable(info, static_cast<int>(given.size()));
    std::vector<ArgumentUse> uses;
    uses.reserve(given.size());
    for (const int parameter : given) uses.push_back({parameter, ArgumentUse::kParameter});

    bool looks_up = false;
    for (int i = 0; i < info.nConstraint; ++i) {
      const auto& constraint = info.aConstraint[i];
      const auto* op = absl::c_find_if(
          kOperators, [&](const auto& entry) { return entry.first == constraint.op; });
      if (constraint.usable == 0 || constraint.iColumn < 0 || constraint.iColumn >= width ||
          op == std::end(kOperators))
        continue;
      const std::string& collation = result_schema_.types[constraint.iColumn].collation;
      if (!IsSameName(sqlite3_vtab_collation(&info, i), collation.empty() ? "BINARY" : collation))
        continue;
      uses.push_back({constraint.iColumn, static_cast<int>(op - std::begin(kOperators)),
                      ClassifyOperand(info, i)});
      info.aConstraintUsage[i].argvIndex = static_cast<int>(uses.size());
      looks_up |= op->second[0] == '=' && uses.back().operand != ConstraintOperand::kList;
    }
    // SQLITE_INDEX_CONSTRAINT_LIMIT, from 3.38. With an ORDER BY, SQLite reads every row.
    constexpr int kLimitOperator = 73;
    for (int i = 0; i < info.nConstraint && info.nOrderBy == 0; ++i) {
      if (info.aConstraint[i].op != kLimitOperator || info.aConstraint[i].usable == 0) continue;
      uses.push_back({Constraint::kLimit, 0});
      info.aConstraintUsage[i].argvIndex = static_cast<int>(uses.size());
    }
    SetPlanText(info, EncodeArgumentUses(uses));
    // Two lookups must cost more than a scan, or SQLite would run the query for each side of an OR.
    constexpr double kScanCost = 1e5;
    info.estimatedCost = looks_up ? 0.75 * kScanCost : kScanCost;
    info.estimatedRows = looks_up ? 10 : 1000;
    if (given.size() < result_schema_.parameters.size()) info.estimatedCost *= kScanCost;
    return SQLITE_OK;
  }

 private:
  static std::string PrintDisplayName(const std::string& name) {
    return Tokenizer(name).Next().text == name && Tokenizer(name).Next().kind == Token::kWord
               ? name
               : QuoteName(name);
  }

  // Returns the columns whose numbers the calling statement would compare wrongly.
  std::vector<int> FindTextComparisons() {
    std::vector<int> columns;
    for (sqlite3_stmt* statement : FindRunningStatements(state_.db)) {
      const std::string sql = sqlite3_sql(statement);
      auto found = text_comparisons_.find(sql);
      if (found == text_comparisons_.end()) {
        std::vector<int> compared =
            FindColumnsComparedWithText(state_, name_, result_schema_.types, sql);
        found = text_comparisons_.insert_or_assign(sql, std::move(compared)).first;
      }
      columns.append_range(found->second);
    }
    return columns;
  }

  ConnectionState& state_;
  const std::string name_;
  HashMap<std::string, std::vector<int>> text_comparisons_;  // By the statement's SQL.
  std::string sql_;
  ResultSchema result_schema_;
  std::optional<SqlError> failure_;
  Cursor* unfiltered_cursor_ = nullptr;  // The newest cursor, until it is first filtered.
};

class HashaggTable::Cursor {
 public:
  explicit Cursor(HashaggTable& table) : table_(table) { table.unfiltered_cursor_ = this; }
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  // Older hosts replace a correlated subquery's cursor for every outer row, opening the new one
  // before they close the old. The replacement checks that it has the same plan text.
  ~Cursor() {
    Cursor* replacement_cursor = std::exchange(table_.unfiltered_cursor_, nullptr);
    if (replacement_cursor == nullptr || replacement_cursor == this) return;
    replacement_cursor->reader_ = std::move(reader_);
    replacement_cursor->plan_text_ = plan_text_;
    replacement_cursor->uses_ = std::move(uses_);
    replacement_cursor->text_comparisons_ = std::move(text_comparisons_);
  }

  void Filter(int nullable, const char* plan_text, std::span<sqlite3_value*> values) {
    if (table_.unfiltered_cursor_ == this) table_.unfiltered_cursor_ = nullptr;
    if (table_.failure_) throw SqlError(*table_.failure_);
    // An OR or a RIGHT JOIN gives one cursor several plans.
    const bool is_first = !std::exchange(started_, true);
    if (reader_ == nullptr || (is_first && plan_text != plan_text_)) {
      reader_ = std::make_unique<ResultReader>(table_.state_, table_.sql_, table_.result_schema_);
      text_comparisons_.reset();
    }
    if (plan_text != plan_text_) {
      uses_ = DecodeArgumentUses(plan_text);
      plan_text_ = plan_text;
    }
    if (!text_comparisons_) text_comparisons_ = table_.FindTextComparisons();

    std::vector<sqlite3_value*> arguments(table_.result_schema_.parameters.size());
    size_t given = 0;
    std::vector<Constraint> constant;
    std::vector<Constraint> varying;
    std::vector<Arguments> lists;
    for (size_t i = 0; i < uses_.size(); ++i) {
      const ArgumentUse& use = uses_[i];
      if (use.op == ArgumentUse::kParameter) {
        arguments[use.column] = values[i];
        ++given;
      } else if (use.column == Constraint::kLimit) {
        const int64_t limit = sqlite3_value_int64(values[i]);
        if (limit >= 0 && limit <= kMaxSmallLimit) constant.push_back({use.column, "", values[i]});
      } else if (std::ranges::contains(*text_comparisons_, use.column) ||
                 (kOperators[use.op].first == SQLITE_INDEX_CONSTRAINT_IS &&
                  sqlite3_value_type(values[i]) == SQLITE_NULL)) {
        continue;  // Column() must see the rows.
      } else if (use.operand == ConstraintOperand::kList) {
        for (const OwnedValue& value : lists.emplace_back(ReadList(values[i])))
          constant.push_back(
              {use.column, "=", value.get(), /*continues_list=*/value != lists.back()[0]});
      } else if (use.operand == ConstraintOperand::kLiteral ||
                 sqlite3_value_frombind(values[i]) != 0) {
        constant.push_back({use.column, kOperators[use.op].second, values[i]});
      } else if (kOperators[use.op].second[0] == '=') {
        varying.push_back({.column = use.column, .op = "=", .value = values[i], .may_vary = true});
      }
    }
    RequireNotNull(values.first(given), nullable);
    reader_->Start(arguments, constant, varying);
  }

  void Next() { reader_->Next(); }
  bool at_end() const { return reader_->at_end(); }
  int64_t rowid() { return reader_->rowid(); }

  void Column(sqlite3_context* result, int column) const {
    if (std::ranges::contains(*text_comparisons_, column) && reader_->IsNumber(column)) {
      throw SqlError(std::format(
          "hashagg: the column {0} holds numbers and is compared with a TEXT column. A view would "
          "convert them to text, but a virtual table cannot: write +{0} in the comparison, or CAST "
          "the column in the query",
          HashaggTable::PrintDisplayName(table_.result_schema_.names[column])));
    }
    if (column < width_) return reader_->SetColumnResult(result, column);
    if (sqlite3_value* argument = reader_->argument(column - width_))
      sqlite3_result_value(result, argument);
  }

 private:
  HashaggTable& table_;
  const int width_ = static_cast<int>(table_.result_schema_.names.size());
  bool started_ = false;
  // Owned by the statement, so its address tells statements apart.
  const char* plan_text_ = nullptr;
  std::vector<ArgumentUse> uses_;
  std::optional<std::vector<int>> text_comparisons_;
  std::unique_ptr<ResultReader> reader_;
};

}  // namespace

void RegisterHashaggTable(ConnectionState& state) {
  Module<HashaggTable>::Register(state, "hashagg", Module<HashaggTable>::kCreated);
}

}  // namespace hashagg
