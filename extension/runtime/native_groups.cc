#include "extension/runtime/native_groups.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <vector>

#include "core/common/row_codec.h"
#include "extension/sqlite/encoding.h"

namespace hashagg {
namespace {

using PrintInput = absl::FunctionRef<std::string(int)>;

std::string PrintAggregate(const AggregateSpec& aggregate, PrintInput print_input) {
  std::vector<std::string> arguments;
  std::ranges::transform(aggregate.arguments, std::back_inserter(arguments), print_input);
  std::string list = absl::StrJoin(arguments, ", ");
  if (aggregate.function == &GetLatestValueAggregate() ||
      aggregate.function == &GetBufferedRowsAggregate())
    return list;
  // A FILTER has become a CASE, which hides the argument's collation.
  return std::format("{}({}{}{})", aggregate.function->name,
                     aggregate.rows == AggregateSpec::kDistinct ? "DISTINCT " : "", list,
                     arguments.size() == 1
                         ? std::format(" COLLATE {}", GetCollationName(aggregate.collation))
                         : "");
}

// The keys and then the aggregates. In a replay, the buffered values take the aggregate's position.
std::string PrintColumns(const GroupingSpec& spec, PrintInput print_input) {
  std::vector<std::string> columns;
  columns.reserve(spec.result_width());
  for (const KeyColumn& key : spec.keys) columns.push_back(print_input(key.column));
  for (const AggregateSpec& aggregate : spec.aggregates)
    columns.push_back(PrintAggregate(aggregate, print_input));
  return absl::StrJoin(columns, ", ");
}

std::string PrintQuery(const GroupingPlan& plan, const ScanPlan& scan, const SortOrder& order) {
  const auto print_input = [&](int input) { return std::format("({})", scan.inputs[input].sql); };
  const std::string select =
      std::format("{}SELECT {}", scan.with, PrintColumns(plan.spec, print_input));

  std::string order_by;
  for (const SortKey& term : order) {
    const KeyColumn& key = plan.spec.keys[term.key];
    // In a replay, coalesce() keeps SQLite from changing the order of rows to suit the ORDER BY.
    order_by += std::format(
        "{} {} {}", order_by.empty() ? " ORDER BY" : ",",
        plan.buffered_rows ? std::format("coalesce({}, NULL) COLLATE {}", print_input(key.column),
                                         GetCollationName(key.collation))
                           : std::to_string(term.key + 1),
        term.descending ? "DESC" : "ASC");
  }
  if (plan.buffered_rows) return select + scan.clauses + order_by;

  std::string group_by;
  for (size_t key = 1; key <= plan.spec.keys.size(); ++key)
    group_by += std::format("{} {}", key == 1 ? " GROUP BY" : ",", key);
  if (!plan.is_distinct || !order.empty()) return select + scan.clauses + group_by + order_by;

  std::string inputs;
  for (const auto& [index, input] : std::views::enumerate(scan.inputs))
    inputs += std::format(", {} AS c{}", input.sql, index);
  return std::format("{}SELECT {} FROM (SELECT row_number() OVER () AS n{}{}){} ORDER BY min(n)",
                     scan.with,
                     PrintColumns(plan.spec, [](int input) { return std::format("c{}", input); }),
                     inputs, scan.clauses, group_by);
}

}  // namespace

// Gives one group in each batch, so that an error comes no earlier than it must.
class NativeGroups::Reader final : public BatchReader {
 public:
  explicit Reader(const NativeGroups& groups)
      : groups_(groups),
        statement_(groups.prepare_(groups.sql_)),
        values_(groups.plan_.spec.result_width()) {
    for (const Value& value : values_)
      batch_.columns.push_back({&value, kNull | kNumbers | kStrings});
  }

  const Batch& Next() override {
    const GroupingPlan& plan = groups_.plan_;
    if (!plan.buffered_rows || !std::exchange(is_started_, true)) has_row_ = statement_.Step();
    batch_.row_count = has_row_ ? 1 : 0;
    if (!has_row_) return batch_;
    strings_.Clear();
    for (size_t column = 0; column < plan.buffered_rows.value_or(values_.size()); ++column)
      values_[column] = strings_.CopyValue(GetValue(column));
    if (plan.buffered_rows) values_.back() = ReadRowsOfGroup();
    return batch_;
  }

 private:
  // A key with a collation is compared in UTF-8, and never returned.
  Value GetValue(size_t column) const {
    const std::vector<KeyColumn>& keys = groups_.plan_.spec.keys;
    const bool is_collated = column < keys.size() && keys[column].collation != Collation::kBinary;
    return ViewValue(sqlite3_column_value(statement_.get(), static_cast<int>(column)),
                     is_collated ? SQLITE_UTF8 : groups_.encoding_);
  }

  bool HasSameKeys() const {
    const std::vector<KeyColumn>& keys = groups_.plan_.spec.keys;
    return std::ranges::all_of(std::views::iota(size_t{0}, keys.size()), [&](size_t key) {
      return Compare(values_[key], GetValue(key), keys[key].collation) == 0;
    });
  }

  Value ReadRowsOfGroup() {
    encoded_rows_.clear();
    size_t size = 0;
    for (; has_row_ && HasSameKeys(); has_row_ = statement_.Step()) {
      for (size_t column = values_.size() - 1; std::cmp_less(column, statement_.column_count());
           ++column) {
        const Value value = GetValue(column);
        encoded_rows_.resize(size + kEncodingOverhead + value.size + kStringPadding);
        size = EncodeValue(value, &encoded_rows_[size]) - encoded_rows_.data();
      }
    }
    return Value::Blob({encoded_rows_.data(), size});
  }

  const NativeGroups& groups_;
  Statement statement_;
  std::vector<Value> values_;
  Arena strings_;
  std::string encoded_rows_;
  Batch batch_;
  bool is_started_ = false;
  bool has_row_ = false;
};

NativeGroups::NativeGroups(const GroupingPlan& plan, const ScanPlan& scan, const SortOrder& order,
                           int encoding, Preparer prepare)
    : plan_(plan),
      sql_(PrintQuery(plan, scan, order)),
      encoding_(encoding),
      prepare_(std::move(prepare)) {}

std::unique_ptr<BatchReader> NativeGroups::Read() const { return std::make_unique<Reader>(*this); }

}  // namespace hashagg
