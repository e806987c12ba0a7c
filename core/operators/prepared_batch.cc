#include "core/operators/prepared_batch.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <map>
#include <string>
#include <utility>

#include "core/common/gather.h"

namespace hashagg {
namespace {

KeyBatch GatherKeys(KeyBatch keys, std::span<const uint32_t> rows, Arena& arena) {
  if (keys.cells == nullptr) return keys;
  const size_t width = keys.width;
  if (width == 1) {
    keys.cells = Gather(keys.cells, rows, arena);
  } else {
    auto* cells = arena.AllocateArray<KeyCell>(rows.size() * width);
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t k = 0; k < width; ++k) cells[i * width + k] = keys.cells[rows[i] * width + k];
    }
    keys.cells = cells;
  }
  keys.row_count = rows.size();
  keys.hashes = Gather(keys.hashes, rows, arena);
  return keys;
}

}  // namespace

ArgumentConverter::ArgumentConverter(const GroupingSpec& spec) : spec_(spec) {
  for (const AggregateSpec& aggregate : spec.aggregates) {
    for (size_t i = 0; i < aggregate.arguments.size(); ++i) {
      const std::string_view name = aggregate.function->GetConversion(i);
      if (name.empty()) continue;
      conversions_[name] =
          MakeScalarFunction({std::string(name), {std::nullopt}, Collation::kBinary, spec.host});
    }
  }
}

PreparedBatch ArgumentConverter::Convert(const Batch& batch, Arena& scratch, Host& host) const {
  PreparedBatch prepared{batch.row_count};
  prepared.aggregates.resize(spec_.aggregates.size());
  std::map<std::pair<int, std::string_view>, Vector> converted;  // sum(x) and avg(x) share one.
  for (size_t i = 0; i < spec_.aggregates.size(); ++i) {
    const AggregateSpec& aggregate = spec_.aggregates[i];
    AggregateInput& input = prepared.aggregates[i];
    input.row_count = batch.row_count;
    for (const int column : aggregate.arguments) {
      Vector argument = batch.columns[column];
      const std::string_view conversion = aggregate.function->GetConversion(input.arguments.size());
      if (!conversion.empty()) {
        const auto [known, is_new] = converted.try_emplace({column, conversion});
        if (is_new) {
          const Invocation call{{&argument, 1},
                                batch.row_count,
                                scratch.AllocateArray<Value>(batch.row_count),
                                scratch};
          known->second = Apply(*conversions_.at(conversion), conversion, call, host);
        }
        argument = known->second;
      }
      input.arguments.push_back(argument);
    }
    if (aggregate.rows == AggregateSpec::kDistinct) {
      const KeyColumn value{aggregate.arguments[0], aggregate.collation};
      input.distinct_values = HashKeys(batch, {&value, 1}, spec_.hasher, scratch);
    }
  }
  return prepared;
}

void EncodeKeyRuns(const Batch& batch, const GroupingSpec& spec, PreparedBatch& prepared,
                   Arena& scratch) {
  prepared.runs = KeyRuns(batch, spec.keys, scratch);
  prepared.keys = prepared.runs.Encode(batch, spec.keys, spec.hasher, scratch);
}

std::vector<std::span<const uint32_t>> SplitRows(const KeyBatch& keys, size_t partition_count,
                                                 Arena& arena) {
  assert(std::has_single_bit(partition_count) && partition_count <= 256);
  std::vector<size_t> counts(partition_count);
  const std::span<const uint64_t> hashes(keys.hashes, keys.row_count);
  for (const uint64_t hash : hashes) ++counts[GetPartitionIndex(hash, partition_count)];
  std::vector<std::span<const uint32_t>> lists;
  std::vector<uint32_t*> ends;
  for (const size_t count : counts) {
    ends.push_back(arena.AllocateArray<uint32_t>(count));
    lists.emplace_back(ends.back(), count);
  }
  for (uint32_t row = 0; row < hashes.size(); ++row)
    *ends[GetPartitionIndex(hashes[row], partition_count)]++ = row;
  return lists;
}

PreparedBatch GatherBatch(const PreparedBatch& batch, std::span<const uint32_t> rows,
                          Arena& arena) {
  if (rows.empty()) return {};
  if (rows.size() == batch.row_count) return batch;
  PreparedBatch gathered = batch;
  gathered.row_count = rows.size();
  gathered.keys = GatherKeys(batch.keys, rows, arena);
  if (batch.row_ordinals != nullptr)
    gathered.row_ordinals = Gather(batch.row_ordinals, rows, arena);
  for (AggregateInput& aggregate : gathered.aggregates) {
    aggregate.row_count = rows.size();
    for (Vector& argument : aggregate.arguments) argument = Gather(argument, rows, arena);
    aggregate.distinct_values = GatherKeys(aggregate.distinct_values, rows, arena);
  }
  return gathered;
}

}  // namespace hashagg
