#pragma once

#include <memory>
#include <vector>

#include "core/hash/key_batch.h"
#include "core/operators/spill/row_file.h"
#include "core/parallel/pipeline.h"

namespace hashagg {

// Writes rows to several files by the hash of their key, so that all rows of a group are in one
// file, in scan order.
class SpillPartitioner final : public Sink {
 public:
  static constexpr size_t kFiles = 64;

  // With `numbers_rows`, each row gets a last column that ascends in scan order.
  SpillPartitioner(std::vector<KeyColumn> keys, bool numbers_rows, std::vector<RowFile>& files)
      : keys_(std::move(keys)), numbers_rows_(numbers_rows), files_(files) {}

  size_t Start(int /*thread_count*/) override { return 2; }
  std::unique_ptr<LocalSink> CreateLocalSink(Host& host) override;

 private:
  class LocalPartitioner;

  const std::vector<KeyColumn> keys_;
  const bool numbers_rows_;
  const Hasher hasher_;  // A new seed, so that repartitioning a file redistributes its keys.
  std::vector<RowFile>& files_;
  int64_t rows_seen_ = 0;
};

// Sends the rows of a file to a sink, on one thread.
class RowFileSource final : public RowSource {
 public:
  explicit RowFileSource(const RowFile& file) : file_(file) {}

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

 private:
  const RowFile& file_;
};

}  // namespace hashagg
