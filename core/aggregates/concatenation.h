#pragma once

#include "core/aggregates/accumulator.h"
#include "core/common/fallback.h"
#include "core/common/memory/byte_list.h"

namespace hashagg {

inline void RequireWithinLength(std::string_view text, size_t max_length) {
  if (text.size() >= max_length)
    ThrowFallback(FallbackCode::kLengthLimit,
                  "A concatenation reaches the connection's length limit of ", max_length,
                  " bytes.");
}

struct ConcatenationState {
  Value GetResult() const { return text.started() ? Value::Text(text.bytes()) : Value::Null(); }

  ByteList text;
};

// group_concat and string_agg. Arguments are text, integers or NULL, and each row's second argument
// is the separator that precedes its value.
class Concatenation : public StateAccumulator<ConcatenationState> {
 public:
  explicit Concatenation(const AccumulatorContext& context)
      : StateAccumulator(context), max_length_(context.host.max_length) {}

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    states_.ForEach(groups, [](ConcatenationState& state, size_t) { state.text.PrefetchEnd(); });
    states_.ForEach(groups, [&](ConcatenationState& state, size_t row) {
      const Value& value = arguments[0][row];
      if (value.type == kNull) return;
      if (state.text.started()) {
        arguments.size() == 2 ? state.text.AppendText(arguments[1][row], arena_)
                              : state.text.Append(',', arena_);
      }
      state.text.AppendText(value, arena_);
      RequireWithinLength(state.text.bytes(), max_length_);
    });
  }

 private:
  const size_t max_length_;
};

}  // namespace hashagg
