// The engine's interface to the SQLite library that loaded it.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/common/memory/arena.h"
#include "core/common/value.h"

namespace hashagg {

// The summation algorithm of sum, total and avg.
enum class Summation {
  kPlain,        // Doubles, row by row.
  kCompensated,  // Kahan-Babuska-Neumaier, seeded from the exact integer sum.
};

// How log2() and log10() are computed.
enum class LogarithmFormula {
  kLibrary,   // By the C library's functions of the same names.
  kQuotient,  // ln(x) / ln(base)
  kProduct,   // ln(x) * (1 / ln(base))
  kUnknown,
};

// How the date functions reduce fractional seconds in text to milliseconds.
enum class MillisecondRounding { kNearest, kTruncated, kUnknown };

// What json_group_object() does with a NULL key.
enum class NullJsonKey { kSkipsRow, kWritesNothing, kUnknown };

// The fields of strftime() that only some versions have.
inline constexpr std::string_view kOptionalStrftimeFields = "eFGgIklpPRTuUV";

// Behaviour that differs between versions, builds and connections.
struct HostTraits {
  Summation summation = Summation::kCompensated;
  // Whether a compensated sum ignores an infinite error term, as it always does a NaN.
  bool drops_infinite_error = true;
  bool like_matches_blobs = true;
  // Whether a COLLATE in a bound of BETWEEN becomes the collation of the enclosing expression.
  bool between_bound_propagates_collation = true;
  // Whether a real converts to text with 15 or 17 significant digits.
  bool has_default_real_precision = true;
  LogarithmFormula logarithm_formula = LogarithmFormula::kUnknown;
  MillisecondRounding millisecond_rounding = MillisecondRounding::kUnknown;
  NullJsonKey null_json_key = NullJsonKey::kUnknown;
  uint32_t strftime_field_mask = 0;   // Bit i is set if the host has kOptionalStrftimeFields[i].
  size_t max_length = 1'000'000'000;  // Of text or a blob.
  size_t max_like_pattern = 50'000;
};

// A Host serves one thread. A worker's Host forwards each call to the calling thread's.
// Failures are exceptions, which the engine propagates.
class Host {
 public:
  virtual ~Host() = default;

  // Replaces each deferred value in `results` with `function` of that row's `arguments`, keeping
  // its bytes in `arena`. `function` is a name from core/expressions/scalar_function.h, or an
  // expression with a kArgumentMarker for each argument.
  virtual void EvaluateDeferred(std::string_view function, std::span<const Vector> arguments,
                                std::span<Value> results, Arena& arena) = 0;

  // Throws if the statement was cancelled. Cheap: long loops call it every few thousand rows.
  virtual void CheckInterrupt() = 0;

  // Runs `task` on the calling thread, where it may use the connection, and waits for it.
  virtual void RunOnConnectionThread(absl::FunctionRef<void()> task) { task(); }
};

}  // namespace hashagg
