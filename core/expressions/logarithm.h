#pragma once

#include <cmath>
#include <numbers>

#include "core/common/host.h"

namespace hashagg {

// `base` is 2 or 10, and `formula` is not kUnknown.
inline double ComputeLogarithm(double x, int base, LogarithmFormula formula) {
  if (formula == LogarithmFormula::kLibrary) return base == 2 ? std::log2(x) : std::log10(x);
  const double ln_base = base == 2 ? std::numbers::ln2 : std::numbers::ln10;
  return formula == LogarithmFormula::kQuotient ? std::log(x) / ln_base
                                                : std::log(x) * (1 / ln_base);
}

}  // namespace hashagg
