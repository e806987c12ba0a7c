#include "core/operators/leaf_sampler.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cmath>

#include "core/common/compare.h"
#include "core/common/literal.h"
#include "core/storage/record_decoder.h"

namespace hashagg {
namespace {

constexpr int kFirstSampleLeafCount = 16;
// If some rows pass but fewer than this, the estimate is too uncertain, and more leaves are read.
constexpr size_t kMinPassedRowCount = 20;
constexpr int kSecondSampleLeafCount = 64;

// Reads into `bytes` the leaf at relative `position`, from 0 to 1, in key order. Returns the page
// and its page number.
std::pair<Page, uint32_t> ReadLeafAt(const TreeSpec& tree, double position, uint8_t* bytes) {
  uint32_t number = tree.root_page;
  for (size_t depth = 0; depth <= kMaxTreeDepth; ++depth) {
    ReadPages(*tree.reader, number, 1, bytes);
    const Page page(bytes, tree.reader->page_size(), number, tree.kind);
    if (page.is_leaf()) return {page, number};
    double child = 0;
    position = std::modf(position * (page.cell_count() + 1), &child);
    number = page.Child(static_cast<size_t>(child));
  }
  ThrowDamagedPage();
}

// Passes `consume` the output of `program` on up to `leaf_count` leaves. Returns the number of rows
// in those leaves.
size_t SampleLeaves(const TreeSpec& tree, const Program& program, int leaf_count, Host& host,
                    absl::FunctionRef<void(const Batch&)> consume) {
  std::vector<uint8_t> bytes(tree.reader->page_size() + kPagePadding);
  RecordDecoder decoder(tree, host);
  Evaluator evaluator(program, host);
  size_t row_count = 0;
  uint32_t previous = 0;
  for (int i = 0; i < leaf_count && previous != tree.root_page; ++i) {
    const auto [leaf, number] = ReadLeafAt(tree, (i + 0.5) / leaf_count, bytes.data());
    if (std::exchange(previous, number) == number) continue;
    decoder.Start(leaf.cell_count());
    row_count += decoder.AddCells(leaf, 0);
    consume(evaluator.Run(decoder.Finish()));
    while (evaluator.has_pending_rows()) consume(evaluator.RunNextSlice());
  }
  return row_count;
}

}  // namespace

double EstimateSelectivity(const TreeSpec& tree, const Program& program, Host& host) {
  size_t passed_count = 0;
  const auto count_passed = [&](const Batch& batch) { passed_count += batch.row_count; };
  size_t row_count = SampleLeaves(tree, program, kFirstSampleLeafCount, host, count_passed);
  if (passed_count > 0 && passed_count < kMinPassedRowCount)
    row_count += SampleLeaves(tree, program, kSecondSampleLeafCount, host, count_passed);
  return row_count == 0 ? 1 : static_cast<double>(passed_count) / static_cast<double>(row_count);
}

double EstimateSelectivity(const RowStore& rows, const Program& program, Host& host) {
  constexpr size_t kSliceRowCount = 64;
  Evaluator evaluator(program, host);
  size_t row_count = 0;
  size_t passed_count = 0;
  for (size_t offset = 0; offset < rows.row_count();
       offset += std::max(rows.row_count() / kFirstSampleLeafCount, kSliceRowCount)) {
    const Batch slice = rows.GetSlice(static_cast<RowNumber>(offset + 1), kSliceRowCount);
    row_count += slice.row_count;
    passed_count += evaluator.Run(slice).row_count;
    while (evaluator.has_pending_rows()) passed_count += evaluator.RunNextSlice().row_count;
  }
  return row_count == 0 ? 1 : static_cast<double>(passed_count) / static_cast<double>(row_count);
}

double EstimateDistinctCount(const TreeSpec& tree, const Program& program, double row_count,
                             Host& host) {
  double change_count = 0;  // Within leaves.
  double seen_count = 0;
  bool spans_leaves = false;  // Some value is in two of the sampled leaves.
  Literal last_value(Value::Null());
  const size_t sampled_count =
      SampleLeaves(tree, program, kFirstSampleLeafCount, host, [&](const Batch& batch) {
        if (batch.row_count == 0) return;
        const Vector values = batch.columns[0];
        const bool continues = AreIdentical(last_value.value(), values[0]);
        spans_leaves |= continues && values[0].type != kNull;
        seen_count += continues ? 0 : 1;
        for (size_t row = 1; row < batch.row_count; ++row)
          change_count += AreIdentical(values[row - 1], values[row]) ? 0 : 1;
        last_value = Literal(values[batch.row_count - 1]);
      });
  return std::max(seen_count + change_count, row_count * (change_count + (spans_leaves ? 0 : 1)) /
                                                 static_cast<double>(sampled_count + 1));
}

bool HasClusteredValues(const TreeSpec& tree, const Program& program, uint64_t max_distance,
                        Host& host) {
  constexpr int kLeafCount = 2;

  size_t distant_count = 0;
  const size_t row_count = SampleLeaves(tree, program, kLeafCount, host, [&](const Batch& batch) {
    for (size_t row = 1; row < batch.row_count; ++row) {
      const uint64_t difference = batch.columns[0][row].bits - batch.columns[0][row - 1].bits;
      distant_count += static_cast<size_t>(std::min(difference, -difference) > max_distance);
    }
  });
  return 3 * distant_count < row_count;
}

}  // namespace hashagg
