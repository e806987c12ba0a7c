#include "extension/runtime/verification.h"

#include <absl/strings/str_cat.h>

#include "core/common/compare.h"
#include "extension/runtime/json_text.h"
#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

// Takes one side's rows a chunk at a time, so that its clock is seldom read and memory stays small.
class Side {
 public:
  static constexpr size_t kChunkRows = 1024;

  Side(size_t width, std::function<bool()> next, std::function<Value(int)> column)
      : width_(width), next_(std::move(next)), column_(std::move(column)) {}

  void ReadChunk() {
    const Stopwatch stopwatch;
    values_.clear();
    strings_.Clear();
    try {
      while (!ended_ && row_count() < kChunkRows && !(ended_ = !next_())) {
        for (size_t i = 0; i < width_; ++i)
          values_.push_back(strings_.CopyValue(column_(static_cast<int>(i))));
      }
    } catch (const SqlError& error) {
      if (error.fatal()) throw;
      ending_ = absl::StrCat("the error \"", error.what(), "\"");
      ended_ = true;
    }
    ms_ += stopwatch.ms();
  }

  size_t row_count() const { return values_.size() / width_; }
  std::span<const Value> Row(size_t row) const {
    return std::span(values_).subspan(row * width_, width_);
  }
  bool ended() const { return ended_; }
  double ms() const { return ms_; }

  std::string Describe(size_t row) const {
    if (row >= row_count()) return ending_;
    std::string text;
    for (const Value& value : Row(row)) {
      text += text.empty() ? "(" : ", ";
      if (value.type == kBlob) text += 'x';
      AppendJson(value, text);
    }
    return text + ")";
  }

 private:
  const size_t width_;
  const std::function<bool()> next_;
  const std::function<Value(int)> column_;
  std::vector<Value> values_;
  Arena strings_;
  bool ended_ = false;
  std::string ending_ = "no row";
  double ms_ = 0;
};

std::optional<size_t> FindFirstDifference(const Side& a, const Side& b) {
  const size_t shared = std::min(a.row_count(), b.row_count());
  for (size_t row = 0; row < shared; ++row) {
    if (!std::equal(a.Row(row).begin(), a.Row(row).end(), b.Row(row).begin(), AreIdentical))
      return row;
  }
  return a.Describe(shared) != b.Describe(shared) ? std::optional(shared) : std::nullopt;
}

}  // namespace

Verification Verify(QueryRun& run) {
  Verification result{.hashagg_ms = run.elapsed_ms()};
  Statement statement(run.context().db(), run.native().sql);
  statement.Bind(run.context().arguments);
  const auto width = static_cast<size_t>(run.column_count());
  Side hashed(width, [&] { return run.Next(); }, [&](int column) { return run.Column(column); });
  Side native(
      width, [&] { return statement.Step(); },
      [&](int column) { return statement.Column(column); });
  while (!hashed.ended() || !native.ended()) {
    hashed.ReadChunk();
    native.ReadChunk();
    const std::optional<size_t> row =
        result.difference ? std::nullopt : FindFirstDifference(native, hashed);
    if (row) {
      result.difference =
          absl::StrCat("At row ", result.row_count + *row + 1, ", SQLite gives ",
                       native.Describe(*row), " and hashagg gives ", hashed.Describe(*row), ".");
    }
    result.row_count += native.row_count();
  }
  result.native_ms = native.ms();
  result.hashagg_ms += hashed.ms();
  return result;
}

}  // namespace hashagg
