#include "core/operators/spill/external_mark_distinct.h"

#include <algorithm>

namespace hashagg {
namespace {

bool IsDistinct(const AggregateSpec& aggregate) {
  return aggregate.rows == AggregateSpec::kDistinct;
}

// A cursor over a list of ascending row numbers.
class RowNumbers {
 public:
  explicit RowNumbers(const Groups& groups) : reader_(groups.Read()), batch_(&reader_->Next()) {}

  // Whether `row` is in the list. Must be called for every row, in ascending order.
  bool ConsumeIfEqual(int64_t row) {
    if (batch_->row_count == 0 || batch_->columns.back()[next_].integer() != row) return false;
    if (++next_ == batch_->row_count) {
      batch_ = &reader_->Next();
      next_ = 0;
    }
    return true;
  }

 private:
  std::unique_ptr<BatchReader> reader_;
  const Batch* batch_;
  size_t next_ = 0;
};

}  // namespace

// Appends the new columns to each batch and forwards it to another sink. Single-threaded.
class ExternalMarkDistinct::Marker final : public Sink {
 public:
  Marker(std::span<const Argument> arguments, Sink& next) : arguments_(arguments), next_(next) {}

  size_t Start(int thread_count) override { return next_.Start(thread_count); }
  std::unique_ptr<LocalSink> CreateLocalSink(Host& host) override {
    return std::make_unique<LocalMarker>(arguments_, next_.CreateLocalSink(host));
  }

 private:
  class LocalMarker final : public LocalSink {
   public:
    LocalMarker(std::span<const Argument> arguments, std::unique_ptr<LocalSink> next)
        : arguments_(arguments), next_(std::move(next)) {
      for (const Argument& argument : arguments) first_rows_.emplace_back(*argument.first_rows);
    }

    void Consume(const Batch& input, StageSequencer& sequencer) override {
      scratch_.Clear();
      Batch marked = input;
      for (size_t i = 0; input.row_count > 0 && i < arguments_.size(); ++i) {
        marked.columns.push_back(Mark(input.columns[arguments_[i].column], input.row_count, i));
      }
      rows_seen_ += static_cast<int64_t>(input.row_count);
      next_->Consume(marked, sequencer);
    }

   private:
    Vector Mark(const Vector& column, size_t row_count, size_t argument) {
      auto* values = scratch_.AllocateArray<Value>(row_count);
      for (size_t row = 0; row < row_count; ++row) {
        const bool is_first =
            first_rows_[argument].ConsumeIfEqual(rows_seen_ + static_cast<int64_t>(row));
        values[row] = is_first ? column[row] : Value::Null();
      }
      return {values, column.types | kNull};
    }

    const std::span<const Argument> arguments_;
    const std::unique_ptr<LocalSink> next_;
    std::vector<RowNumbers> first_rows_;
    int64_t rows_seen_ = 0;
    Arena scratch_;
  };

  const std::span<const Argument> arguments_;
  Sink& next_;
};

bool ExternalMarkDistinct::CanRewrite(const GroupingSpec& spec) {
  const auto can_be_marked = [](const AggregateSpec& aggregate) {
    return !IsDistinct(aggregate) || aggregate.function->filter_by_null;
  };
  return std::any_of(spec.aggregates.begin(), spec.aggregates.end(), IsDistinct) &&
         std::all_of(spec.aggregates.begin(), spec.aggregates.end(), can_be_marked);
}

GroupingSpec ExternalMarkDistinct::Rewrite(GroupingSpec spec, size_t column_count) {
  for (AggregateSpec& aggregate : spec.aggregates) {
    if (!IsDistinct(aggregate)) continue;
    aggregate.rows = AggregateSpec::kAll;
    aggregate.arguments[0] = static_cast<int>(column_count++);
  }
  return spec;
}

ExternalMarkDistinct::ExternalMarkDistinct(const GroupingSpec& spec, RowSource& source,
                                           size_t column_count, TempFile& file,
                                           SpillOptions options, Host& host)
    : source_(source) {
  // All the lists are open at the same time, so they share the memory.
  options.memory /= std::count_if(spec.aggregates.begin(), spec.aggregates.end(), IsDistinct);
  for (const AggregateSpec& aggregate : spec.aggregates) {
    if (!IsDistinct(aggregate)) continue;
    GroupingSpec by_value{.keys = spec.keys,
                          .aggregates = {SpilledGroups::MakeFirstRowNumberSpec(column_count)},
                          .preserves_insertion_order = true,
                          .host = spec.host};
    by_value.keys.push_back({aggregate.arguments[0], aggregate.collation});
    auto first_rows = std::make_unique<SpilledGroups>(by_value, SortOrder(), file, options);
    first_rows->Build(source, column_count, host);
    arguments_.push_back({aggregate.arguments[0], std::move(first_rows)});
  }
}

ScanTotals ExternalMarkDistinct::ScanInto(Sink& sink, int /*thread_count*/, Host& host) {
  Marker marker(arguments_, sink);
  return source_.ScanInto(marker, 1, host);
}

}  // namespace hashagg
