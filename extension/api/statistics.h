// The engine's own aggregates as ordinary ones, so that a query which uses them also runs natively.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "extension/sqlite/api.h"
#include "extension/sqlite/functions.h"

namespace hashagg {

// Registers each one whose name the connection does not have yet. A name stays in `*own` until the
// application replaces that function. Throws SqlError.
void RegisterStatistics(sqlite3* db, const Functions& functions,
                        const std::shared_ptr<std::set<std::string>>& own);

}  // namespace hashagg
