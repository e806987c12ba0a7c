#include "core/expressions/call_cache.h"

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "core/common/bytes.h"
#include "core/common/fallback.h"
#include "core/common/platform/prefetch.h"

namespace hashagg {
namespace {

constexpr size_t kMemoryLimitDivisor = 8;
constexpr size_t kBytesWithoutBudget = size_t{1} << 20;
constexpr size_t kInitialSlotCount = 64;

// Beyond this size, the cache grows by at most kEntriesPerHit entries for each hit.
constexpr size_t kUnconditionalBytes = size_t{8} << 20;
constexpr size_t kEntriesPerHit = 4;
// While it is not worth growing, one batch in this many is looked up.
constexpr size_t kSamplingPeriod = 16;

uint64_t HashValue(uint64_t hash, const Value& value) {
  if (!value.is(kStrings)) return absl::HashOf(hash, value.bits);
  if (value.size > 2 * kWordBytes)
    return absl::HashOf(hash, absl::string_view(value.data(), value.size));
  const size_t tail_size = value.size - std::min<size_t>(value.size, kWordBytes);
  return absl::HashOf(hash + value.size, Load<uint64_t>(value.data()) & MaskFirstBytes(value.size),
                      Load<uint64_t>(value.data() + kWordBytes) & MaskFirstBytes(tail_size));
}

bool HaveSameTypeAndBytes(const Value& a, const Value& b) {
  if (a.type != b.type) return false;
  return a.is(kStrings) ? AreBytesEqual(a.bytes(), b.bytes()) : a.bits == b.bits;
}

}  // namespace

// The varying arguments follow it in memory.
struct CallCache::Entry {
  const Value* arguments() const { return reinterpret_cast<const Value*>(this + 1); }

  uint64_t hash;
  uint32_t signature_id;
  Value result;
};

struct CallCache::Miss {
  uint64_t hash;
  size_t row;
};

// The keys of one batch.
class CallCache::Keys {
 public:
  Keys(const Signature& signature, const Invocation& call) : id(signature.id) {
    for (const uint32_t index : signature.varying_arguments)
      columns.push_back(call.arguments[index].values);
  }

  uint64_t Hash(size_t row) const {
    uint64_t hash = id;
    for (const Value* column : columns) hash = HashValue(hash, column[row]);
    return hash;
  }

  // Whether the key of `row` has the arguments `get_argument(i)`.
  bool Matches(size_t row, auto get_argument) const {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!HaveSameTypeAndBytes(columns[i][row], get_argument(i))) return false;
    }
    return true;
  }

  // Keeps the first miss of each key. Returns the row of each other miss, with the first one's.
  std::vector<std::pair<size_t, size_t>> RemoveDuplicates(std::vector<Miss>& misses) const {
    std::vector<std::pair<size_t, size_t>> duplicates;
    std::vector<const Miss*> slots(std::bit_ceil(2 * misses.size()));
    const size_t mask = slots.size() - 1;
    size_t distinct_count = 0;
    for (const Miss miss : misses) {
      const auto is_same = [&](const Miss& other) {
        return other.hash == miss.hash &&
               Matches(miss.row, [&](size_t i) { return columns[i][other.row]; });
      };
      size_t slot = miss.hash & mask;
      while (slots[slot] != nullptr && !is_same(*slots[slot])) slot = (slot + 1) & mask;
      if (slots[slot] != nullptr) {
        duplicates.emplace_back(miss.row, slots[slot]->row);
      } else {
        slots[slot] = &(misses[distinct_count++] = miss);
      }
    }
    misses.resize(distinct_count);
    return duplicates;
  }

  uint32_t id;
  std::vector<const Value*> columns;
};

CallCache::CallCache(Host& connection_host, MemoryBudget* budget)
    : connection_host_(connection_host),
      budget_(budget != nullptr ? budget->limit() / kMemoryLimitDivisor : kBytesWithoutBudget,
              budget) {}

bool CallCache::IsWorthGrowing() const {
  return budget_.used() <= kUnconditionalBytes ||
         entry_count_.load(std::memory_order_relaxed) < kEntriesPerHit * hit_count_;
}

size_t CallCache::ResolveHits(const Keys& keys, std::span<Miss> candidates, Value* results) const {
  constexpr size_t kPrefetchDistance = 8;
  const Table* const table = table_.load(std::memory_order_acquire);
  if (table == nullptr) return candidates.size();
  const auto get_slot = [table = *table](uint64_t index) -> auto& {
    return table.slots[index & table.mask];
  };
  size_t miss_count = 0;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (i + 2 * kPrefetchDistance < candidates.size()) {
      Prefetch(&get_slot(candidates[i + 2 * kPrefetchDistance].hash));
      const Entry* ahead =
          get_slot(candidates[i + kPrefetchDistance].hash).load(std::memory_order_relaxed);
      if (ahead != nullptr) {
        Prefetch(ahead);
        Prefetch(ahead->arguments() + keys.columns.size() + 1);
      }
    }
    const Miss candidate = candidates[i];
    for (uint64_t index = candidate.hash;; ++index) {
      const Entry* entry = get_slot(index).load(std::memory_order_acquire);
      if (entry == nullptr) {
        candidates[miss_count++] = candidate;
        break;
      }
      if (entry->hash == candidate.hash && entry->signature_id == keys.id &&
          keys.Matches(candidate.row, [&](size_t column) { return entry->arguments()[column]; })) {
        results[candidate.row] = entry->result;
        break;
      }
    }
  }
  return miss_count;
}

