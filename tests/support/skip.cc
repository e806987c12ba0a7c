#include "tests/support/skip.h"

#include <sqlite3.h>

#include <format>
#include <set>

#include "tests/support/catch.h"

namespace hashagg::test {
namespace {

std::set<std::string>& GetSkips() {
  static std::set<std::string> skips;
  return skips;
}

}  // namespace

void ReportSkip(const std::string& reason) {
  GetSkips().insert(Catch::getResultCapture().getCurrentTestName() + ": " + reason);
}

bool SkipIfHostOlderThan(int min_version, const std::string& feature) {
  if (sqlite3_libversion_number() >= min_version) return false;
  ReportSkip(std::format("{} requires SQLite {}.{}", feature, min_version / 1'000'000,
                         min_version / 1000 % 1000));
  return true;
}

void PrintSkips(std::ostream& out) {
  if (GetSkips().empty()) return;
  for (const std::string& skip : GetSkips()) out << "SKIPPED " << skip << "\n";
  out << "Checks skipped on SQLite " << sqlite3_libversion() << ": " << GetSkips().size() << "\n";
}

}  // namespace hashagg::test
