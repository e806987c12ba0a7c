#pragma once

#include "extension/runtime/connection_state.h"

namespace hashagg {

// hashagg_signature(sql) gives a query's column names and parameters without running it, which
// drivers such as Python's cannot do. Throws SqlError.
void RegisterSignature(const StateHandle& state);

}  // namespace hashagg
