#include "core/operators/row_store.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>

#include "core/common/gather.h"
#include "core/parallel/task_group.h"

namespace hashagg {
namespace {

constexpr size_t kMorselRowCount = 2048;
// With fewer rows to process, a thread costs more to start than it saves.
constexpr size_t kRowsPerThread = 16 * kMorselRowCount;

int LimitThreadCount(int thread_count, size_t row_count) {
  return static_cast<int>(std::min<size_t>(thread_count, 1 + row_count / kRowsPerThread));
}

class StoreScanner final : public Scanner {
 public:
  StoreScanner(const RowStore& store, std::span<const RowNumber> order,
               std::atomic<size_t>& next_morsel)
      : store_(store), order_(order), next_morsel_(next_morsel) {}

  std::optional<size_t> ClaimMorsel() override {
    morsel_ = next_morsel_++;
    return morsel_ * kMorselRowCount < store_.row_count() ? std::optional(morsel_) : std::nullopt;
  }

  const Batch& NextBatch() override {
    const size_t offset = morsel_ * kMorselRowCount;
    batch_ = store_.GetSlice(static_cast<RowNumber>(offset + 1), kMorselRowCount);
    gathered_.Clear();
    for (size_t column = 0; !order_.empty() && column < store_.column_count(); ++column)
      batch_.columns[column] =
          Gather(store_.GetColumn(column), order_.subspan(offset, batch_.row_count), gathered_);
    return batch_;
  }

  bool morsel_done() const override { return true; }

 private:
  const RowStore& store_;
  const std::span<const RowNumber> order_;
  std::atomic<size_t>& next_morsel_;
  size_t morsel_ = 0;
  Batch batch_;
  Arena gathered_;
};

}  // namespace

// Each thread copies its batches, and only lists them inside the ordered stage.
class RowStore::ChunkSink final : public Sink {
 public:
  struct Chunk {
    const Value* values;  // Column after column.
    size_t row_count;
    size_t first_row;
  };

  ChunkSink(RowStore& store, MemoryBudget* budget) : store_(store), budget_(budget) {}

  size_t Start(int /*thread_count*/) override { return 1; }

  std::unique_ptr<LocalSink> CreateLocalSink(Host& /*host*/) override {
    const std::lock_guard lock(mutex_);
    return std::make_unique<LocalChunkSink>(*this, arenas_.emplace_back(budget_),
                                            store_.strings_.emplace_back(budget_));
  }

  const std::vector<Chunk>& chunks() const { return chunks_; }

 private:
  class LocalChunkSink final : public LocalSink {
   public:
    LocalChunkSink(ChunkSink& sink, Arena& values, Arena& strings)
        : sink_(sink), values_(values), strings_(strings) {}

    void Consume(const Batch& batch, StageSequencer& sequencer) override {
      RowStore& store = sink_.store_;
      const size_t row_count = batch.row_count;
      const size_t column_count = row_count > 0 ? store.types_.size() : 0;
      auto* const copy = values_.AllocateArray<Value>(row_count * column_count);
      for (size_t column = 0; column < column_count; ++column) {
        const std::span values(batch.columns[column].values, row_count);
        if ((batch.columns[column].types & kStrings) == 0) {
          std::ranges::copy(values, copy + column * row_count);
        } else {
          std::ranges::transform(values, copy + column * row_count, [&](const Value& value) {
            return strings_.CopyPaddedValue(value);
          });
        }
      }
      sequencer.Enter(0);
      if (row_count > 0) sink_.chunks_.push_back({copy, row_count, store.row_count_ + 1});
      store.row_count_ += row_count;
      for (size_t column = 0; column < column_count; ++column)
        store.types_[column] |= batch.columns[column].types;
      if (store.row_count_ >= std::numeric_limits<RowNumber>::max()) throw MemoryLimitExceeded();
      sequencer.Leave(0);
    }

   private:
    ChunkSink& sink_;
    Arena& values_;
    Arena& strings_;
  };

  RowStore& store_;
  MemoryBudget* const budget_;
  std::mutex mutex_;  // Guards the lists of arenas.
  std::deque<Arena> arenas_;
  std::vector<Chunk> chunks_;
};

RowStore::RowStore(RowSource& source, size_t column_count, int thread_count, MemoryBudget* budget,
                   Host& host)
    : types_(column_count) {
  ChunkSink sink(*this, budget);
  thread_count_ = source.ScanInto(sink, thread_count, host).thread_count;
  for (size_t column = 0; column < column_count; ++column)
    columns_.emplace_back(row_count_ + 1, budget)[kNoRow] = Value::Null();
  ParallelFor(sink.chunks().size(), LimitThreadCount(thread_count, row_count_), host,
              [&](size_t index, Host& worker) {
                worker.CheckInterrupt();
                const ChunkSink::Chunk& chunk = sink.chunks()[index];
                for (size_t column = 0; column < column_count; ++column)
                  std::copy_n(chunk.values + column * chunk.row_count, chunk.row_count,
                              &columns_[column][chunk.first_row]);
              });
}

Batch RowStore::GetSlice(RowNumber first, size_t max_row_count) const {
  Batch slice{std::min(max_row_count, row_count_ + 1 - first)};
  for (size_t column = 0; column < columns_.size(); ++column)
    slice.columns.push_back({columns_[column].data() + first, types_[column]});
  return slice;
}

ScanTotals RowStoreScan::ScanInto(Sink& sink, int thread_count, Host& host) {
  std::atomic<size_t> next_morsel = 0;
  const auto create_scanner = [&](Host& worker) {
    std::unique_ptr<Scanner> scanner = std::make_unique<StoreScanner>(store_, order_, next_morsel);
    return wrap_ != nullptr ? wrap_(std::move(scanner), worker) : std::move(scanner);
  };
  return ExecutePipeline(create_scanner, sink, LimitThreadCount(thread_count, store_.row_count()),
                         host);
}

}  // namespace hashagg
