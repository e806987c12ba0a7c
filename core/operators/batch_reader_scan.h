#pragma once

#include <memory>
#include <optional>

#include "core/operators/groups.h"
#include "core/parallel/pipeline_executor.h"

namespace hashagg {

// Sends the batches of a reader to a sink, once, on the calling thread.
class BatchReaderScan final : public RowSource {
 public:
  explicit BatchReaderScan(BatchReader& reader) : reader_(reader) {}

  ScanTotals ScanInto(Sink& sink, int /*thread_count*/, Host& host) override {
    return ExecutePipeline(
        [&](Host& /*worker*/) { return std::make_unique<ReaderScanner>(reader_); }, sink, 1, host);
  }

 private:
  class ReaderScanner final : public Scanner {
   public:
    explicit ReaderScanner(BatchReader& reader) : reader_(reader) {}

    std::optional<size_t> ClaimMorsel() override {
      batch_ = &reader_.Next();
      return batch_->row_count > 0 ? std::optional(morsel_count_++) : std::nullopt;
    }
    const Batch& NextBatch() override { return *batch_; }
    bool morsel_done() const override { return true; }

   private:
    BatchReader& reader_;
    const Batch* batch_ = nullptr;
    size_t morsel_count_ = 0;
  };

  BatchReader& reader_;
};

}  // namespace hashagg
