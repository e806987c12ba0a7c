#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/common/host.h"
#include "core/common/memory/arena.h"
#include "core/common/memory/budget.h"
#include "core/expressions/scalar_function.h"

namespace hashagg {

// The host's results for one program's deferred calls, keyed by the exact type and bytes of the
// arguments. Any thread reads it without a lock, and only the connection's thread adds to it.
//
// It takes at most an eighth of the memory limit, and stops growing while arguments rarely repeat.
// An argument list that it does not hold is evaluated again.
class CallCache {
 public:
  struct Signature {
    std::string_view function;
    uint32_t id;  // Identifies the function together with its constant arguments.
    std::span<const uint32_t> varying_arguments;
  };

  // `connection_host` is the host of the connection's thread. It and `budget`, which may be null,
  // must outlive the cache.
  CallCache(Host& connection_host, MemoryBudget* budget);

  // Host::EvaluateDeferred() for `call`, whose `host` must be set. A result's bytes are in the
  // cache or in `call.arena`.
  void EvaluateDeferred(const Signature& signature, const Invocation& call);

 private:
  class Keys;
  struct Entry;
  struct Miss;

  // Open addressing with linear probing. A table that is replaced stays readable.
  struct Table {
    size_t mask;
    std::atomic<const Entry*>* slots;
  };

  bool IsWorthGrowing() const;
  // Writes the cached results, moves the other candidates to the front, and returns their count.
  size_t ResolveHits(const Keys& keys, std::span<Miss> candidates, Value* results) const;
  void EvaluateMisses(const Signature& signature, const Invocation& call, std::span<Miss> misses);
  void Insert(const Keys& keys, const Miss& miss, const Value& result);
  void GrowTable();

  Host& connection_host_;
  MemoryBudget budget_;
  Arena arena_{&budget_};
  bool is_full_ = false;
  std::atomic<const Table*> table_ = nullptr;
  std::atomic<size_t> entry_count_ = 0;
  // Rows that needed no call of their own.
  alignas(64) std::atomic<size_t> hit_count_ = 0;
  std::atomic<size_t> unprofitable_batch_count_ = 0;
};

}  // namespace hashagg
