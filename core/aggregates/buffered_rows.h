#pragma once

#include "core/aggregates/accumulator.h"
#include "core/common/memory/byte_list.h"
#include "core/common/row_codec.h"

namespace hashagg {

struct RowBufferState {
  Value GetResult() const { return Value::Blob(rows.bytes()); }

  ByteList rows;
};

// Buffers every row, so that the host can replay a group to an aggregate that the engine does not
// implement.
class RowBuffer : public StateAccumulator<RowBufferState> {
 public:
  using StateAccumulator::StateAccumulator;

  void Update(std::span<const GroupId> groups, std::span<const Vector> arguments) override {
    states_.ForEach(groups, [](RowBufferState& state, size_t) { state.rows.PrefetchEnd(); });
    states_.ForEach(groups, [&](RowBufferState& state, size_t row) {
      for (const Vector& argument : arguments) {
        char* out = state.rows.Reserve(kEncodingOverhead + argument[row].size, arena_);
        state.rows.Commit(EncodeValue(argument[row], out));
      }
    });
  }
};

}  // namespace hashagg
