#include "core/parallel/pipeline_executor.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <chrono>
#include <functional>
#include <mutex>
#include <queue>
#include <span>
#include <vector>

#include "core/common/invariants.h"
#include "core/parallel/task_group.h"

namespace hashagg {
namespace {

// The number of the next morsel that may enter one stage. Aligned to avoid false sharing.
class alignas(64) SequenceNumber {
 public:
  bool IsNext(size_t morsel) const { return next_.load(std::memory_order_acquire) == morsel; }

  // Records that `morsel` has left or skipped the stage.
  void Pass(size_t morsel) {
    const std::lock_guard lock(mutex_);
    if (!IsNext(morsel)) return skipped_.push(morsel);
    for (++morsel; !skipped_.empty() && skipped_.top() == morsel; ++morsel) skipped_.pop();
    next_.store(morsel, std::memory_order_release);
  }

 private:
  std::atomic<size_t> next_ = 0;
  std::mutex mutex_;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> skipped_;  // All after next_.
};

class OrderedStageSequencer final : public StageSequencer {
 public:
  OrderedStageSequencer(std::span<SequenceNumber> sequence_numbers, size_t morsel, bool last_batch,
                        Worker& worker)
      : sequence_numbers_(sequence_numbers),
        morsel_(morsel),
        last_batch_(last_batch),
        worker_(worker) {}

  void Enter(size_t stage) override {
    assert(!is_in_stage_ && stage == next_stage_ && stage < sequence_numbers_.size());
    is_in_stage_ = true;
    WaitUntil([&] { return sequence_numbers_[stage].IsNext(morsel_); });
  }

  void Leave(size_t stage) override {
    assert(is_in_stage_);
    is_in_stage_ = false;
    Skip(stage);
  }

  void Skip(size_t stage) override {
    assert(!is_in_stage_ && stage == next_stage_);
    ++next_stage_;
    if (!last_batch_) return;
    sequence_numbers_[stage].Pass(morsel_);
    worker_.NotifyWaiters();
  }

  bool IsOwner(size_t stage) const override {
    return static_cast<int>(stage) % worker_.concurrency() == worker_.index();
  }

  void WaitUntil(absl::FunctionRef<bool()> ready) override {
    has_waited_ |= !ready();
    worker_.WaitUntil(ready);
  }
  void NotifyWaiters() override { worker_.NotifyWaiters(); }
  std::optional<size_t> morsel() const override { return morsel_; }

  bool has_waited() const { return has_waited_; }
  bool has_left_all_stages() const { return next_stage_ == sequence_numbers_.size(); }

 private:
  const std::span<SequenceNumber> sequence_numbers_;
  const size_t morsel_;
  const bool last_batch_;
  Worker& worker_;
  bool has_waited_ = false;
  // Read only by assertions.
  size_t next_stage_ = 0;
  bool is_in_stage_ = false;
};

// Detects that one thread spends most of its time in ClaimMorsel(), which reads the pages.
class IoMonitor {
 public:
  void StartRead() { read_start_ = Clock::now(); }
  void EndRead() { read_end_ = Clock::now(); }
  void EndMorsel() {
    const bool is_slow = read_end_ - read_start_ > kSlowReadFactor * (Clock::now() - read_end_);
    slow_read_excess_ = std::max(slow_read_excess_ + (is_slow ? 1 : -1), 0);
  }
  bool is_io_bound() const { return slow_read_excess_ >= kMinSlowReadExcess; }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kSlowReadFactor = 4;
  static constexpr int kMinSlowReadExcess = 8;

  Clock::time_point read_start_;
  Clock::time_point read_end_;
  int slow_read_excess_ = 0;  // Of recent slow reads over fast ones.
};

}  // namespace

ScanTotals ExecutePipeline(ScannerFactory create_scanner, Sink& sink, int thread_count,
                           Host& host) {
  std::vector<SequenceNumber> sequence_numbers(sink.Start(thread_count));
  std::atomic<size_t> row_count = 0;
  std::atomic<bool> is_ending = false;
  std::atomic<bool> is_io_bound = false;
  const int started = RunTaskGroup(thread_count, host, [&](Worker& worker) {
    // A thread without a core of its own helps only while the others wait for the disk.
    if (worker.is_oversubscribed()) {
      worker.WaitUntil([&] { return is_io_bound || is_ending; });
      if (is_ending) return;
    }
    IoMonitor io_monitor;
    const std::unique_ptr<Scanner> scanner = create_scanner(worker);
    const std::unique_ptr<Sink::LocalSink> local_sink = sink.CreateLocalSink(worker);
    while (!sink.is_limit_reached()) {
      io_monitor.StartRead();
      const std::optional<size_t> morsel = scanner->ClaimMorsel();
      io_monitor.EndRead();
      if (!morsel) break;
      bool has_waited = false;
      do {
        worker.CheckInterrupt();
        const Batch& batch = scanner->NextBatch();
        OrderedStageSequencer sequencer(sequence_numbers, *morsel, scanner->morsel_done(), worker);
        assert(IsValidBatch(batch));
        local_sink->Consume(batch, sequencer);
        assert(sequencer.has_left_all_stages());
        has_waited |= sequencer.has_waited();
        row_count += batch.row_count;
      } while (!scanner->morsel_done());
      io_monitor.EndMorsel();
      if (io_monitor.is_io_bound() && !is_io_bound.exchange(true)) worker.NotifyWaiters();
      // An oversubscribed thread that waits for the sink delays all the others.
      if (has_waited && worker.is_oversubscribed())
        worker.WaitUntil([&] { return is_ending.load(); });
    }
    is_ending = true;
    worker.NotifyWaiters();
  });
  return {row_count, started};
}

}  // namespace hashagg
