#include "core/operators/spill/spilled_groups.h"

#include <algorithm>

#include "core/common/row_codec.h"
#include "core/operators/aggregator.h"
#include "core/operators/memory_groups.h"
#include "core/operators/spill/sorted_run_merger.h"
#include "core/operators/spill/spill_partitioner.h"
#include "core/parallel/task_group.h"

namespace hashagg {
namespace {

constexpr size_t kMinSpillBlockBytes = size_t{2} << 10;
constexpr size_t kMaxSpillBlockBytes = size_t{64} << 10;
// 64 files to the power of this is more than any disk holds.
constexpr int kMaxSplitDepth = 5;

// Reduces options.thread_count, to at least 1, until each thread has 16 * kMinSpillMemory bytes.
SpillOptions LimitThreadCount(SpillOptions options) {
  options.thread_count = static_cast<int>(
      std::clamp<size_t>(options.memory / (16 * kMinSpillMemory), 1, options.thread_count));
  return options;
}

}  // namespace

SpilledGroups::SpilledGroups(GroupingSpec spec, SortOrder order, TempFile& file,
                             const SpillOptions& options)
    : spec_(std::move(spec)),
      order_(std::move(order)),
      file_(file),
      options_(LimitThreadCount(options)),
      memory_per_thread_(std::max(options.memory / options_.thread_count, kMinSpillMemory)) {
  spec_.group_limit.reset();
}

RowFile SpilledGroups::CreateRowFile(size_t column_count) const {
  const size_t block = memory_per_thread_ / 8 / SpillPartitioner::kFiles;
  return {file_, column_count, std::clamp(block, kMinSpillBlockBytes, kMaxSpillBlockBytes),
          options_.usage};
}

ScanTotals SpilledGroups::Build(RowSource& source, size_t column_count, Host& host) {
  host_ = &host;
  if (spec_.preserves_insertion_order) {
    // Each group stores the number of its first row, and the runs are merged by that.
    order_ = {{spec_.result_width()}};
    spec_.aggregates.push_back(MakeFirstRowNumberSpec(column_count++));
  }
  ScanTotals totals;
  runs_ = Split(source, column_count, spec_.preserves_insertion_order, options_.thread_count, host,
                totals);
  ParallelFor(runs_.size(), options_.thread_count, host,
              [&](size_t i, Host& worker) { runs_[i] = Aggregate(runs_[i], 1, worker); });
  ReduceRuns(runs_, host);
  return totals;
}

std::vector<RowFile> SpilledGroups::Split(RowSource& source, size_t column_count, bool numbers_rows,
                                          int thread_count, Host& host, ScanTotals& totals) const {
  std::vector<RowFile> files;
  while (files.size() < SpillPartitioner::kFiles) files.push_back(CreateRowFile(column_count));
  SpillPartitioner partitioner(spec_.keys, numbers_rows, files);
  totals = source.ScanInto(partitioner, thread_count, host);
  for (RowFile& file : files) file.Flush(host);
  std::erase_if(files, [](const RowFile& file) { return file.empty(); });
  return files;
}

RowFile SpilledGroups::Aggregate(const RowFile& rows, int depth, Host& host) {
  RowFileSource source(rows);
  {
    // The rest of this thread's share is for the blocks that it reads and writes.
    MemoryBudget budget(memory_per_thread_ / 8 * 7, options_.usage);
    Aggregator aggregator(spec_, &budget);
    try {
      AggregatorSink sink({&aggregator});
      source.ScanInto(sink, 1, host);
      const MemoryGroups groups(aggregator, order_, 1, &budget, host);
      count_ += groups.count();
      return WriteRun(*groups.Read(), host);
    } catch (const MemoryLimitExceeded&) {
      if (depth == kMaxSplitDepth) throw;
    }
  }
  ScanTotals totals;
  std::vector<RowFile> runs = Split(source, rows.columns(), false, 1, host, totals);
  // Rows that all hash to one file are probably one group. One more split rules out a collision.
  const int next_depth = runs.size() == 1 ? std::max(depth + 1, kMaxSplitDepth - 1) : depth + 1;
  for (RowFile& run : runs) run = Aggregate(run, next_depth, host);
  ReduceRuns(runs, host);
  SortedRunMerger merger(runs, spec_.result_width(), order_, host);
  return WriteRun(merger, host);
}

// A merge holds a block of each run, and a block holds at least one group. Where groups are so
// large that those blocks do not fit, this merges the runs a few at a time.
void SpilledGroups::ReduceRuns(std::vector<RowFile>& runs, Host& host) const {
  while (true) {
    size_t count = 0;
    for (size_t bytes = 0; count < runs.size(); ++count) {
      bytes += runs[count].largest_block();
      if (count >= 2 && bytes > memory_per_thread_ / 2) break;
    }
    if (count == runs.size()) return;
    SortedRunMerger merger({runs.data(), count}, spec_.result_width(), order_, host);
    RowFile merged = WriteRun(merger, host);
    runs.erase(runs.begin(), runs.begin() + static_cast<ptrdiff_t>(count));
    runs.push_back(std::move(merged));
  }
}

RowFile SpilledGroups::WriteRun(BatchReader& groups, Host& host) const {
  RowFile run = CreateRowFile(spec_.result_width());
  Buffer<char> encoded;
  for (const Batch* batch = &groups.Next(); batch->row_count > 0; batch = &groups.Next()) {
    host.CheckInterrupt();
    for (size_t row = 0; row < batch->row_count; ++row) {
      size_t bound = 0;
      for (const Vector& column : batch->columns) bound += kEncodingOverhead + column[row].size;
      char* out = encoded.Reserve(bound);
      run.Append({out, EncodeRow(*batch, row, out)}, host);
    }
  }
  run.Flush(host);
  return run;
}

std::unique_ptr<BatchReader> SpilledGroups::Read() const {
  const size_t row_numbers = spec_.preserves_insertion_order ? 1 : 0;
  return std::make_unique<SortedRunMerger>(runs_, spec_.result_width() - row_numbers, order_,
                                           *host_);
}

}  // namespace hashagg
