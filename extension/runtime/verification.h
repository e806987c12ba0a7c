#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "extension/runtime/query_run.h"

namespace hashagg {

struct Verification {
  size_t row_count = 0;  // Of the native answer.
  double native_ms = 0;
  double hashagg_ms = 0;
  std::optional<std::string> difference;  // The first one.
};

// Reads `run` and the native query side by side, within the run's snapshot. The same error at the
// same row is agreement. Throws only fatal errors.
Verification Verify(QueryRun& run);

}  // namespace hashagg
