#include "core/operators/spill/spilled_groups.h"

#include <mutex>
#include <random>

#include "core/common/no_op_host.h"
#include "tests/support/catch.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

class MemoryFile final : public TempFile {
 public:
  uint64_t Append(std::span<const char> bytes) override {
    const std::lock_guard lock(mutex_);
    if (bytes_.size() + bytes.size() > capacity) throw std::runtime_error("The disk is full.");
    bytes_.append(bytes.data(), bytes.size());
    return bytes_.size() - bytes.size();
  }
  void Read(uint64_t offset, std::span<char> out) override {
    const std::lock_guard lock(mutex_);
    bytes_.copy(out.data(), out.size(), offset);
  }
  uint64_t size() const override {
    const std::lock_guard lock(mutex_);
    return bytes_.size();
  }

  size_t capacity = SIZE_MAX;

 private:
  mutable std::mutex mutex_;
  std::string bytes_;
};

constexpr size_t kMebibyte = size_t{1} << 20;

struct Spill {
  std::vector<std::string> Run(size_t memory, int thread_count) {
    NoOpHost host;
    SpilledGroups groups(spec, order, file, {memory, thread_count, &usage});
    const ScanTotals totals = groups.Build(table, table.width(), host);
    CHECK(totals.row_count == table.row_count());
    std::vector<std::string> rows = Describe(groups);
    CHECK(groups.count() == rows.size());
    return rows;
  }

  // Two keys, a real whose sum depends on the order of rows, and any value.
  void AddRows(size_t row_count, int64_t second_keys) {
    const std::vector<Value> values = MakeEdgeCaseValues();
    while (table.row_count() < row_count) {
      table.Add({values[random() % values.size()], Value::Integer(random() % second_keys),
                 Value::Real(1e9 / static_cast<double>(1 + random() % 100'000)),
                 values[random() % values.size()]});
    }
  }

  std::mt19937 random{1};
  MemoryTable table{4};
  GroupingSpec spec{.keys = {{0}, {1}}, .host = {Summation::kPlain}};
  SortOrder order = {{1, true}, {0}};
  MemoryFile file;
  MemoryBudget usage{SIZE_MAX};
};

TEST_CASE_METHOD(Spill, "Spilling gives the same groups as memory", "[spill]") {
  AddRows(GENERATE(0, 1, 10'000), 20);
  spec.preserves_insertion_order = GENERATE(false, true);
  spec.keys[0].collation = GENERATE(Collation::kBinary, Collation::kNoCase);
  spec.aggregates = {{FindAggregate("max", 1), {3}},
                     {&GetLatestValueAggregate(), {2}, AggregateSpec::kMinMaxRows},
                     {FindAggregate("sum", 1), {2}},
                     {FindAggregate("count", 1), {3}, AggregateSpec::kDistinct},
                     {FindAggregate("median", 1), {2}},
                     {FindAggregate("stddev", 1), {2}},
                     {FindAggregate("mode", 1), {3}},
                     {&GetBufferedRowsAggregate(), {2, 3}}};
  spec.min_max_aggregate_index = 0;
  const std::vector<std::string> expected = GroupInMemory(table, spec, order, 1);
  CHECK((Run(kMebibyte, 1) == expected));
  CHECK((Run(64 * kMebibyte, 4) == expected));
  CHECK(usage.used() == 0);
}

TEST_CASE_METHOD(Spill, "A file that is still too large is split again", "[spill]") {
  // Many aggregates of one wide column make far more state than there is input.
  const std::string wide(2000, 'x');
  for (int row = 0; row < 2500; ++row) {
    table.Add(
        {Value::Null(), Value::Integer(random() % 10'000), Value::Integer(row), Value::Text(wide)});
  }
  spec.preserves_insertion_order = GENERATE(false, true);
  spec.aggregates.assign(8, {&GetLatestValueAggregate(), {3}});
  spec.aggregates.push_back({FindAggregate("group_concat", 1), {2}});
  const std::vector<std::string> expected = GroupInMemory(table, spec, order, 1);

  CHECK((Run(8 * kMebibyte, 1) == expected));
  const uint64_t with_one_split = file.size();
  CHECK((Run(kMebibyte, 1) == expected));
  CHECK(file.size() - with_one_split > with_one_split * 5 / 4);
}

TEST_CASE_METHOD(Spill, "A spill that cannot finish throws the cause", "[spill]") {
  spec.aggregates = {{&GetBufferedRowsAggregate(), {3}}};
  SECTION("when one group is too large") {
    const std::string wide(100'000, 'x');
    const Value null = Value::Null();
    while (table.row_count() < 20) table.Add({null, null, null, Value::Text(wide)});
    CHECK_THROWS_AS(Run(kMebibyte, 1), MemoryLimitExceeded);
  }
  SECTION("when a write fails") {
    AddRows(10'000, 20);
    Run(64 * kMebibyte, 4);
    // While splitting the rows, or while writing the last run.
    file.capacity = GENERATE(false, true) ? 2 * file.size() - 1000 : file.size() + 1000;
    CHECK_THROWS_WITH(Run(64 * kMebibyte, 4), "The disk is full.");
  }
  CHECK(usage.used() == 0);
}

}  // namespace
}  // namespace hashagg::test
