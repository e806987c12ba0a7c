// Fork-join parallelism: the threads are joined before the call returns.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

#include "core/common/host.h"

namespace hashagg {

// One thread of a task group, and its proxy for the host. Once any thread has failed, its methods
// throw, so that all the others stop too.
class Worker : public Host {
 public:
  // Blocks until `ready` returns true. Any thread of the group may call `ready`. A thread that
  // makes it true must then call NotifyWaiters().
  virtual void WaitUntil(absl::FunctionRef<bool()> ready) = 0;
  virtual void NotifyWaiters() = 0;

  virtual int index() const = 0;  // The calling thread has 0.
  // How many of the group's threads can run at the same time.
  virtual int concurrency() const = 0;
  bool is_oversubscribed() const { return index() >= concurrency(); }
};

// Runs `body` on the calling thread and on up to `thread_count` - 1 new ones, joins them all, and
// rethrows the first failure. Returns how many threads ran, which is fewer if thread creation
// fails.
int RunTaskGroup(int thread_count, Host& host, absl::FunctionRef<void(Worker&)> body);

// Calls task(i, host) for each i below `count`, in any order.
void ParallelFor(size_t count, int thread_count, Host& host,
                 absl::FunctionRef<void(size_t, Host&)> task);

}  // namespace hashagg
