// Reports checks that the host's SQLite cannot run. Catch2 version 2 has no SKIP macro.
#pragma once

#include <ostream>
#include <string>

namespace hashagg::test {

// Records that the current test case leaves out a check. Call it on the test's own thread.
void ReportSkip(const std::string& reason);

// Reports a skip and returns true if sqlite3_libversion_number() is below `min_version`, which
// `feature` requires.
[[nodiscard]] bool SkipIfHostOlderThan(int min_version, const std::string& feature);

// Prints one line for each distinct skip, then their count. Prints nothing if there is none.
void PrintSkips(std::ostream& out);

}  // namespace hashagg::test
