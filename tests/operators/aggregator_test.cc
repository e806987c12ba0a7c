#include <atomic>
#include <chrono>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>
#include <thread>

#include "core/common/no_op_host.h"
#include "core/operators/aggregator.h"
#include "core/parallel/pipeline_executor.h"
#include "core/parallel/task_group.h"
#include "tests/support/catch.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

// Each row's number modulo `group_count`, then the number itself.
MemoryTable MakeNumberedRows(int64_t row_count, int64_t group_count) {
  MemoryTable table(2);
  for (int64_t row = 0; row < row_count; ++row) {
    table.Add({Value::Integer(row % group_count), Value::Integer(row)});
  }
  return table;
}

// Records the rows that pass each stage, and fails, without leaving its stage, at `failing_row`.
struct Recorder final : Sink {
  struct LocalRecorder final : LocalSink {
    explicit LocalRecorder(Recorder& owner) : recorder(owner) { ++recorder.local_sink_count; }
    ~LocalRecorder() override { --recorder.local_sink_count; }

    void Consume(const Batch& batch, StageSequencer& sequencer) override {
      for (size_t stage = 0; stage < recorder.stages.size(); ++stage) {
        sequencer.Enter(stage);
        for (size_t row = 0; row < batch.row_count; ++row) {
          const int64_t number = batch.columns[1][row].integer();
          if (number == recorder.failing_row)
            ThrowFallback(FallbackCode::kDamagedPage, "A bad row.");
          recorder.stages[stage].push_back(number);
        }
        sequencer.Leave(stage);
      }
    }

    Recorder& recorder;
  };

  size_t Start(int /*thread_count*/) override { return stages.size(); }
  std::unique_ptr<LocalSink> CreateLocalSink(Host& /*host*/) override {
    return std::make_unique<LocalRecorder>(*this);
  }

  int64_t failing_row = -1;
  std::vector<std::vector<int64_t>> stages{3};
  std::atomic<int> local_sink_count = 0;
};

