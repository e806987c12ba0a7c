#include "extension/api/statistics.h"

#include <array>
#include <new>
#include <utility>
#include <vector>

#include "core/aggregates/registry.h"
#include "core/common/batch_builder.h"
#include "core/expressions/scalar_function.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/library.h"
#include "extension/sqlite/values.h"

namespace hashagg {
namespace {

// An argument as its accumulator expects it, converted by the host. One after the first, such as a
// percentile's fraction, may always be a number written as text.
Value ReadArgument(const AggregateFunction& function, size_t index, sqlite3_value* argument) {
  const Value value = ViewValue(argument);
  const bool is_summand = function.conversion == kToSummand;
  if (!value.is(kStrings) || (!is_summand && index == 0)) return value;
  const int type = sqlite3_value_numeric_type(argument);
  return is_summand && type != SQLITE_INTEGER ? Value::Real(sqlite3_value_double(argument))
                                              : ViewValue(argument);
}

// Hands an accumulator the rows of one group after another, a batch at a time.
class GroupRunner {
 public:
  explicit GroupRunner(const AggregateFunction& function)
      : function_(function), rows_(function.arguments) {}

  void Start() {
    accumulator_ = function_.make({state_});
    accumulator_->Grow(1);
  }

  void Add(std::span<sqlite3_value*> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      rows_.Set(i, strings_.CopyValue(ReadArgument(function_, i, arguments[i])));
    }
    rows_.EndRow();
    if (rows_.full() || strings_.capacity() > kSmallBytes) Flush();
  }

  // Valid until Clear().
  Value Finish() {
    Flush();
    Value result = Value::Null();
    accumulator_->Emit({kGroups.data(), 1}, &result);
    return result;
  }

  void Clear() {
    accumulator_.reset();
    state_.Clear();
  }

  bool is_small() const { return state_.capacity() <= kSmallBytes; }

 private:
  static constexpr size_t kSmallBytes = size_t{256} << 10;
  static constexpr std::array<GroupId, BatchBuilder::kRows> kGroups{};

  void Flush() {
    const Batch& batch = rows_.batch();
    accumulator_->Update({kGroups.data(), batch.row_count}, batch.columns);
    rows_.Clear();
    if (strings_.capacity() > kSmallBytes) strings_ = Arena();
    strings_.Clear();
  }

  const AggregateFunction& function_;
  Arena state_;
  std::unique_ptr<Accumulator> accumulator_;
  BatchBuilder rows_;
  Arena strings_;  // Of the rows that wait.
};

// One registered function. SQLite owns it.
class OrdinaryAggregate {
 public:
  OrdinaryAggregate(const AggregateFunction& function, std::shared_ptr<std::set<std::string>> own)
      : function_(function), name_(function.name), own_(std::move(own)) {
    own_->insert(name_);
  }
  OrdinaryAggregate(const OrdinaryAggregate&) = delete;
  OrdinaryAggregate& operator=(const OrdinaryAggregate&) = delete;
  ~OrdinaryAggregate() { own_->erase(name_); }

  static void Step(sqlite3_context* context, int count, sqlite3_value** arguments) {
    TranslateExceptions(context, [&] {
      auto* slot = static_cast<Slot*>(sqlite3_aggregate_context(context, sizeof(Slot)));
      if (slot == nullptr) throw std::bad_alloc();
      // A runner that throws is destroyed, so that Final() does not carry on with it.
      std::unique_ptr<GroupRunner> runner(std::exchange(slot->runner, nullptr));
      if (runner == nullptr) runner = Of(context).StartGroup();
      runner->Add({arguments, static_cast<size_t>(count)});
      slot->runner = runner.release();
    });
  }

  static void Final(sqlite3_context* context) {
    TranslateExceptions(context, [&] {
      const auto* slot = static_cast<Slot*>(sqlite3_aggregate_context(context, 0));
      std::unique_ptr<GroupRunner> runner(slot == nullptr ? nullptr : slot->runner);
      if (runner == nullptr) runner = Of(context).StartGroup();
      SetResult(context, runner->Finish());
      if (!runner->is_small()) return;
      runner->Clear();
      Of(context).spares_.push_back(std::move(runner));
    });
  }

  static void Destroy(void* self) { delete static_cast<OrdinaryAggregate*>(self); }

 private:
  // What SQLite keeps for a group, zeroed at first.
  struct Slot {
    GroupRunner* runner;
  };

  static OrdinaryAggregate& Of(sqlite3_context* context) {
    return *static_cast<OrdinaryAggregate*>(sqlite3_user_data(context));
  }

  std::unique_ptr<GroupRunner> StartGroup() {
    if (spares_.empty()) spares_.push_back(std::make_unique<GroupRunner>(function_));
    std::unique_ptr<GroupRunner> runner = std::move(spares_.back());
    spares_.pop_back();
    runner->Start();
    return runner;
  }

  const AggregateFunction& function_;
  const std::string name_;
  const std::shared_ptr<std::set<std::string>> own_;
  // Runners keep their memory, so that a small group allocates next to nothing.
  std::vector<std::unique_ptr<GroupRunner>> spares_;
};

}  // namespace

void RegisterStatistics(sqlite3* db, const Functions& functions,
                        const std::shared_ptr<std::set<std::string>>& own) {
  const std::shared_ptr<Library> library = Library::GetCurrent();
  for (const AggregateFunction& function : GetAggregateFunctions()) {
    if (function.origin != AggregateFunction::kHashagg) continue;
    const std::string name(function.name);
    const FunctionInfo existing = functions.Find(name, function.arguments);
    if (existing.exists || existing.application_overloads > 0) continue;
    // SQLite calls Destroy() on failure too.
    const int code = sqlite3_create_function_v2(
        db, name.c_str(), function.arguments, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS,
        new OrdinaryAggregate(function, own), nullptr, library->Bind<OrdinaryAggregate::Step>(),
        library->Bind<OrdinaryAggregate::Final>(), OrdinaryAggregate::Destroy);
    if (code != SQLITE_OK) throw SqlError(sqlite3_errstr(code), code);
  }
}

}  // namespace hashagg
