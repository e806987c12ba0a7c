#pragma once

#include <utility>
#include <vector>

#include "core/expressions/program.h"
#include "core/parallel/pipeline.h"
#include "core/parallel/pipeline_executor.h"
#include "core/storage/tree_spec.h"

namespace hashagg {

// Reads b-trees in turn, each on several threads, and sends the output of a program on their rows
// to a sink. The specs and the programs must outlive it. Throws FallbackError if a page is corrupt,
// or if a row exceeds both a thread's fixed buffers and `budget`.
class TreeScan final : public RowSource {
 public:
  struct Input {
    const TreeSpec& tree;
    const Program& program;
  };

  // All programs have the same number of outputs.
  TreeScan(std::vector<Input> inputs, MemoryBudget* budget, ScannerWrapper wrap)
      : inputs_(std::move(inputs)), budget_(budget), wrap_(std::move(wrap)) {}
  TreeScan(const TreeSpec& tree, const Program& program, MemoryBudget* budget = nullptr)
      : TreeScan({{tree, program}}, budget, nullptr) {}

  ScanTotals ScanInto(Sink& sink, int thread_count, Host& host) override;

  // Gives every morsel `leaf_count` leaf pages and lifts the minimum scan size per thread, so that
  // small tables exercise the parallel scan. 0 restores the default. Affects the whole process, and
  // must not be called during a scan.
  static void SetMorselLeafCountForTesting(size_t leaf_count);

 private:
  const std::vector<Input> inputs_;
  MemoryBudget* const budget_;
  const ScannerWrapper wrap_;
};

}  // namespace hashagg
