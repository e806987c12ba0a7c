#pragma once

#include "extension/runtime/connection_state.h"

namespace hashagg {

// hashagg_rewrite(sql [, min_rows]), which decides whether a query gains from hashagg. Throws
// SqlError.
void RegisterRewrite(const StateHandle& state);

}  // namespace hashagg
