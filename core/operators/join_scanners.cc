#include "core/operators/join_scanners.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/common/gather.h"

namespace hashagg {
namespace {

constexpr size_t kBatchRowCount = 2048;

class ProgramScanner final : public Scanner {
 public:
  ProgramScanner(std::unique_ptr<Scanner> input, const Program& program, MemoryBudget* budget,
                 Host& host)
      : input_(std::move(input)), evaluator_(program, host, budget) {
    // Repeated rows share their strings.
    evaluator_.EnableInputMeasurement();
  }

  std::optional<size_t> ClaimMorsel() override { return input_->ClaimMorsel(); }

  const Batch& NextBatch() override {
    const Batch* rows = evaluator_.has_pending_rows() ? nullptr : &input_->NextBatch();
    try {
      return rows != nullptr ? evaluator_.Run(*rows) : evaluator_.RunNextSlice();
    } catch (const MemoryLimitExceeded&) {
      ThrowFallback(FallbackCode::kScanMemoryLimit,
                    "A single joined row needs more memory than memory_limit allows.");
    }
  }

  bool morsel_done() const override {
    return !evaluator_.has_pending_rows() && input_->morsel_done();
  }

 private:
  const std::unique_ptr<Scanner> input_;
  Evaluator evaluator_;
};

class ExpansionScanner final : public Scanner {
 public:
  ExpansionScanner(std::unique_ptr<Scanner> input, const JoinHashTable& table)
      : input_(std::move(input)), table_(table) {}

  std::optional<size_t> ClaimMorsel() override { return input_->ClaimMorsel(); }

  const Batch& NextBatch() override {
    if (rows_ == nullptr) {
      const Batch& rows = input_->NextBatch();
      if (rows.row_count == 0) return rows;
      rows_ = &rows;
      row_ = 0;
      match_ = GetFirstMatch();
    }
    arena_.Clear();
    auto* const input_rows = arena_.AllocateArray<uint32_t>(kBatchRowCount);
    auto* const matches = arena_.AllocateArray<Value>(kBatchRowCount);
    size_t count = 0;
    for (; count < kBatchRowCount && row_ < rows_->row_count; ++count) {
      input_rows[count] = row_;
      matches[count] = {match_, 0, match_ != kNoRow ? kInteger : kNull};
      match_ = table_.GetNextMatch(match_);
      if (match_ == kNoRow && ++row_ < rows_->row_count) match_ = GetFirstMatch();
    }
    batch_.row_count = count;
    batch_.columns.assign(1, {matches, kInteger | kNull});
    for (const Vector& column : std::span(rows_->columns).subspan(1))
      batch_.columns.push_back(Gather(column, {input_rows, count}, arena_));
    if (row_ == rows_->row_count) rows_ = nullptr;
    return batch_;
  }

  bool morsel_done() const override { return rows_ == nullptr && input_->morsel_done(); }

 private:
  RowNumber GetFirstMatch() const { return static_cast<RowNumber>(rows_->columns[0][row_].bits); }

  const std::unique_ptr<Scanner> input_;
  const JoinHashTable& table_;
  const Batch* rows_ = nullptr;  // The input batch, until all of its rows are expanded.
  uint32_t row_ = 0;
  RowNumber match_ = kNoRow;
  Arena arena_;
  Batch batch_;
};

}  // namespace

std::unique_ptr<Scanner> MakeProgramScanner(std::unique_ptr<Scanner> input, const Program& program,
                                            MemoryBudget* budget, Host& host) {
  return std::make_unique<ProgramScanner>(std::move(input), program, budget, host);
}

std::unique_ptr<Scanner> MakeExpansionScanner(std::unique_ptr<Scanner> input,
                                              const JoinHashTable& table) {
  return std::make_unique<ExpansionScanner>(std::move(input), table);
}

// The last scanner to exhaust the input has seen every mark, and takes one more morsel.
class UnmatchedRows::MarkingScanner final : public Scanner {
 public:
  MarkingScanner(std::unique_ptr<Scanner> input, UnmatchedRows& shared)
      : input_(std::move(input)), shared_(shared) {
    ++shared_.active_scanner_count_;
  }

  std::optional<size_t> ClaimMorsel() override {
    if (next_row_ != kNoRow) return std::nullopt;
    if (const std::optional<size_t> morsel = input_->ClaimMorsel()) {
      ++shared_.morsel_count_;
      return morsel;
    }
    if (--shared_.active_scanner_count_ > 0 || shared_.is_claimed_.exchange(true))
      return std::nullopt;
    next_row_ = 1;
    nulls_.assign(kBatchRowCount, Value::Null());
    return shared_.morsel_count_.load();
  }

  const Batch& NextBatch() override {
    return next_row_ == kNoRow ? MarkNextMatches() : ListUnmatchedRows();
  }

  bool morsel_done() const override {
    return next_row_ == kNoRow ? input_->morsel_done() : next_row_ == shared_.is_matched_.size();
  }

 private:
  const Batch& MarkNextMatches() {
    const Batch& batch = input_->NextBatch();
    for (size_t row = 0; row < batch.row_count; ++row) {
      // Testing first keeps the cache line shared between cores.
      const std::atomic_ref is_matched(shared_.is_matched_[batch.columns[0][row].bits]);
      if (is_matched.load(std::memory_order_relaxed) == 0)
        is_matched.store(1, std::memory_order_relaxed);
    }
    return batch;
  }

  const Batch& ListUnmatchedRows() {
    matches_.clear();
    for (; next_row_ < shared_.is_matched_.size() && matches_.size() < kBatchRowCount;
         ++next_row_) {
      if (shared_.is_matched_[next_row_] == 0) matches_.push_back(Value::Integer(next_row_));
    }
    batch_.row_count = matches_.size();
    batch_.columns.assign(shared_.column_count_, {nulls_.data(), kNull});
    batch_.columns[0] = {matches_.data(), kInteger};
    return batch_;
  }

  const std::unique_ptr<Scanner> input_;
  UnmatchedRows& shared_;
  RowNumber next_row_ = kNoRow;  // kNoRow until this scanner has taken the unmatched rows.
  std::vector<Value> matches_;
  std::vector<Value> nulls_;
  Batch batch_;
};

UnmatchedRows::UnmatchedRows(const JoinHashTable& table, size_t column_count, MemoryBudget* budget)
    : column_count_(column_count), is_matched_(table.rows().row_count() + 1, budget) {
  std::ranges::fill(is_matched_, 0);
}

std::unique_ptr<Scanner> UnmatchedRows::MakeScanner(std::unique_ptr<Scanner> input) {
  return std::make_unique<MarkingScanner>(std::move(input), *this);
}

}  // namespace hashagg
