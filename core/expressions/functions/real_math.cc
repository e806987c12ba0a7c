// The functions that SQLite computes with the C library: logarithms, powers and trigonometry.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"
#include "core/expressions/logarithm.h"

namespace hashagg {
namespace {

// On Linux, the host and the engine call the same libm. Elsewhere each may have its own, so only
// the functions that IEEE 754 defines exactly are certain to agree.
#ifdef __linux__
constexpr bool kSharesMathLibrary = true;
#else
constexpr bool kSharesMathLibrary = false;
#endif

template <typename... Reals>
struct MathFunction {
  std::string_view name;
  double (*compute)(Reals...);
  bool is_exact = false;
};

constexpr bool kExact = true;

constexpr MathFunction<double> kUnaryFunctions[] = {
    {"acos", [](double x) { return std::acos(x); }},
    {"acosh", [](double x) { return std::acosh(x); }},
    {"asin", [](double x) { return std::asin(x); }},
    {"asinh", [](double x) { return std::asinh(x); }},
    {"atan", [](double x) { return std::atan(x); }},
    {"atanh", [](double x) { return std::atanh(x); }},
    {"cos", [](double x) { return std::cos(x); }},
    {"cosh", [](double x) { return std::cosh(x); }},
    {"degrees", [](double x) { return x * (180 / std::numbers::pi); }, kExact},
    {"exp", [](double x) { return std::exp(x); }},
    {"radians", [](double x) { return x * (std::numbers::pi / 180); }, kExact},
    {"sin", [](double x) { return std::sin(x); }},
    {"sinh", [](double x) { return std::sinh(x); }},
    {"sqrt", [](double x) { return std::sqrt(x); }, kExact},
    {"tan", [](double x) { return std::tan(x); }},
    {"tanh", [](double x) { return std::tanh(x); }},
};

constexpr MathFunction<double, double> kBinaryFunctions[] = {
    {"atan2", [](double y, double x) { return std::atan2(y, x); }},
    {"mod", [](double x, double y) { return std::fmod(x, y); }, kExact},
    {"pow", [](double x, double y) { return std::pow(x, y); }},
    {"power", [](double x, double y) { return std::pow(x, y); }},
};

// The result is NULL unless every argument is a number, or text that is one.
template <size_t kCount, typename Compute>
FunctionPtr MakeRealFunction(Compute compute) {
  const auto on_numbers = [=](const auto&... numbers) {
    const TypeSet types = (numbers.type | ...);
    if ((types & ~kNumbers) == 0) return Value::Real(compute(numbers.number()...));
    return (types & kDeferred) != 0 ? Value::Deferred() : Value::Null();
  };
  return MakeRowFunction<kCount>([=](const auto&... values) {
    return on_numbers((values.type == kText ? ApplyNumericAffinity(values) : values)...);
  });
}

template <typename... Reals, size_t kSize>
FunctionPtr MakeListedFunction(const MathFunction<Reals...> (&functions)[kSize],
                               const CallSite& site) {
  const auto* function = std::ranges::find(functions, site.name, &MathFunction<Reals...>::name);
  if (!function->is_exact && !kSharesMathLibrary) return nullptr;
  return MakeRealFunction<sizeof...(Reals)>(function->compute);
}

}  // namespace

FunctionPtr MakeUnaryMath(const CallSite& site) {
  return MakeListedFunction(kUnaryFunctions, site);
}

FunctionPtr MakeBinaryMath(const CallSite& site) {
  return MakeListedFunction(kBinaryFunctions, site);
}

FunctionPtr MakeLogarithm(const CallSite& site) {
  const LogarithmFormula formula = site.host.logarithm_formula;
  if (!kSharesMathLibrary || formula == LogarithmFormula::kUnknown) return nullptr;
  return MakeRealFunction<1>([formula, is_natural = site.name == "ln",
                              base = site.name == "log2" ? 2 : 10](double x) -> double {
    if (x <= 0) return NAN;
    return is_natural ? std::log(x) : ComputeLogarithm(x, base, formula);
  });
}

}  // namespace hashagg
