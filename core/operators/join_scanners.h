// The steps of a join that change the number of rows in a batch. Each wraps one thread's scanner.
// Column 0 of the batches that a join reads and writes is a match in its JoinHashTable.
#pragma once

#include <atomic>
#include <memory>

#include "core/expressions/program.h"
#include "core/operators/join_hash_table.h"
#include "core/parallel/pipeline_executor.h"

namespace hashagg {

// Returns the output of `program` on the rows of `input`.
std::unique_ptr<Scanner> MakeProgramScanner(std::unique_ptr<Scanner> input, const Program& program,
                                            MemoryBudget* budget, Host& host);

// Repeats each row of `input` for each row in its chain of matches. A row with no match stays.
std::unique_ptr<Scanner> MakeExpansionScanner(std::unique_ptr<Scanner> input,
                                              const JoinHashTable& table);

// Makes a join a right outer join, for one scan. After all rows of the input, it adds each row of
// the table that none matched, with NULL in the input's other columns. It must outlive its
// scanners.
class UnmatchedRows {
 public:
  // `column_count` is that of the input. Throws MemoryLimitExceeded.
  UnmatchedRows(const JoinHashTable& table, size_t column_count, MemoryBudget* budget);

  // Thread-safe.
  std::unique_ptr<Scanner> MakeScanner(std::unique_ptr<Scanner> input);

 private:
  class MarkingScanner;

  const size_t column_count_;
  const Buffer<uint8_t> is_matched_;  // By RowNumber.
  std::atomic<size_t> morsel_count_ = 0;
  std::atomic<int> active_scanner_count_ = 0;
  std::atomic<bool> is_claimed_ = false;  // Whether a scanner has taken the unmatched rows.
};

}  // namespace hashagg
