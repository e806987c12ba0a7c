#include "core/operators/tree_scan.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <span>

#include "core/operators/late_materializer.h"
#include "core/parallel/pipeline_executor.h"
#include "core/storage/leaf_cursor.h"
#include "core/storage/record_decoder.h"

namespace hashagg {
namespace {

// Large enough to amortize stage synchronization, and small enough to stay mostly in a core's own
// cache.
constexpr size_t kMorselBytes = size_t{320} << 10;
constexpr size_t kMorselRows = 6144;
constexpr size_t kFirstMorselBytes = size_t{16} << 10;
// With less than this to read, a thread costs more to start than it saves.
constexpr size_t kBytesPerThread = size_t{48} << 10;

size_t test_morsel_leaf_count = 0;

// Assigns the morsels of one scan, and numbers them across its inputs. Thread-safe.
class MorselDispatcher {
 public:
  explicit MorselDispatcher(std::span<const TreeScan::Input> inputs) {
    for (const TreeScan::Input& input : inputs) cursors_.emplace_back(input.tree);
  }

  size_t GetEstimatedLeafCount(size_t input) const { return cursors_[input].estimated_leaves(); }

  // Returns nothing once `input` has no more. A thread must exhaust each input before the next.
  std::optional<size_t> DispatchMorsel(size_t input, size_t leaf_count, Morsel& morsel) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(unusable_, true)) return std::nullopt;
    const bool has_morsel = cursors_[input].Next(leaf_count, morsel);
    unusable_ = false;
    return has_morsel ? std::optional(dispatched_count_++) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::deque<LeafCursor> cursors_;
  size_t dispatched_count_ = 0;
  bool unusable_ = false;  // A cursor threw, and the scan is being cancelled.
};

class TreeScanner final : public Scanner {
 public:
  TreeScanner(const TreeSpec& tree, const Program& program, size_t input,
              MorselDispatcher& dispatcher, MemoryBudget* budget, Host& host)
      : tree_(tree),
        page_size_(tree.reader->page_size()),
        input_(input),
        dispatcher_(dispatcher),
        decoder_(tree, host, budget),
        materializer_(decoder_, tree.fields.size()),
        evaluator_(program, host, budget),
        target_leaf_count_(std::max<size_t>(kFirstMorselBytes / page_size_, 1)) {
    const std::vector<ColumnAccess> access = program.GetInputAccess(tree.fields.size());
    for (size_t column = 0; column < access.size(); ++column)
      decoder_.SetColumnAccess(column, access[column]);
  }

  std::optional<size_t> ClaimMorsel() override {
    const std::optional<size_t> number = dispatcher_.DispatchMorsel(
        input_, test_morsel_leaf_count > 0 ? test_morsel_leaf_count : target_leaf_count_, morsel_);
    if (number) ReadLeaves();
    return number;
  }

  const Batch& NextBatch() override {
    try {
      const Batch& batch = evaluator_.has_pending_rows()
                               ? evaluator_.RunNextSlice()
                               : evaluator_.Run(DecodeBatch(), &materializer_);
      SizeNextMorsel();
      return batch;
    } catch (const MemoryLimitExceeded&) {
      ThrowFallback(FallbackCode::kScanMemoryLimit,
                    "A single row needs more memory than memory_limit allows.");
    }
  }

  bool morsel_done() const override {
    return next_leaf_ == leaves_.size() && !evaluator_.has_pending_rows();
  }

 private:
  const Batch& DecodeBatch() {
    materializer_.Start(rows_in_morsel_);
    while (next_leaf_ < leaves_.size() && !decoder_.full()) {
      const Page& leaf = leaves_[next_leaf_];
      next_cell_ = decoder_.AddCells(leaf, next_cell_);
      if (next_cell_ < leaf.cell_count()) break;
      const uint8_t* separators = morsel_.separators.data();
      const size_t begin = next_leaf_ == 0 ? 0 : morsel_.separator_ends[next_leaf_ - 1];
      const size_t end = morsel_.separator_ends[next_leaf_];
      if (begin < end) decoder_.AddCell(separators + begin, separators + end);
      ++next_leaf_;
      next_cell_ = 0;
    }
    return materializer_.Finish();
  }

