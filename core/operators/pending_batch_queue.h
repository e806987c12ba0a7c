#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/operators/accumulator_set.h"

namespace hashagg {

// A bounded queue of batch copies, from the threads that grouped them to the owner thread. Numbers
// are packed to reduce traffic between cores.
//
// Add(), full() and Claim() must not run concurrently, nor may Claim() and ApplyClaimed().
class PendingBatchQueue {
 public:
  // The copies are charged to `budget`, if there is one.
  explicit PendingBatchQueue(MemoryBudget* budget) : budget_(budget), unpacked_(budget) {}

  // Returns false if `spec` has no aggregate, or a DISTINCT one. A DISTINCT set is mostly read or
  // exceeds the cache, so it gains no cache locality from an owner thread.
  static bool CanHold(const GroupingSpec& spec);

  // Also true when the budget is low, since the copies must not be the cause of a spill.
  bool full() const {
    return waiting_.size() >= kMaxBatches || waiting_bytes_ >= kMaxBytes ||
           (budget_ != nullptr &&
            budget_->GetAvailableBytes() < std::max(kMinAvailableBytes, budget_->limit() / 2));
  }
  void Add(const GroupedBatch& batch);

  // Claim() dequeues all pending batches, and ApplyClaimed() updates `accumulators` with them in
  // order.
  void Claim();
  void ApplyClaimed(AccumulatorSet& accumulators, Host& host);

 private:
  static constexpr size_t kMaxBatches = 16;
  static constexpr size_t kMaxBytes = size_t{4} << 20;
  static constexpr size_t kMinAvailableBytes = size_t{8} << 20;

  // A copy of a vector: its Values, or for numbers of one type only the low bytes of each.
  struct Column {
    const void* data;
    size_t row_count;
    size_t width;
    TypeSet types;
  };

  struct Entry {
    Arena arena;
    GroupedBatch batch;
    std::vector<Column> columns;
    std::vector<size_t> column_indexes;  // For each argument of each aggregate.
  };

  static Column Pack(const Vector& vector, size_t row_count, Arena& arena);
  static Vector Unpack(const Column& column, Arena& arena);

  MemoryBudget* const budget_;
  std::vector<std::unique_ptr<Entry>> waiting_;
  std::vector<std::unique_ptr<Entry>> claimed_;
  std::vector<std::unique_ptr<Entry>> free_entries_;
  size_t waiting_bytes_ = 0;
  Arena unpacked_;
};

}  // namespace hashagg