void CallCache::EvaluateDeferred(const Signature& signature, const Invocation& call) {
  if (!IsWorthGrowing() && ++unprofitable_batch_count_ % kSamplingPeriod != 0) {
    return call.host->EvaluateDeferred(signature.function, call.arguments,
                                       {call.results, call.row_count}, call.arena);
  }
  const Keys keys(signature, call);
  std::vector<Miss> misses(call.row_count);
  size_t deferred_count = 0;
  for (size_t row = 0; row < call.row_count; ++row) {
    if (call.results[row].type == kDeferred) misses[deferred_count++] = {keys.Hash(row), row};
  }
  misses.resize(ResolveHits(keys, std::span(misses).first(deferred_count), call.results));
  const auto duplicates = keys.RemoveDuplicates(misses);
  hit_count_ += deferred_count - misses.size();
  if (misses.empty()) return;

  for (const auto& [row, first_row] : duplicates) call.results[row] = Value::Null();
  // The arena belongs to this thread, whose evaluator recovers from MemoryLimitExceeded.
  bool is_limit_exceeded = false;
  call.host->RunOnConnectionThread([&] {
    try {
      EvaluateMisses(signature, call, misses);
    } catch (const MemoryLimitExceeded&) {
      is_limit_exceeded = true;
    }
  });
  if (is_limit_exceeded) throw MemoryLimitExceeded();
  for (const auto& [row, first_row] : duplicates) call.results[row] = call.results[first_row];
}

void CallCache::EvaluateMisses(const Signature& signature, const Invocation& call,
                               std::span<Miss> misses) {
  // Another thread's batch may have added some keys since the first lookup.
  const Keys keys(signature, call);
  const size_t miss_count = ResolveHits(keys, misses, call.results);
  connection_host_.EvaluateDeferred(signature.function, call.arguments,
                                    {call.results, call.row_count}, call.arena);
  if (is_full_ || !IsWorthGrowing()) return;
  try {
    for (const Miss& miss : misses.first(miss_count)) Insert(keys, miss, call.results[miss.row]);
  } catch (const MemoryLimitExceeded&) {
    is_full_ = true;
  }
}

namespace {

template <typename Table, typename Entry>
void PublishEntry(const Table& table, const Entry* entry) {
  size_t slot = entry->hash;
  while (table.slots[slot & table.mask].load(std::memory_order_relaxed) != nullptr) ++slot;
  table.slots[slot & table.mask].store(entry, std::memory_order_release);
}

}  // namespace

void CallCache::Insert(const Keys& keys, const Miss& miss, const Value& result) {
  const size_t entry_count = entry_count_.load(std::memory_order_relaxed);
  if (entry_count == 0 || 4 * entry_count > table_.load()->mask) GrowTable();
  auto* entry = reinterpret_cast<Entry*>(
      arena_.Allocate(sizeof(Entry) + keys.columns.size() * sizeof(Value), alignof(Entry)));
  // Readers load a string's padding, so a later entry must not be written there.
  const auto copy_value = [&](const Value& value) {
    if (!value.is(kStrings)) return value;
    char* bytes = arena_.Allocate(value.size + kStringPadding);
    value.bytes().copy(bytes, value.size);
    return Value::String(value.type, {bytes, value.size});
  };
  auto* arguments = reinterpret_cast<Value*>(entry + 1);
  for (const Value* column : keys.columns) *arguments++ = copy_value(column[miss.row]);
  *entry = {miss.hash, keys.id, copy_value(result)};
  PublishEntry(*table_.load(), entry);
  entry_count_.store(entry_count + 1, std::memory_order_relaxed);
}

void CallCache::GrowTable() {
  const Table* old_table = table_.load();
  const size_t slot_count = old_table != nullptr ? 2 * (old_table->mask + 1) : kInitialSlotCount;
  auto* table = arena_.AllocateArray<Table>(1);
  *table = {slot_count - 1, arena_.AllocateArray<std::atomic<const Entry*>>(slot_count)};
  std::uninitialized_value_construct_n(table->slots, slot_count);
  for (size_t slot = 0; old_table != nullptr && slot <= old_table->mask; ++slot) {
    if (const Entry* entry = old_table->slots[slot].load(std::memory_order_relaxed))
      PublishEntry(*table, entry);
  }
  table_.store(table, std::memory_order_release);
}

}  // namespace hashagg
