// The parts from which scalar functions are built.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/common/bytes.h"
#include "core/expressions/scalar_function.h"

namespace hashagg {

using FunctionPtr = std::unique_ptr<ScalarFunction>;

// A struct copy would assemble `value` on the stack, causing a store-forwarding stall.
inline void StoreValue(Value& target, const Value& value) {
  target.bits = value.bits;
  Store(&target.size, uint64_t{value.type} << 32 | value.size);
}

// Makes `compute(row)` the result of each row. Flattening keeps calls out of the loop.
template <typename Compute>
[[gnu::flatten]] Vector MapRows(const Invocation& call, Compute compute) {
  Value* const results = call.results;
  const size_t row_count = call.row_count;
  TypeSet types = 0;
  for (size_t row = 0; row < row_count; ++row) {
    const Value result = compute(row);
    StoreValue(results[row], result);
    types |= result.type;
  }
  return {results, types};
}

// Makes `compute` of a row's first `kCount` arguments its result.
template <size_t kCount, typename Compute>
Vector MapValues(const Invocation& call, Compute compute) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    const std::array<const Value*, kCount> columns = {call.arguments[kIndex].values...};
    return MapRows(call, [=](size_t row) { return compute(columns[kIndex][row]...); });
  }(std::make_index_sequence<kCount>());
}

// MapValues() for integers and NULLs. With no NULL, the tests of types in `compute` fold away.
template <size_t kCount, typename Compute>
Vector MapIntegers(const Invocation& call, Compute compute) {
  TypeSet types = 0;
  for (const Vector& argument : call.arguments.first(kCount)) types |= argument.types;
  if (types != kInteger) return MapValues<kCount>(call, compute);
  return MapValues<kCount>(
      call, [=](const auto&... values) { return compute(Value::Integer(values.integer())...); });
}

struct FunctionTraits {
  bool reads_constants_once = false;
};

// A function whose Evaluate() is `evaluate`.
template <typename Evaluation>
FunctionPtr MakeFunction(Evaluation evaluate, FunctionTraits traits = {}) {
  class Function final : public ScalarFunction {
   public:
    Function(Evaluation evaluate, FunctionTraits traits)
        : evaluate_(std::move(evaluate)), traits_(traits) {}

    Vector Evaluate(const Invocation& call) const override { return evaluate_(call); }
    bool ReadsConstantsOnce() const override { return traits_.reads_constants_once; }

   private:
    Evaluation evaluate_;
    FunctionTraits traits_;
  };
  return std::make_unique<Function>(std::move(evaluate), traits);
}

// A function that computes each row from its `kCount` values. Pass a lambda, so that it is inlined.
template <size_t kCount, typename Compute>
FunctionPtr MakeRowFunction(Compute compute, FunctionTraits traits = {}) {
  return MakeFunction([=](const Invocation& call) { return MapValues<kCount>(call, compute); },
                      traits);
}

// A vector, of which only the first row is read if it is constant.
struct Argument {
  const Value& operator[](size_t row) const { return vector[row & row_mask]; }
  bool constant() const { return row_mask == 0; }

  Vector vector;
  size_t row_mask = 0;
};

// Remembers which of a call's arguments are constant.
class ArgumentReader {
 public:
  explicit ArgumentReader(const CallSite& site) {
    for (const auto& argument : site.arguments) row_masks_.push_back(argument ? 0 : SIZE_MAX);
  }

  Argument operator()(const Invocation& call, size_t index) const {
    return {call.arguments[index], row_masks_[index]};
  }

 private:
  std::vector<size_t> row_masks_;
};

// The text of an argument, if it is constant text.
inline std::optional<std::string_view> GetConstantText(const CallSite& site, size_t index) {
  const std::optional<Value>& argument = site.arguments[index];
  if (!argument || argument->type != kText) return std::nullopt;
  return argument->bytes();
}

// The functions below are branchless, since NULLs and the outcomes of tests are seldom predictable.

inline uint64_t MakeMask(bool condition) { return -static_cast<uint64_t>(condition); }

template <typename... Values>
bool AreAllNonNull(const Values&... values) {
  return ((values.type | ...) & kNull) == 0;
}

// NULL unless `known`.
inline Value MakeIntegerOrNull(bool known, int64_t integer) {
  return {static_cast<uint64_t>(integer) & MakeMask(known), 0,
          static_cast<Type>(kNull + known * (kInteger - kNull))};
}

inline Value MakeRealOrNull(bool known, double real) {
  known &= real == real;
  return {std::bit_cast<uint64_t>(real) & MakeMask(known), 0,
          static_cast<Type>(kNull + known * (kReal - kNull))};
}

inline Value Choose(bool condition, const Value& then, const Value& otherwise) {
  using Words = std::array<uint64_t, 2>;
  const auto a = std::bit_cast<Words>(then);
  const auto b = std::bit_cast<Words>(otherwise);
  const uint64_t mask = MakeMask(condition);
  return std::bit_cast<Value>(Words{b[0] ^ ((a[0] ^ b[0]) & mask), b[1] ^ ((a[1] ^ b[1]) & mask)});
}

// A number as a real, and NULL as zero.
inline double GetRealOrZero(const Value& value) {
  const auto converted = std::bit_cast<uint64_t>(static_cast<double>(value.integer()));
  return std::bit_cast<double>(converted ^
                               ((converted ^ value.bits) & MakeMask(value.type == kReal)));
}

}  // namespace hashagg
