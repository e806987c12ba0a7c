#include "core/parallel/task_group.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

class TaskGroup;

// Unwinds a thread because another one of `group` failed.
struct TaskCancelled {
  const TaskGroup* group;
};

// A task that a worker submits to run on the calling thread.
struct Request {
  absl::FunctionRef<void()> task;
  std::atomic<bool> done = false;
};

// Blocks threads on predicates, and wakes only those whose predicate has become true.
class WaitQueue {
 public:
  // May return before `ready` is true, so that the calling thread can poll for a cancellation.
  void Wait(absl::FunctionRef<bool()> ready) {
    constexpr std::chrono::milliseconds kTimeout(5);
    Waiter waiter{ready};
    std::unique_lock lock(mutex_);
    waiters_.push_back(&waiter);
    ++waiter_count_;
    waiter.condition.wait_for(lock, kTimeout, ready);
    --waiter_count_;
    std::erase(waiters_, &waiter);
  }

  void Notify() {
    // A read-modify-write, so that either this sees a new waiter, or that sees the caller's stores.
    if (waiter_count_.fetch_add(0) == 0) return;
    const std::lock_guard lock(mutex_);
    for (Waiter* waiter : waiters_) {
      if (waiter->ready()) waiter->condition.notify_one();
    }
  }

 private:
  struct Waiter {
    absl::FunctionRef<bool()> ready;
    std::condition_variable condition;
  };

  std::mutex mutex_;
  std::vector<Waiter*> waiters_;
  std::atomic<size_t> waiter_count_ = 0;
};

// Most waits are shorter than it takes to wake a thread. But a spin is wasted if the other thread
// has no core, so each failed one doubles the number of waits that block at once.
class AdaptiveSpinner {
 public:
  // Returns whether `ready` became true.
  bool SpinUntil(absl::FunctionRef<bool()> ready) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kTimeout(400);
    constexpr int kMaxBackoff = 256;
    if (waits_to_skip_ > 0) {
      --waits_to_skip_;
      return false;
    }
    for (const Clock::time_point deadline = Clock::now() + kTimeout; !ready();) {
      if (Clock::now() < deadline) continue;
      waits_to_skip_ = backoff_;
      backoff_ = std::min(2 * backoff_ + 1, kMaxBackoff);
      return false;
    }
    backoff_ /= 2;
    return true;
  }

 private:
  int backoff_ = 0;
  int waits_to_skip_ = 0;
};

class TaskGroup {
 public:
  TaskGroup(Host& host, int concurrency) : host_(host), concurrency_(concurrency) {}

  Host& host() const { return host_; }
  int concurrency() const { return concurrency_; }
  WaitQueue& wait_queue() { return wait_queue_; }

  // The calling thread's failure takes precedence, because a cancellation must not be lost.
  void RecordFailure(bool on_calling_thread) {
    const std::lock_guard lock(mutex_);
    if (failure_ == nullptr || on_calling_thread) failure_ = std::current_exception();
    failed_ = true;
  }
  bool has_failed() const { return failed_; }
  void Rethrow() const {
    if (failure_ != nullptr) std::rethrow_exception(failure_);
  }

  void AddRequest(Request& request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(&request);
    has_requests_ = true;
  }
  // After this the request may be destroyed, whether or not it has run.
  void RemoveRequest(Request& request) {
    const std::lock_guard lock(mutex_);
    std::erase(requests_, &request);
  }
  bool has_requests() const { return has_requests_; }
  void RunRequests() {
    const std::lock_guard lock(mutex_);
    has_requests_ = false;
    for (Request* request : requests_) {
      if (request->done) continue;
      request->task();
      request->done = true;
    }
  }

 private:
  Host& host_;
  const int concurrency_;
  WaitQueue wait_queue_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<Request*> requests_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> has_requests_ = false;
};

class WorkerContext final : public Worker {
 public:
  WorkerContext(TaskGroup& group, int index) : group_(group), index_(index) {}

  void Run(absl::FunctionRef<void(Worker&)> body) {
    try {
      body(*this);
    } catch (const TaskCancelled& cancelled) {
      // The cancellation of an enclosing group is a failure of this one.
      if (cancelled.group != &group_) group_.RecordFailure(is_caller());
    } catch (...) {
      group_.RecordFailure(is_caller());
    }
    NotifyWaiters();
  }

  void EvaluateDeferred(std::string_view function, std::span<const Vector> arguments,
                        std::span<Value> results, Arena& arena) override {
    // The arena belongs to this thread, whose evaluator recovers from MemoryLimitExceeded.
    bool is_limit_exceeded = false;
    RunOnConnectionThread([&] {
      try {
        group_.host().EvaluateDeferred(function, arguments, results, arena);
      } catch (const MemoryLimitExceeded&) {
        is_limit_exceeded = true;
      }
    });
    if (is_limit_exceeded) throw MemoryLimitExceeded();
  }

  void CheckInterrupt() override {
    if (group_.has_failed()) throw TaskCancelled{&group_};
    if (!is_caller()) return;
    if (group_.has_requests()) {
      group_.RunRequests();
      NotifyWaiters();
    }
    group_.host().CheckInterrupt();
  }

  void RunOnConnectionThread(absl::FunctionRef<void()> task) override {
    if (is_caller()) return group_.host().RunOnConnectionThread(task);
    Request request{task};
    group_.AddRequest(request);
    const absl::Cleanup remove_request = [&] { group_.RemoveRequest(request); };
    NotifyWaiters();
    WaitUntil([&] { return request.done.load(); });
  }

  void WaitUntil(absl::FunctionRef<bool()> ready) override {
    const auto should_wake = [&] {
      return ready() || group_.has_failed() || (is_caller() && group_.has_requests());
    };
    while (!ready()) {
      if (is_oversubscribed() || !spinner_.SpinUntil(should_wake))
        group_.wait_queue().Wait(should_wake);
      if (!ready()) CheckInterrupt();
    }
  }

  void NotifyWaiters() override { group_.wait_queue().Notify(); }
  int index() const override { return index_; }
  int concurrency() const override { return group_.concurrency(); }

 private:
  bool is_caller() const { return index_ == 0; }

  TaskGroup& group_;
  const int index_;
  AdaptiveSpinner spinner_;
};

}  // namespace

int RunTaskGroup(int thread_count, Host& host, absl::FunctionRef<void(Worker&)> body) {
  TaskGroup group(host, GetConcurrency(thread_count));
  std::atomic<size_t> finished = 0;
  std::vector<std::thread> worker_threads;
  WorkerContext(group, /*index=*/0).Run([&](Worker& caller) {
    try {
      for (int index = 1; index < thread_count; ++index) {
        worker_threads.emplace_back([&, index] {
          WorkerContext(group, index).Run(body);
          ++finished;
          group.wait_queue().Notify();
        });
      }
    } catch (const std::system_error&) {
      // The threads that did start share the work.
    }
    body(caller);
    caller.WaitUntil([&] { return finished == worker_threads.size(); });
  });
  for (std::thread& worker_thread : worker_threads) worker_thread.join();
  group.Rethrow();
  return static_cast<int>(worker_threads.size()) + 1;
}

void ParallelFor(size_t count, int thread_count, Host& host,
                 absl::FunctionRef<void(size_t, Host&)> task) {
  std::atomic<size_t> next = 0;
  RunTaskGroup(static_cast<int>(std::min<size_t>(thread_count, count)), host, [&](Worker& worker) {
    for (size_t i = next++; i < count; i = next++) task(i, worker);
  });
}

}  // namespace hashagg
