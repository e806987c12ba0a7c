// Runs a source on several threads and keeps its rows in order, as pipeline.h describes.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>

#include "core/parallel/pipeline.h"

namespace hashagg {

// One thread's view of a source.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // Takes the source's next morsel. They are numbered from 0, across all scanners.
  virtual std::optional<size_t> ClaimMorsel() = 0;
  // A morsel is one batch, unless its rows are huge.
  virtual const Batch& NextBatch() = 0;
  virtual bool morsel_done() const = 0;
};

using ScannerFactory = absl::FunctionRef<std::unique_ptr<Scanner>(Host&)>;

// Returns a scanner that reads the given one, and uses the same thread's host.
using ScannerWrapper = std::function<std::unique_ptr<Scanner>(std::unique_ptr<Scanner>, Host&)>;

ScanTotals ExecutePipeline(ScannerFactory create_scanner, Sink& sink, int thread_count, Host& host);

}  // namespace hashagg
