// Programs and their host, apart from what each function computes.
#include "core/expressions/program.h"

#include <string>
#include <utility>
#include <vector>

#include "core/common/fallback.h"
#include "extension/sqlite/connection_host.h"
#include "extension/sqlite/error.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {
namespace {

using Node = Program::Node;

Node Call(Program& program, std::string_view name, const std::vector<Node>& arguments) {
  return program.Call(std::string(name), arguments, Collation::kBinary, {});
}

Batch MakeBatch(const std::vector<Value>& column) {
  TypeSet types = 0;
  for (const Value& value : column) types |= value.type;
  return {column.size(), {{column.data(), types}}};
}

// Returns its argument, and counts the rows that it sees.
class Counter : public ScalarFunction {
 public:
  explicit Counter(size_t& rows) : rows_(rows) {}

  Vector Evaluate(const Invocation& call) const override {
    rows_ += call.row_count;
    return call.arguments[0];
  }

 private:
  size_t& rows_;
};

// Polls from inside a running statement, as the extension does, and returns the error.
std::string PollUntilCancelled(Database& database, bool interrupt) {
  const auto poll = [](sqlite3_context* context, int, sqlite3_value** arguments) {
    TranslateExceptions(context, [&] {
      sqlite3* db = sqlite3_context_db_handle(context);
      ConnectionHost host(db);
      if (sqlite3_value_int(arguments[0]) != 0) sqlite3_interrupt(db);
      for (int64_t i = 0; i < 1'000'000'000; ++i) host.CheckInterrupt();
      throw SqlError("never cancelled");
    });
  };
  sqlite3_create_function(database.get(), "poll", 1, SQLITE_UTF8, nullptr, poll, nullptr, nullptr);
  return database.Query(interrupt ? "SELECT poll(1)" : "SELECT poll(0)").at(0);
}

TEST_CASE("A program shares equal nodes and folds constants") {
  Program program;
  const Node two = program.Constant(Value::Integer(2));
  const Node sum = Call(program, "+", {program.Input(0), two});
  CHECK(sum == Call(program, "+", {program.Input(0), program.Constant(Value::Integer(2))}));
  CHECK(two != program.Constant(Value::Real(2)));
  CHECK(Call(program, "+", {two, two}) == program.Constant(Value::Integer(4)));
  CHECK_FALSE(program.CanFail(sum));
  CHECK(program.CanFail(Call(program, "+", {Call(program, "abs", {sum}), two})));
  CHECK_THROWS_AS(Call(program, "abs", {two, two}), FallbackError);
}

TEST_CASE("A later stage sees only the rows that are left") {
  Database database;
  ConnectionHost host(database.get());
  Program program;
  const Node input = program.Input(0);
  const auto remainder = [&](int divisor) {
    return Call(program, "%", {input, program.Constant(Value::Integer(divisor))});
  };
  size_t seen_count = 0;
  program.AddFilter(remainder(2));
  program.AddFilter(remainder(3));
  program.AddOutput(program.Call(std::make_shared<Counter>(seen_count), {input}));
  program.AddOutput(program.Constant(Value::Text("constant")));
  Evaluator evaluator(program, host);

  for (const size_t row_count : {0, 6, 6000, 60}) {
    std::vector<Value> column(row_count);
    for (size_t i = 0; i < row_count; ++i) column[i] = Value::Integer(static_cast<int64_t>(i));
    seen_count = 0;
    const Batch& output = evaluator.Run(MakeBatch(column));
    REQUIRE(output.row_count == row_count / 3);
    CHECK(seen_count == row_count / 3);
    if (row_count == 0) continue;
    CHECK(output.columns[0][output.row_count - 1].bits == row_count - 1);
    CHECK(output.columns[1][output.row_count - 1].bytes() == "constant");
  }
}

TEST_CASE("A branch is evaluated only for the rows that reach it") {
  // Like Counter, but stays in its branch.
  class FallibleCounter final : public Counter {
   public:
    using Counter::Counter;
    bool CanFail() const override { return true; }
  };
  std::vector<Value> column(1000);
  for (size_t i = 0; i < column.size(); ++i) column[i] = Value::Integer(static_cast<int64_t>(i));
  Database database;
  ConnectionHost host(database.get());
  // Beyond its limit on nested branches, a program evaluates all of them.
  for (const auto& [depth, expected_count] : {std::pair(1, 999), {90, 910}, {150, 1000}}) {
    Program program;
    size_t seen_count = 0;
    Node node = program.Call(std::make_shared<FallibleCounter>(seen_count), {program.Input(0)});
    for (int i = 0; i < depth; ++i) {
      const Node constant = program.Constant(Value::Integer(i));
      node =
          Call(program, "case", {Call(program, "=", {program.Input(0), constant}), constant, node});
    }
    program.AddOutput(node);
    Evaluator evaluator(program, host);
    const Batch input = MakeBatch(column);
    uint64_t next_value = 0;
    for (const Batch* output = &evaluator.Run(input); output != nullptr;
         output = evaluator.has_pending_rows() ? &evaluator.RunNextSlice() : nullptr) {
      for (size_t row = 0; row < output->row_count; ++row)
        REQUIRE(output->columns[0][row].bits == next_value++);
    }
    CHECK(next_value == column.size());
    CHECK(std::cmp_equal(seen_count, expected_count));
  }
}

TEST_CASE("An input that needs no conversion is not copied") {
  Database database;
  ConnectionHost host(database.get());
  Program program;
  program.AddOutput(program.Input(0));
  program.AddOutput(Call(program, kToSummand, {program.Input(0)}));
  const std::vector<Value> column = {Value::Integer(1), Value::Null(), Value::Real(2.5)};
  Evaluator evaluator(program, host);
  for (const Vector& output : evaluator.Run(MakeBatch(column)).columns)
    CHECK(output.values == column.data());
}

TEST_CASE("The summand conversion matches sum()") {
  Database database;
  ConnectionHost host(database.get());
  Program program;
  program.AddOutput(Call(program, kToSummand, {program.Input(0)}));
  Evaluator evaluator(program, host);
  Arena arena;
  for (const std::string value :
       {"NULL", "' 4 '", "'007'", "'3.0'", "'1e2'", "'12abc'", "''", "x'35'", "'.1e'",
        "'9223372036854775808'", "'0.1234567890123456789'", "'5' || char(0) || 'x'"}) {
    INFO(value);
    Statement native(database.get(), "SELECT x, sum(x) FROM (SELECT " + value + " AS x)");
    native.Step();
    const std::vector<Value> column = {arena.CopyValue(native.Column(0))};
    CHECK(AreIdentical(evaluator.Run(MakeBatch(column)).columns[0][0], native.Column(1)));
  }
}

TEST_CASE("CheckInterrupt detects sqlite3_interrupt") {
  Database database;
  CHECK(PollUntilCancelled(database, true) == "error: interrupted");
}

TEST_CASE("CheckInterrupt runs a progress handler under a restrictive authorizer") {
  Database database;
  database.Execute("SELECT 1 FROM sqlite_master");
  const auto authorize = [](void*, int action, const char*, const char* name, const char*,
                            const char*) {
    const bool allowed =
        action == SQLITE_SELECT || (action == SQLITE_FUNCTION && name == std::string("poll"));
    return allowed ? SQLITE_OK : SQLITE_DENY;
  };
  sqlite3_set_authorizer(database.get(), authorize, nullptr);
  int calls = 0;
  const auto cancel_third = [](void* count) {
    return static_cast<int>(++*static_cast<int*>(count) == 3);
  };
  sqlite3_progress_handler(database.get(), 10'000, cancel_third, &calls);
  CHECK(PollUntilCancelled(database, false) == "error: interrupted");
}

}  // namespace
}  // namespace hashagg::test
