#include "tests/support/engine.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>

#include "core/common/no_op_host.h"
#include "core/operators/aggregator.h"
#include "core/operators/memory_groups.h"
#include "core/parallel/pipeline_executor.h"

namespace hashagg::test {
namespace {

class TableScanner final : public Scanner {
 public:
  TableScanner(const MemoryTable& table, std::atomic<size_t>& morsels)
      : table_(table), morsels_(morsels) {}

  std::optional<size_t> ClaimMorsel() override {
    const size_t morsel = morsels_++;
    next_ = morsel * kMorselRows;
    return next_ < table_.row_count() ? std::optional(morsel) : std::nullopt;
  }

  const Batch& NextBatch() override {
    batch_ = table_.Slice(next_, kBatchRows);
    next_ += kBatchRows;
    return batch_;
  }

  bool morsel_done() const override { return next_ % kMorselRows == 0; }

 private:
  static constexpr size_t kBatchRows = 300;
  static constexpr size_t kMorselRows = 2 * kBatchRows;

  const MemoryTable& table_;
  std::atomic<size_t>& morsels_;
  size_t next_ = 0;
  Batch batch_;
};

std::vector<Value> GetRow(const Batch& batch, size_t row) {
  std::vector<Value> values;
  values.reserve(batch.columns.size());
  for (const Vector& column : batch.columns) values.push_back(column[row]);
  return values;
}

}  // namespace

void MemoryTable::Add(const std::vector<Value>& row) {
  for (size_t i = 0; i < width(); ++i) columns_[i].push_back(strings_.CopyValue(row.at(i)));
}

std::vector<Value> MemoryTable::Row(size_t row) const { return GetRow(Slice(row, 1), 0); }

Batch MemoryTable::Slice(size_t first, size_t count) const {
  first = std::min(first, row_count());
  Batch batch{std::min(count, row_count() - first), {}};
  for (const std::vector<Value>& column : columns_) {
    Vector& slice = batch.columns.emplace_back(Vector{column.data() + first});
    for (size_t row = 0; row < batch.row_count; ++row) slice.types |= slice[row].type;
  }
  return batch;
}

ScanTotals MemoryTable::ScanInto(Sink& sink, int thread_count, Host& host) {
  std::atomic<size_t> morsels = 0;
  return ExecutePipeline([&](Host&) { return std::make_unique<TableScanner>(*this, morsels); },
                         sink, thread_count, host);
}

std::vector<Value> MakeEdgeCaseValues() {
  using namespace std::string_view_literals;
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  constexpr int64_t kInexact = (int64_t{1} << 53) + 1;
  std::vector<Value> values = {Value::Null(), Value::Integer(-kLargest - 1)};
  for (const int64_t integer : {int64_t{0}, int64_t{1}, int64_t{97}, int64_t{1} << 20, kInexact - 1,
                                kInexact, kInexact + 1, kLargest - 1, kLargest}) {
    values.insert(values.end(), {Value::Integer(integer), Value::Integer(-integer)});
  }
  for (const double real : {0.0, 5e-324, 1.0, std::nextafter(1.0, 2.0), 1.5, 0x1p53, 0x1p63, 1e300,
                            std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {Value::Real(real), Value::Real(-real)});
  }
  for (const std::string_view bytes : {""sv,
                                       " "sv,
                                       "\0"sv,
                                       "1"sv,
                                       "@"sv,
                                       "`"sv,
                                       "["sv,
                                       "{"sv,
                                       "\xc1"sv,
                                       "\xe1"sv,
                                       "a"sv,
                                       "A"sv,
                                       "a "sv,
                                       "a\0"sv,
                                       "a\0x"sv,
                                       "A\0y"sv,
                                       "ab"sv,
                                       "bc"sv,
                                       "c"sv,
                                       "abcdefg"sv,
                                       "abcdefg\0"sv,
                                       "abcdefgh"sv,
                                       "abcdefghijklmno"sv,
                                       "abcdefghijklmno "sv,
                                       "abcdefghijklmnop"sv,
                                       "ABCDEFGHIJKLMNOP"sv,
                                       "abcdefghijklmnopq"sv,
                                       "abcdefghijklmnopr"sv}) {
    values.insert(values.end(), {Value::Text(bytes), Value::Blob(bytes)});
  }
  return values;
}

std::string Describe(const std::vector<Value>& row) {
  std::string text;
  for (const Value& value : row) {
    absl::StrAppend(&text, uint32_t{value.type}, ":",
                    value.is(kStrings) ? absl::CHexEscape({value.data(), value.size})
                                       : absl::StrCat(value.integer()),
                    "|");
  }
  return text;
}

std::vector<std::string> Describe(const Groups& groups) {
  std::vector<std::string> rows;
  const std::unique_ptr<BatchReader> reader = groups.Read();
  for (const Batch* batch = &reader->Next(); batch->row_count > 0; batch = &reader->Next()) {
    for (size_t row = 0; row < batch->row_count; ++row)
      rows.push_back(Describe(GetRow(*batch, row)));
  }
  return rows;
}

std::vector<std::string> GroupInMemory(RowSource& source, const GroupingSpec& spec,
                                       const SortOrder& order, int thread_count) {
  NoOpHost host;
  const AggregationResult result =
      AggregateRows(source, std::array{&spec}, thread_count, nullptr, host);
  return Describe(MemoryGroups(*result.aggregators[0], order, thread_count, nullptr, host));
}

}  // namespace hashagg::test
