// Which failures of a hashed path lead to a slower one.
#pragma once

#include "core/common/fallback.h"

namespace hashagg {

// Returns the fallback for the exception being handled, or rethrows it if it must end the
// statement. An error from SQLite gets `error_code`.
FallbackReason ConvertCurrentException(FallbackCode error_code);

// Returns what `body` returns, or the fallback for what it throws.
template <typename Body>
auto TryPath(FallbackCode error_code, Body body) -> Expected<decltype(body())> {
  try {
    return Expected<>().transform(body);
  } catch (...) {
    return std::unexpected(ConvertCurrentException(error_code));
  }
}

}  // namespace hashagg
