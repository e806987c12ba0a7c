#include "core/operators/pending_batch_queue.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>

#include "core/common/bytes.h"
#include "core/common/platform/cpu.h"

namespace hashagg {
namespace {

// Null if a value does not fit.
template <typename Word>
const Word* Narrow(const Vector vector, size_t row_count, Arena& arena) {
  if (row_count == 0 || vector[0].bits > std::numeric_limits<Word>::max()) return nullptr;
  Word* words = arena.AllocateArray<Word>(row_count);
  return DispatchByCpuFeatures([=]() -> const Word* {
    uint64_t all_bits = 0;
    for (size_t row = 0; row < row_count; ++row) {
      words[row] = static_cast<Word>(vector[row].bits);
      all_bits |= vector[row].bits;
    }
    return all_bits <= std::numeric_limits<Word>::max() ? words : nullptr;
  });
}

template <typename Word>
void Widen(const void* data, size_t row_count, Type type, Value* values) {
  const auto* words = static_cast<const Word*>(data);
  const auto tail = std::bit_cast<std::array<uint64_t, 2>>(Value{0, 0, type})[1];
  DispatchByCpuFeatures([=] {
    for (size_t row = 0; row < row_count; ++row) {
      Store<uint64_t>(&values[row].bits, words[row]);
      Store(&values[row].size, tail);
    }
  });
}

}  // namespace

bool PendingBatchQueue::CanHold(const GroupingSpec& spec) {
  return !spec.aggregates.empty() &&
         std::none_of(spec.aggregates.begin(), spec.aggregates.end(),
                      [](const AggregateSpec& aggregate) {
                        return aggregate.rows == AggregateSpec::kDistinct;
                      });
}

PendingBatchQueue::Column PendingBatchQueue::Pack(const Vector& vector, size_t row_count,
                                                  Arena& arena) {
  if (vector.types == kInteger || vector.types == kReal) {
    if (const auto* words = Narrow<uint16_t>(vector, row_count, arena))
      return {words, row_count, sizeof(*words), vector.types};
    if (const auto* words = Narrow<uint64_t>(vector, row_count, arena))
      return {words, row_count, sizeof(*words), vector.types};
  }
  auto* values = arena.AllocateArray<Value>(row_count);
  for (size_t row = 0; row < row_count; ++row) values[row] = arena.CopyPaddedValue(vector[row]);
  return {values, row_count, sizeof(Value), vector.types};
}

Vector PendingBatchQueue::Unpack(const Column& column, Arena& arena) {
  if (column.width == sizeof(Value)) return {static_cast<const Value*>(column.data), column.types};
  auto* values = arena.AllocateArray<Value>(column.row_count);
  const auto widen = column.width == sizeof(uint16_t) ? Widen<uint16_t> : Widen<uint64_t>;
  widen(column.data, column.row_count, static_cast<Type>(column.types), values);
  return {values, column.types};
}

void PendingBatchQueue::Add(const GroupedBatch& batch) {
  if (free_entries_.empty()) free_entries_.push_back(std::make_unique<Entry>(Arena(budget_)));
  Entry& entry = *waiting_.emplace_back(std::move(free_entries_.back()));
  free_entries_.pop_back();
  entry.arena.Clear();
  entry.columns.clear();
  entry.column_indexes.clear();
  entry.batch = batch;

  auto* groups = entry.arena.AllocateArray<GroupId>(batch.groups.size());
  std::copy(batch.groups.begin(), batch.groups.end(), groups);
  entry.batch.groups = {groups, batch.groups.size()};
  std::vector<const Value*> sources;
  for (const AggregateInput& input : batch.aggregates) {
    for (const Vector& argument : input.arguments) {
      // Aggregates often share an argument. A vector of no rows may share its address by chance.
      const Value* source = input.row_count > 0 ? argument.values : nullptr;
      entry.column_indexes.push_back(std::find(sources.begin(), sources.end(), source) -
                                     sources.begin());
      if (entry.column_indexes.back() < sources.size()) continue;
      sources.push_back(source);
      entry.columns.push_back(Pack(argument, input.row_count, entry.arena));
    }
  }
  waiting_bytes_ += entry.arena.capacity();
}

void PendingBatchQueue::Claim() {
  std::move(claimed_.begin(), claimed_.end(), std::back_inserter(free_entries_));
  claimed_.clear();
  claimed_.swap(waiting_);
  waiting_bytes_ = 0;
}

void PendingBatchQueue::ApplyClaimed(AccumulatorSet& accumulators, Host& host) {
  std::vector<Vector> vectors;
  for (const auto& entry : claimed_) {
    unpacked_.Clear();
    vectors.clear();
    for (const Column& column : entry->columns) vectors.push_back(Unpack(column, unpacked_));
    auto column = entry->column_indexes.begin();
    for (AggregateInput& input : entry->batch.aggregates) {
      for (Vector& argument : input.arguments) argument = vectors[*column++];
    }
    accumulators.Update(entry->batch, unpacked_, host);
  }
}

}  // namespace hashagg
