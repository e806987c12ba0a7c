#pragma once

#include "extension/sqlite/api.h"

namespace hashagg {

// The C API of the SQLite that the program is linked with. It stands in for the table that SQLite
// passes to an extension, which a direct call lacks, as does SQLITE_OMIT_LOAD_EXTENSION.
const sqlite3_api_routines& LinkedRoutines();

}  // namespace hashagg
