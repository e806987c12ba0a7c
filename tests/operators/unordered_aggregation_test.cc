// Aggregation in any order, against the same rows aggregated in order on one thread.
#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "core/common/no_op_host.h"
#include "core/operators/aggregator.h"
#include "core/operators/memory_groups.h"
#include "tests/support/catch.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

constexpr int64_t kRowCount = 12'000;

struct UnorderedFixture : RowSource {
  ScanTotals ScanInto(Sink& sink, int thread_count, Host& worker) override {
    ++scan_count;
    return table.ScanInto(sink, thread_count, worker);
  }

  // Columns: a key, the row's number, a text, and `make_value` of the row's number.
  void AddRows(int64_t group_count, const std::function<Value(int64_t)>& make_value) {
    std::mt19937 random(1);
    for (int64_t row = 0; row < kRowCount; ++row) {
      const std::string text(random() % 40, static_cast<char>('a' + random() % 26));
      table.Add({Value::Integer(random() % group_count - 2), Value::Integer(row), Value::Text(text),
                 make_value(row)});
    }
  }

  // Checks the groups, and returns whether they were aggregated out of order.
  bool CheckGroups(int thread_count) {
    const SortOrder order(spec.keys.size(), {0});
    GroupingSpec ordered_spec = spec;
    ordered_spec.out_of_order = false;
    const std::vector<std::string> expected = GroupInMemory(table, ordered_spec, order, 1);
    const AggregationResult result = AggregateRows(*this, std::array<const GroupingSpec*, 1>{&spec},
                                                   thread_count, &budget, host);
    Aggregator& aggregator = *result.aggregators[0];
    CHECK((Describe(MemoryGroups(aggregator, order, thread_count, &budget, host)) == expected));
    return aggregator.is_speculating();
  }

  ScopedSmallThresholds thresholds;
  MemoryTable table{4};
  GroupingSpec spec{.keys = {{0}}};
  MemoryBudget budget{SIZE_MAX};
  NoOpHost host;
  int scan_count = 0;
};

Value MakePrice(int64_t row) { return Value::Real(static_cast<double>(row * 7919 % 10'007) / 100); }

TEST_CASE_METHOD(UnorderedFixture, "Combined partitions give the groups of an ordered scan",
                 "[execution]") {
  const int64_t group_count = GENERATE(1, 7, 3000);
  AddRows(group_count, MakePrice);
  spec.aggregates = {{FindAggregate("count", 0), {}},
                     {FindAggregate("avg", 1), {1}},
                     {FindAggregate("min", 1), {2}},
                     {FindAggregate("max", 1), {3}},
                     {&GetLatestValueAggregate(), {2}, AggregateSpec::kFirst}};
  const int distinct_count = GENERATE(0, 1, 2);
  for (int count = distinct_count; count > 0; --count)
    spec.aggregates.push_back({FindAggregate("count", 1), {count + 1}, AggregateSpec::kDistinct});
  if (group_count == 1) {
    spec.keys.clear();
  } else {
    spec.aggregates.push_back({FindAggregate("sum", 1), {3}});
    spec.preserves_insertion_order = GENERATE(false, true);
  }
  parallel_thresholds.max_local_group_count = GENERATE(1000, 100'000);
  const int thread_count = GENERATE(2, 5);
  const bool needs_partitions = spec.preserves_insertion_order || distinct_count > 0;
  CHECK(CheckGroups(thread_count) == (thread_count == 5 || !needs_partitions));
  CHECK(scan_count == 1);
}

TEST_CASE_METHOD(UnorderedFixture, "Reals under plain summation are scanned once, in order",
                 "[execution]") {
  AddRows(7, MakePrice);
  spec.host.summation = Summation::kPlain;
  spec.aggregates = {{FindAggregate("sum", 1), {3}}};
  CHECK_FALSE(CheckGroups(4));
  CHECK(scan_count == 1);
}

TEST_CASE_METHOD(UnorderedFixture, "Values that depend on order are never returned unordered",
                 "[execution]") {
  // The first batch of each thread has only `usual`, so the aggregator speculates.
  const auto add_rows = [&](Value usual, Value rare) {
    AddRows(3, [=](int64_t row) { return row > 11'000 && row % 50 == 0 ? rare : usual; });
  };
  const auto check = [&](FallbackCode code_if_out_of_order) {
    if (GENERATE(false, true)) {
      CHECK_FALSE(CheckGroups(2));
      CHECK(scan_count == 2);
      return;
    }
    spec.out_of_order = true;
    const int thread_count = GENERATE(1, 4);
    const Expected<bool> result = CatchFallback([&] { return CheckGroups(thread_count); });
    REQUIRE_FALSE(result);
    CHECK(result.error().code == code_if_out_of_order);
    CHECK(scan_count == 1);
  };
  SECTION("a sum") {
    spec.host.summation = Summation::kPlain;
    add_rows(Value::Integer(3), Value::Real(0.1));
    spec.aggregates = {{FindAggregate("sum", 1), {3}}};
    check(FallbackCode::kOrderDependentValues);
  }
  SECTION("a tie of an integer and a real") {
    add_rows(Value::Integer(1), Value::Real(1));
    spec.aggregates = {{FindAggregate("max", 1), {3}}};
    check(FallbackCode::kOrderDependentValues);
  }
  SECTION("a tie of two zeros") {
    add_rows(Value::Real(0.0), Value::Real(-0.0));
    spec.aggregates = {{FindAggregate("min", 1), {3}}};
    check(FallbackCode::kOrderDependentValues);
  }
  SECTION("a key with two representations") {
    add_rows(Value::Integer(1), Value::Real(1));
    spec.keys = {{3}};
    check(FallbackCode::kKeyRepresentation);
  }
}

TEST_CASE_METHOD(UnorderedFixture, "Rows out of order may have a certified sum of reals",
                 "[execution]") {
  AddRows(GENERATE(7, 3000), MakePrice);
  spec.aggregates = {{FindAggregate("avg", 1), {3}}};
  spec.out_of_order = true;
  CheckGroups(GENERATE(1, 4));
  CHECK(scan_count == 1);
}

}  // namespace
}  // namespace hashagg::test
