// The virtual tables that users name. Each function throws SqlError.
#pragma once

#include "extension/runtime/connection_state.h"

namespace hashagg {

// CREATE VIRTUAL TABLE temp.name USING hashagg(SELECT ...)
void RegisterHashaggTable(ConnectionState& state);
// hashagg_query(sql, arguments...)
void RegisterQueryTable(ConnectionState& state);
// hashagg_last_run, hashagg_explain(sql) and hashagg_verify(sql, arguments...)
void RegisterReportTables(ConnectionState& state);

}  // namespace hashagg
