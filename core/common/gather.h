// Builds vectors. Gather() copies the elements at the indexes in `rows` to an arena.
#pragma once

#include <cstdint>
#include <span>

#include "core/common/memory/arena.h"
#include "core/common/value.h"

namespace hashagg {

template <typename T>
const T* Gather(const T* values, std::span<const uint32_t> rows, Arena& arena) {
  T* gathered = arena.AllocateArray<T>(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) gathered[i] = values[rows[i]];
  return gathered;
}

inline Vector MakeVector(std::span<const Value> values) {
  TypeSet types = 0;
  for (const Value& value : values) types |= value.type;
  return {values.data(), types};
}

// The bytes of strings are not copied.
inline Vector Gather(const Vector& column, std::span<const uint32_t> rows, Arena& arena) {
  return {Gather(column.values, rows, arena), column.types};
}

}  // namespace hashagg
