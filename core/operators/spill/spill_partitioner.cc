#include "core/operators/spill/spill_partitioner.h"

#include <array>
#include <cassert>

#include "core/common/batch_builder.h"
#include "core/common/invariants.h"
#include "core/common/row_codec.h"
#include "core/operators/prepared_batch.h"

namespace hashagg {

class SpillPartitioner::LocalPartitioner final : public LocalSink {
 public:
  LocalPartitioner(SpillPartitioner& partitioner, Host& host)
      : partitioner_(partitioner), host_(host) {}

  void Consume(const Batch& input, StageSequencer& sequencer) override {
    assert(IsValidBatch(input));
    scratch_.Clear();
    sequencer.Enter(kNumbering);
    const int64_t first_row = partitioner_.rows_seen_;
    partitioner_.rows_seen_ += static_cast<int64_t>(input.row_count);
    sequencer.Leave(kNumbering);

    std::array<std::span<const char>, kFiles> encoded;
    if (input.row_count > 0)
      Encode(partitioner_.numbers_rows_ ? AppendRowNumbers(input, first_row) : input, encoded);

    sequencer.Enter(kWriting);
    for (size_t i = 0; i < kFiles; ++i) partitioner_.files_[i].Append(encoded[i], host_);
    sequencer.Leave(kWriting);
  }

 private:
  enum Stage { kNumbering, kWriting };

  Batch AppendRowNumbers(Batch batch, int64_t first_row) {
    auto* numbers = scratch_.AllocateArray<Value>(batch.row_count);
    for (size_t row = 0; row < batch.row_count; ++row) numbers[row] = Value::Integer(first_row++);
    batch.columns.push_back({numbers, kInteger});
    return batch;
  }

  void Encode(const Batch& batch, std::span<std::span<const char>> encoded) {
    const KeyBatch keys = HashKeys(batch, partitioner_.keys_, partitioner_.hasher_, scratch_);
    const auto lists = SplitRows(keys, kFiles, scratch_);
    char* out = scratch_.Allocate(GetMaxEncodedSize(batch));
    for (size_t i = 0; i < kFiles; ++i) {
      const char* begin = out;
      for (const uint32_t row : lists[i]) out = EncodeRow(batch, row, out);
      encoded[i] = {begin, out};
    }
  }

  SpillPartitioner& partitioner_;
  Host& host_;
  Arena scratch_;
};

std::unique_ptr<Sink::LocalSink> SpillPartitioner::CreateLocalSink(Host& host) {
  return std::make_unique<LocalPartitioner>(*this, host);
}

ScanTotals RowFileSource::ScanInto(Sink& sink, int /*thread_count*/, Host& host) {
  sink.Start(1);
  const std::unique_ptr<Sink::LocalSink> local_sink = sink.CreateLocalSink(host);
  RowFileCursor cursor(file_, host);
  BatchBuilder builder(file_.columns());
  std::vector<Value> row(file_.columns());
  StageSequencer sequencer;
  ScanTotals totals;
  while (cursor.ReadRow(row.data())) {
    for (size_t column = 0; column < row.size(); ++column) builder.Set(column, row[column]);
    builder.EndRow();
    if (!builder.full() && !cursor.at_end_of_block()) continue;
    host.CheckInterrupt();
    local_sink->Consume(builder.batch(), sequencer);
    totals.row_count += builder.batch().row_count;
    builder.Clear();
  }
  return totals;
}

}  // namespace hashagg
