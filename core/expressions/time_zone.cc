#include "core/expressions/time_zone.h"

#include <algorithm>

#include "core/common/memory/arena.h"
#include "core/expressions/conversions.h"

namespace hashagg {

void TimeZone::LearnOffsets(SampleIndexes missing_samples, size_t row_count, Host& host) {
  constexpr size_t kRowsPerSample = 4;
  constexpr size_t kRowsPerAdjacentSample = 32;
  // Rows often come in order of time, so the next batches will need the adjacent samples.
  const auto [first, last] = std::ranges::minmax(missing_samples);
  SampleIndexes indexes = std::move(missing_samples);
  indexes.resize(std::min(indexes.size(), row_count / kRowsPerSample));
  for (uint32_t distance = 1; distance <= row_count / kRowsPerAdjacentSample; ++distance)
    indexes.insert(indexes.end(), {first - distance, last + distance});
  std::erase_if(indexes, [&](uint32_t index) {
    return index >= samples_.size() || samples_[index].load(std::memory_order_relaxed) != kUnknown;
  });
  std::ranges::sort(indexes);
  indexes.erase(std::ranges::unique(indexes).begin(), indexes.end());
  if (indexes.empty()) return;

  std::vector<Value> times;
  times.reserve(indexes.size());
  for (const uint32_t index : indexes)
    times.push_back(Value::Integer(kFirstTime + index * kSampleSeconds));
  const std::vector format(times.size(), Value::Text("%s"));
  const std::vector unix_epoch(times.size(), Value::Text("unixepoch"));
  const std::vector local_time(times.size(), Value::Text("localtime"));
  const Vector arguments[] = {{format.data(), kText},
                              {times.data(), kInteger},
                              {unix_epoch.data(), kText},
                              {local_time.data(), kText}};
  std::vector results(times.size(), Value::Deferred());
  Arena arena;
  host.EvaluateDeferred("strftime", arguments, results, arena);
  for (size_t i = 0; i < indexes.size(); ++i) {
    // A host that is built without 'localtime' returns NULL.
    const Value local_seconds = ToInteger(results[i]);
    if (local_seconds.type != kInteger) continue;
    samples_[indexes[i]].store(
        static_cast<int32_t>(local_seconds.integer() - times[i].integer() + kBias),
        std::memory_order_relaxed);
  }
}

}  // namespace hashagg
