#pragma once

#include <memory>

#include "core/common/temp_file.h"
#include "extension/sqlite/api.h"

namespace hashagg {

// Opens a temporary file where SQLite's sorter would. Throws FallbackError if the connection's data
// must stay off the disk. Failures of the file, now or later, throw SqlError. Unless `*thread_safe`
// comes back true, only the calling thread may use the file.
std::unique_ptr<TempFile> OpenSpillFile(sqlite3* db, bool* thread_safe);

}  // namespace hashagg
