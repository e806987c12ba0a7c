// The SQLite libraries of this process that have loaded hashagg.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "extension/sqlite/api.h"

namespace hashagg {

struct BuiltinFunctions;
struct HostBehaviour;

// A value that is computed on first use. Thread-safe. No lock is held during the computation, which
// may run other extensions, so several threads may compute it; the first result is kept.
template <typename T>
class LazyValue {
 public:
  const T* TryGet() const {
    const std::lock_guard lock(mutex_);
    return value_.get();
  }

  const T& SetIfEmpty(T value) {
    const std::lock_guard lock(mutex_);
    if (value_ == nullptr) value_ = std::make_shared<const T>(std::move(value));
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
};

// One SQLite library, with the facts that hold for all of its connections.
class Library {
 public:
  static constexpr size_t kMaxCount = 8;

  // Returns the library that the current ApiScope selects. Hold the result for as long as SQLite
  // may call a function from Bind(). Throws SqlError if kMaxCount other libraries are in use.
  static std::shared_ptr<Library> GetCurrent();

  // Returns an SQL function callback that runs `kCallback` in this library's ApiScope. User data
  // cannot carry the routine table, since reading it takes a routine.
  template <auto kCallback>
  decltype(kCallback) Bind() const {
    return []<size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array<decltype(kCallback), kMaxCount>{CallInScope<kCallback, kSlot>...};
    }(std::make_index_sequence<kMaxCount>())[slot_];
  }

  explicit Library(size_t slot) : slot_(slot) {}

  LazyValue<BuiltinFunctions> builtin_functions;
  LazyValue<HostBehaviour> behaviour;

 private:
  template <auto kCallback, size_t kSlot, typename... Arguments>
  static void CallInScope(sqlite3_context* context, Arguments... arguments) {
    const ApiScope scope(api_by_slot_[kSlot].load(std::memory_order_relaxed));
    kCallback(context, arguments...);
  }

  static inline constinit std::array<std::atomic<const sqlite3_api_routines*>, kMaxCount>
      api_by_slot_{};

  const size_t slot_;
  const std::string source_id_ = sqlite3_sourceid();
};

}  // namespace hashagg
