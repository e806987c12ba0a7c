#include "core/operators/group_reader.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/common/no_op_host.h"
#include "core/common/platform/prefetch.h"
#include "core/parallel/task_group.h"
#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

// Few enough that a group's key stays in the cache from its first column to its last.
constexpr size_t kGroupsPerBatch = 256;
constexpr size_t kMaxSerialChunkBytes = size_t{256} << 10;
constexpr size_t kMaxParallelChunkBytes = size_t{4} << 20;

// A chunk's results are stored by column, and within a column by partition:
//
//   groups:    (0, 7) (1, 2) (0, 3)      as (partition, id)
//   ids_:      7 3 | 2
//   indexes_:  0 2 1
class GroupReader final : public BatchReader {
 public:
  GroupReader(const Aggregator& aggregator, std::span<const GroupRef> groups, int thread_count)
      : spec_(aggregator.spec()),
        partitions_(aggregator.partitions()),
        remaining_(groups),
        thread_count_(groups.size() < parallel_thresholds.min_parallel_group_count ? 1
                                                                                   : thread_count) {
    batch_.columns.resize(spec_.result_width());
  }

  const Batch& Next() override {
    if (next_row_ == indexes_.size()) ComputeChunk();
    const std::span<const uint32_t> indexes = std::span(indexes_).subspan(
        next_row_, std::min(indexes_.size() - next_row_, kGroupsPerBatch));
    Value* values = batch_values_.Reserve(indexes.size() * batch_.columns.size());
    for (size_t column = 0; column < batch_.columns.size(); ++column, values += indexes.size()) {
      const Value* const results = GetChunkColumn(column);
      TypeSet types = 0;
      for (size_t row = 0; row < indexes.size(); ++row)
        types |= (values[row] = results[indexes[row]]).type;
      // Strings are stored in group creation order, so reading them in sort order misses the cache.
      for (size_t row = 0; (types & kStrings) != 0 && row < indexes.size(); ++row)
        Prefetch(values[row].data());
      batch_.columns[column] = {values, types};
    }
    next_row_ += batch_.row_count = indexes.size();
    return batch_;
  }

 private:
  Value* GetChunkColumn(size_t column) const { return chunk_values_.data() + column * ids_.size(); }

  // Chunks start small, since the consumer may stop after a few rows.
  size_t ChooseChunkSize() const {
    const size_t max_bytes = thread_count_ > 1 ? kMaxParallelChunkBytes : kMaxSerialChunkBytes;
    const size_t max_size = max_bytes / sizeof(Value) / std::max<size_t>(spec_.result_width(), 1);
    return std::min(std::max(std::min(4 * ids_.size(), max_size), kGroupsPerBatch),
                    remaining_.size());
  }

  void ListByPartition(std::span<const GroupRef> groups) {
    ends_.assign(partitions_.size(), 0);
    for (const GroupRef& ref : groups) ++ends_[ref.table];
    uint32_t total = 0;
    for (uint32_t& end : ends_) total += std::exchange(end, total);
    ids_.resize(groups.size());
    indexes_.resize(groups.size());
    for (size_t row = 0; row < groups.size(); ++row)
      ids_[indexes_[row] = ends_[groups[row].table]++] = groups[row].group;
  }

  void EmitKeys(const Partition& partition, size_t begin, size_t end) const {
    constexpr size_t kPrefetchDistance = 16;
    const GroupTable& table = partition.table();
    for (size_t i = begin; i < end && table.width() > 0; ++i) {
      if (i + kPrefetchDistance < end) table.PrefetchKey(ids_[i + kPrefetchDistance]);
      const KeyCell* const key = table.GetKey(ids_[i]);
      for (size_t column = 0; column < table.width(); ++column)
        GetChunkColumn(column)[i] = key[column].ToValue();
    }
  }

  // A task is the keys or one aggregate of one partition, so no two use the same accumulator.
  void ComputeChunk() {
    constexpr size_t kMinParallelChunkSize = 4 * kGroupsPerBatch + 1;
    const size_t size = ChooseChunkSize();
    chunk_values_.Reserve(size * spec_.result_width());
    ListByPartition(remaining_.first(size));
    remaining_ = remaining_.subspan(size);
    next_row_ = 0;
    if (size == 0) return;
    NoOpHost host;
    ParallelFor(partitions_.size() * (1 + spec_.aggregates.size()),
                size < kMinParallelChunkSize ? 1 : thread_count_, host, [&](size_t task, Host&) {
                  const size_t table = task % partitions_.size();
                  const size_t begin = table == 0 ? 0 : ends_[table - 1];
                  const Partition& partition = *partitions_[table];
                  if (task < partitions_.size()) return EmitKeys(partition, begin, ends_[table]);
                  const size_t column = spec_.keys.size() + task / partitions_.size() - 1;
                  partition.Emit(column, std::span(ids_).subspan(begin, ends_[table] - begin),
                                 GetChunkColumn(column) + begin);
                });
  }

  const GroupingSpec& spec_;
  const std::span<const std::unique_ptr<Partition>> partitions_;
  std::span<const GroupRef> remaining_;  // After the current chunk.
  const int thread_count_;

  std::vector<GroupId> ids_;
  std::vector<uint32_t> ends_;     // Of each partition, in ids_.
  std::vector<uint32_t> indexes_;  // Of each row of the chunk, in ids_.
  Buffer<Value> chunk_values_;
  size_t next_row_ = 0;

  Buffer<Value> batch_values_;
  Batch batch_;
};

}  // namespace

std::unique_ptr<BatchReader> CreateGroupReader(const Aggregator& aggregator,
                                               std::span<const GroupRef> groups, int thread_count) {
  return std::make_unique<GroupReader>(aggregator, groups, thread_count);
}

}  // namespace hashagg
