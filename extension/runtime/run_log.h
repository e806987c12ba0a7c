#pragma once

#include <span>
#include <string_view>

#include "extension/runtime/connection_state.h"

namespace hashagg {

// Writes one line to standard error: the path of each grouping, the time, the reason of each that
// is not direct, and `sql`. Writes nothing if memory is exhausted.
void LogRun(std::span<const Report> reports, double ms, std::string_view sql) noexcept;

}  // namespace hashagg
