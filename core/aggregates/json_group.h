// json_group_array and json_group_object. Their arguments are already JSON text.
#pragma once

#include "core/aggregates/accumulator.h"
#include "core/aggregates/concatenation.h"
#include "core/common/fallback.h"
#include "core/common/memory/byte_list.h"

namespace hashagg {

template <char kOpening, char kClosing>
struct JsonGroupState {
  Value GetResult() const {
    static constexpr char kEmpty[2 + kStringPadding] = {kOpening, kClosing};
    return Value::Text(text.started() ? text.bytes() : kEmpty);
  }

  void StartElement(Arena& arena) {
    if (text.started()) {
      text.data()[text.bytes().size() - 1] = ',';
    } else {
      text.Append(kOpening, arena);
    }
  }

  void FinishElement(const Value& value, size_t max_length, Arena& arena) {
    text.AppendText(value, arena);
    text.Append(kClosing, arena);
    RequireWithinLength(text.bytes(), max_length);
  }

  ByteList text;  // Between rows, a whole array or object.
};

class JsonArray : public StateAccumulator<JsonGroupState<'[', ']'>> {
 public:
  explicit JsonArray(const AccumulatorContext& context)
      : StateAccumulator(context), max_length_(context.host.max_length) {}

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    states_.ForEach(groups, [](auto& state, size_t) { state.text.PrefetchEnd(); });
    states_.ForEach(groups, [&](auto& state, size_t row) {
      state.StartElement(arena_);
      state.FinishElement(arguments[0][row], max_length_, arena_);
    });
  }

 private:
  const size_t max_length_;
};

// The keys are as kToJsonKey converts them.
class JsonObject : public StateAccumulator<JsonGroupState<'{', '}'>> {
 public:
  explicit JsonObject(const AccumulatorContext& context)
      : StateAccumulator(context), max_length_(context.host.max_length) {}

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    states_.ForEach(groups, [](auto& state, size_t) { state.text.PrefetchEnd(); });
    states_.ForEach(groups, [&](auto& state, size_t row) {
      const Value& key = arguments[0][row];
      if (key.type == kNull) return;
      if (key.type != kText) {
        ThrowFallback(FallbackCode::kAggregateError,
                      "A key of json_group_object() is NULL or has a NUL, which versions of SQLite "
                      "write differently.");
      }
      state.StartElement(arena_);
      state.text.AppendText(key, arena_);
      state.text.Append(':', arena_);
      state.FinishElement(arguments[1][row], max_length_, arena_);
    });
  }

 private:
  const size_t max_length_;
};

}  // namespace hashagg
