// Generates schedules: sequences of queries, writes and DDL on two connections.
#pragma once

#include <string>
#include <vector>

#include "tests/fuzz/schema.h"

namespace hashagg::fuzz {

// One statement. It runs on two identical databases, of which only one uses hashagg.
struct ScheduleStep {
  std::string native_sql;
  std::string hashed_sql;  // Empty if it is the same as `native_sql`.
  bool is_query = false;   // The rows and errors of a query are compared.
  bool uses_second_connection = false;
  bool reuses_statement = false;  // Resets an earlier prepared statement with the same SQL.
  // It may change rows that the same connection's running query has yet to read.
  bool modifies_source = false;

  // These run after this statement has returned `pause_row_count` rows, if it has that many.
  std::vector<ScheduleStep> interleaved_steps;
  size_t pause_row_count = 0;
};

using Schedule = std::vector<ScheduleStep>;

// The query under test, in its two forms.
struct ScheduledQuery {
  std::string native_sql;
  std::string hashed_sql;
  size_t column_count = 0;
};

Schedule GenerateSchedule(RandomSource& random, const Grammar& grammar, const Schema& schema,
                          const ScheduledQuery& query);

// Returns one line for each step, for a failure report.
std::string FormatSchedule(const Schedule& schedule, const std::string& indent = "");

}  // namespace hashagg::fuzz
