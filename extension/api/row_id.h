#pragma once

#include <cstdint>
#include <string_view>

#include "extension/sqlite/values.h"

namespace hashagg {

// To answer an OR, SQLite reads a table once for each side, perhaps with other arguments, and takes
// two rows with one rowid to be the same row. So each call's rowids start at a hash of the call.
// `row` counts from 0 in the whole result.
int64_t RowId(std::string_view sql, const Arguments& arguments, int64_t row);

}  // namespace hashagg
