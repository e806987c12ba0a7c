// Runs a schedule on two identical databases, natively and through hashagg.
#pragma once

#include <string>

#include "tests/fuzz/fuzz_case.h"

namespace hashagg::fuzz {

struct ScheduleResult {
  std::string difference;             // The first one, or empty.
  size_t interleaved_step_count = 0;  // Statements that ran between the rows of a query.
};

// Builds both databases in a new directory, and runs `fuzz_case.schedule`. Changes the process's
// working directory while it runs.
ScheduleResult RunSchedule(const Schema& schema, const FuzzCase& fuzz_case);

}  // namespace hashagg::fuzz