std::vector<int64_t> MakeSequence(size_t limit) {
  std::vector<int64_t> numbers(limit);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

TEST_CASE("Every pipeline stage receives its rows in scan order", "[execution]") {
  const int thread_count = GENERATE(range(1, 9));
  const ScopedSmallThresholds thresholds;
  parallel_thresholds.core_count = GENERATE(2, 8);
  MemoryTable table = MakeNumberedRows(20'000, 1);
  Recorder recorder;
  NoOpHost host;

  SECTION("to the end") {
    const ScanTotals totals = table.ScanInto(recorder, thread_count, host);
    CHECK(totals.row_count == table.row_count());
    CHECK(totals.thread_count == thread_count);
    for (const auto& stage : recorder.stages) CHECK((stage == MakeSequence(table.row_count())));
  }
  SECTION("and none after a failure") {
    recorder.failing_row = 7777;
    CHECK_THROWS_WITH(table.ScanInto(recorder, thread_count, host), "A bad row.");
    CHECK((recorder.stages[0] == MakeSequence(7777)));
    for (const auto& stage : recorder.stages) CHECK((stage == MakeSequence(stage.size())));
  }
  CHECK(recorder.local_sink_count == 0);
}

TEST_CASE("Threads without a core join a scan only if its reads are slow", "[execution]") {
  // Has empty morsels. With slow reads, it ends once a second thread has joined.
  struct EmptyScanner final : Scanner {
    EmptyScanner(bool is_slow, std::atomic<int>& scanners, std::atomic<size_t>& morsels)
        : has_slow_reads(is_slow), scanner_count(scanners), morsel_count(morsels) {
      ++scanner_count;
    }
    std::optional<size_t> ClaimMorsel() override {
      if (scanner_count > 1 || morsel_count == (has_slow_reads ? 5000 : 7)) return std::nullopt;
      if (has_slow_reads) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return morsel_count++;
    }
    const Batch& NextBatch() override { return batch; }
    bool morsel_done() const override { return true; }

    bool has_slow_reads;
    std::atomic<int>& scanner_count;
    std::atomic<size_t>& morsel_count;
    Batch batch;
  };
  const ScopedSmallThresholds thresholds;
  parallel_thresholds.core_count = 1;
  const bool has_slow_reads = GENERATE(false, true);
  std::atomic<int> scanner_count = 0;
  std::atomic<size_t> morsel_count = 0;
  Recorder recorder;
  NoOpHost host;
  ExecutePipeline(
      [&](Host&) {
        return std::make_unique<EmptyScanner>(has_slow_reads, scanner_count, morsel_count);
      },
      recorder, 2, host);
  CHECK(scanner_count == (has_slow_reads ? 2 : 1));
}

TEST_CASE("A nested task group passes on the cancellation of its parent", "[execution]") {
  NoOpHost host;
  bool has_continued = false;
  const auto fail_or_wait = [&](Worker& worker) {
    if (worker.index() > 0) throw std::runtime_error("Failed.");
    RunTaskGroup(1, worker, [](Worker& nested) { nested.WaitUntil([] { return false; }); });
    has_continued = true;
  };
  CHECK_THROWS_WITH(RunTaskGroup(2, host, fail_or_wait), "Failed.");
  CHECK_FALSE(has_continued);
}

TEST_CASE("A cancellation stops threads that wait", "[execution]") {
  struct CancelledHost final : NoOpHost {
    void CheckInterrupt() override { throw std::runtime_error("Cancelled."); }
  } host;
  const auto wait_for_ever = [](Worker& worker) { worker.WaitUntil([] { return false; }); };
  CHECK_THROWS_WITH(RunTaskGroup(GENERATE(1, 4), host, wait_for_ever), "Cancelled.");
}

TEST_CASE("Workers reach the host on the calling thread only", "[execution]") {
  NoOpHost host;
  std::vector<std::thread::id> callers;
  const int thread_count = RunTaskGroup(4, host, [&](Worker& worker) {
    worker.RunOnConnectionThread([&] { callers.push_back(std::this_thread::get_id()); });
  });
  CHECK(callers == std::vector(thread_count, std::this_thread::get_id()));
}

TEST_CASE("Results are the same at any thread count, even if every hash collides", "[execution]") {
  const ScopedSmallThresholds thresholds;
  constexpr int64_t kGroups = 300;
  MemoryTable table(3);
  std::map<int64_t, std::string> lists;
  std::map<int64_t, std::set<int64_t>> distinct;
  for (int64_t row = 0; row < 6000; ++row) {
    const int64_t key = row * row % 7919 % kGroups - 100;
    table.Add({Value::Integer(key), Value::Integer(row), Value::Integer(row % 9)});
    lists[key] += (lists[key].empty() ? "" : ",") + std::to_string(row);
    distinct[key].insert(row % 9);
  }
  std::vector<std::string> expected;
  expected.reserve(lists.size());
  for (const auto& [key, list] : lists) {
    const auto count = static_cast<int64_t>(distinct[key].size());
    expected.push_back(Describe({Value::Integer(key), Value::Text(list), Value::Integer(count)}));
  }

  GroupingSpec spec;
  spec.keys = {{0}};
  spec.aggregates = {{FindAggregate("group_concat", 1), {1}},
                     {FindAggregate("count", 1), {2}, AggregateSpec::kDistinct}};
  spec.hasher = GENERATE(Hasher(), Hasher::Colliding());
  CHECK(GroupInMemory(table, spec, {{0}}, GENERATE(1, 2, 4, 8)) == expected);
}

TEST_CASE("A group costs its key, its state and a few slots", "[execution]") {
  constexpr int64_t kGroups = 500'000;
  MemoryTable table = MakeNumberedRows(kGroups, kGroups);
  GroupingSpec spec;
  spec.keys = {{0}};
  spec.aggregates = {{FindAggregate("count", 0), {}}, {FindAggregate("sum", 1), {1}}};
  NoOpHost host;
  MemoryBudget budget(SIZE_MAX);
  {
    Aggregator aggregator(spec, &budget);
    AggregatorSink sink({&aggregator});
    table.ScanInto(sink, 1, host);
    aggregator.Finish(host);
    REQUIRE(aggregator.group_count() == kGroups);
    // 16 bytes of key, 8 of count and 16 of sum, with the unused end of the arena's last chunk.
    constexpr size_t kRetainedBytes = 40 * kGroups + 2 * kHugePageBytes;
    CHECK(budget.peak() <= kRetainedBytes + 32 * kGroups);
    aggregator.partitions()[0]->ReleaseSlots();
    CHECK(budget.used() <= kRetainedBytes);
  }
  CHECK(budget.used() == 0);
}

}  // namespace
}  // namespace hashagg::test
