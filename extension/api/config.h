#pragma once

#include "extension/runtime/connection_state.h"

namespace hashagg {

// Returns the defaults, changed by HASHAGG_THREADS and the like. Throws SqlError if one of those
// has an invalid value.
Settings ReadEnvironmentSettings();

// hashagg_config(name [, value]). Throws SqlError.
void RegisterConfig(const StateHandle& state);

}  // namespace hashagg
