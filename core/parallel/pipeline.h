// The interfaces of sources and sinks of batches.
//
// Threads take numbered morsels of the input and process them in parallel. A sink's shared state
// is split into stages, and each stage admits the morsels one at a time, in order:
//
//   thread A:  decode 0, hash 0 | stage 0 | stage 1 | decode 2, hash 2 | stage 0 | ...
//   thread B:  decode 1, hash 1 |  wait   | stage 0 | stage 1 | decode 3, hash 3 | ...
//
// So every group sees its rows in scan order, as it does in SQLite, at any thread count. A sink
// that does not need that order skips its stages, and its threads never wait for each other.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "core/common/host.h"
#include "core/common/value.h"

namespace hashagg {

// Orders one batch's access to the stages. The base class is a no-op, for single-threaded sources.
class StageSequencer {
 public:
  virtual ~StageSequencer() = default;

  // A batch passes every stage, in ascending order, even if it has no rows. It either enters and
  // leaves a stage, or skips it, which need not wait for earlier morsels.
  virtual void Enter(size_t /*stage*/) {}
  virtual void Leave(size_t /*stage*/) {}
  virtual void Skip(size_t stage) {
    Enter(stage);
    Leave(stage);
  }

  // True on one thread for each stage, which should do the work that benefits from a warm cache.
  virtual bool IsOwner(size_t /*stage*/) const { return true; }

  // As in Worker. With one thread, `ready` is already true.
  virtual void WaitUntil(absl::FunctionRef<bool()> /*ready*/) {}
  virtual void NotifyWaiters() {}

  // The number of the batch's morsel, if there is one. Numbers ascend in scan order over all the
  // batches that a sink receives.
  virtual std::optional<size_t> morsel() const { return std::nullopt; }
};

class Sink {
 public:
  // The thread-local state of a sink.
  class LocalSink {
   public:
    virtual ~LocalSink() = default;
    virtual void Consume(const Batch& batch, StageSequencer& sequencer) = 0;
  };

  virtual ~Sink() = default;

  // Called once, before CreateLocalSink(), with the maximum thread count. Returns the number of
  // stages.
  virtual size_t Start(int thread_count) = 0;
  // Thread-safe.
  virtual std::unique_ptr<LocalSink> CreateLocalSink(Host& host) = 0;
  // Whether the source may stop early. Thread-safe.
  virtual bool is_limit_reached() const { return false; }
};

struct ScanTotals {
  size_t row_count = 0;  // Those that reached the sink.
  int thread_count = 1;
};

class RowSource {
 public:
  virtual ~RowSource() = default;

  // Sends every row to `sink`, on at most `thread_count` threads. Each call sends the same rows.
  virtual ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) = 0;
};

}  // namespace hashagg