  // Sets page_data_ to the address of each leaf, in the host's memory map or else in a copy.
  void LoadPages() {
    const std::vector<uint32_t>& numbers = morsel_.leaves;
    page_data_.clear();
    for (const uint32_t number : numbers)
      page_data_.push_back(tree_.reader->FindMappedPage(number));
    uint8_t* bytes = pages_.Reserve(numbers.size() * page_size_ + kPagePadding);
    for (size_t begin = 0, end = 1; begin < numbers.size(); begin = end++) {
      if (page_data_[begin] != nullptr) continue;
      while (end < numbers.size() && numbers[end] == numbers[end - 1] + 1 &&
             page_data_[end] == nullptr)
        ++end;
      ReadPages(*tree_.reader, numbers[begin], static_cast<uint32_t>(end - begin), bytes);
      for (size_t i = begin; i < end; ++i, bytes += page_size_) page_data_[i] = bytes;
    }
    std::fill_n(bytes, kPagePadding, 0);
  }

  void ReadLeaves() {
    const std::vector<uint32_t>& numbers = morsel_.leaves;
    LoadPages();
    leaves_.clear();
    next_leaf_ = 0;
    rows_in_morsel_ = 0;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const Page& leaf = leaves_.emplace_back(page_data_[i], page_size_, numbers[i], tree_.kind);
      if (!leaf.is_leaf() || (leaf.cell_count() == 0 && numbers[i] != tree_.root_page))
        ThrowDamagedPage();
      rows_in_morsel_ += leaf.cell_count() + 1;
    }
  }

  void SizeNextMorsel() {
    const size_t leaf_count = leaves_.size();
    const size_t by_bytes =
        kMorselBytes * leaf_count / (leaf_count * page_size_ + decoder_.overflow_bytes());
    // A morsel of several batches holds each stage until its last one, which stalls other threads.
    const size_t row_limit = std::min(kMorselRows, evaluator_.slice_row_limit());
    target_leaf_count_ =
        std::max<size_t>(std::min(by_bytes, row_limit * leaf_count / rows_in_morsel_), 1);
  }

  const TreeSpec& tree_;
  const uint32_t page_size_;
  const size_t input_;
  MorselDispatcher& dispatcher_;
  RecordDecoder decoder_;
  LateMaterializer materializer_;
  Evaluator evaluator_;
  size_t target_leaf_count_;

  Morsel morsel_;
  Buffer<uint8_t> pages_;
  std::vector<const uint8_t*> page_data_;
  std::vector<Page> leaves_;
  size_t rows_in_morsel_ = 0;
  size_t next_leaf_ = 0;
  size_t next_cell_ = 0;
};

// Reads each input with a TreeScanner of its own, and keeps only the current one.
class ConcatenationScanner final : public Scanner {
 public:
  ConcatenationScanner(std::span<const TreeScan::Input> inputs, MorselDispatcher& dispatcher,
                       MemoryBudget* budget, Host& host)
      : inputs_(inputs), dispatcher_(dispatcher), budget_(budget), host_(host) {}

  std::optional<size_t> ClaimMorsel() override {
    for (; input_ < inputs_.size(); ++input_, scanner_.reset()) {
      if (!scanner_)
        scanner_.emplace(inputs_[input_].tree, inputs_[input_].program, input_, dispatcher_,
                         budget_, host_);
      if (const std::optional<size_t> number = scanner_->ClaimMorsel()) return number;
    }
    return std::nullopt;
  }

  const Batch& NextBatch() override { return scanner_->NextBatch(); }
  bool morsel_done() const override { return scanner_->morsel_done(); }

 private:
  const std::span<const TreeScan::Input> inputs_;
  MorselDispatcher& dispatcher_;
  MemoryBudget* const budget_;
  Host& host_;
  size_t input_ = 0;
  std::optional<TreeScanner> scanner_;
};

}  // namespace

ScanTotals TreeScan::ScanInto(Sink& sink, int thread_count, Host& host) {
  MorselDispatcher dispatcher(inputs_);
  size_t max_useful_threads = 1;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const size_t leaf_count = dispatcher.GetEstimatedLeafCount(input);
    max_useful_threads +=
        test_morsel_leaf_count > 0
            ? leaf_count / test_morsel_leaf_count
            : leaf_count * inputs_[input].tree.reader->page_size() / kBytesPerThread;
  }
  return ExecutePipeline(
      [&](Host& worker) {
        std::unique_ptr<Scanner> scanner =
            std::make_unique<ConcatenationScanner>(inputs_, dispatcher, budget_, worker);
        return wrap_ != nullptr ? wrap_(std::move(scanner), worker) : std::move(scanner);
      },
      sink, static_cast<int>(std::min<size_t>(thread_count, max_useful_threads)), host);
}

void TreeScan::SetMorselLeafCountForTesting(size_t leaf_count) {
  test_morsel_leaf_count = leaf_count;
}

}  // namespace hashagg
