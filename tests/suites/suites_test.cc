// Runs the SQL suites in this directory. A suite is set-up SQL, a line `-- queries`, then one query
// per line. Each query ends with its expected path, which record_paths.py writes:
//
//   SELECT ...; -- path: direct
//   SELECT ...; -- path: direct+feed, 3.37.1 3.40.1: native
//
// The first path is the default, and any others apply to the SQLite versions before them. With
// direct_scan=0, `feed` is expected in place of `direct`, unless another path follows a slash, as
// in `direct/native`. Three values are not paths:
//
//   none         No grouping runs.
//   error        The query fails natively.
//   unsupported  This version cannot prepare a query that a later one can. It is reported as a
//   skip.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "core/operators/tree_scan.h"
#include "core/parallel/thresholds.h"
#include "tests/suites/oracle.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"
#include "tests/support/skip.h"

namespace hashagg::test {
namespace {

struct SuiteQuery {
  std::string sql;
  std::string annotation;  // The text after `-- path: `.
};

struct Suite {
  std::string name;
  std::string setup;
  std::vector<SuiteQuery> queries;
};

struct QueryOutcome {
  std::string path;
  std::string difference;
};

std::string ReadFile(const std::filesystem::path& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Suite ReadSuite(const std::filesystem::path& path) {
  const std::vector<std::string> halves = absl::StrSplit(ReadFile(path), "-- queries\n");
  Suite suite{.name = path.filename().string(), .setup = halves.at(0)};
  for (const absl::string_view line : absl::StrSplit(halves.at(1), '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, " -- path: ");
    if (!parts.first.starts_with("--")) suite.queries.push_back({parts.first, parts.second});
  }
  return suite;
}

std::vector<Suite> ReadSuites() {
  std::vector<Suite> suites;
  for (const auto& file : std::filesystem::directory_iterator(HASHAGG_SOURCE_DIR "/tests/suites")) {
    if (file.path().extension() == ".sql") suites.push_back(ReadSuite(file.path()));
  }
  std::ranges::sort(suites, {}, &Suite::name);
  return suites;
}

// Whether the host's version is among the whitespace-separated `versions`.
bool ContainsHostVersion(const std::string& versions) {
  const std::set<std::string> set = absl::StrSplit(versions, absl::ByAnyChar(" \n"));
  return set.contains(sqlite3_libversion());
}

// Returns one path for a recorded host. Any other host may take the path of any recorded one.
std::set<std::string> GetExpectedPaths(const std::string& annotation, bool is_recorded_host,
                                       bool direct_scan) {
  std::set<std::string> paths;
  for (const absl::string_view entry : absl::StrSplit(annotation, ", ")) {
    const std::vector<std::string> parts = absl::StrSplit(entry, ": ");
    if (is_recorded_host) {
      if (parts.size() > 1 && !ContainsHostVersion(parts.front())) continue;
      paths.clear();
    }
    const std::vector<std::string> modes = absl::StrSplit(parts.back(), '/');
    paths.insert(direct_scan ? modes.front()
                             : absl::StrReplaceAll(modes.back(), {{"direct", "feed"}}));
  }
  return paths;
}

QueryOutcome RunQuery(Database& db, const std::string& sql) {
  const StatementResult native = RunStatement(db.get(), sql);
  db.Execute("DROP TABLE IF EXISTS temp.result");
  StatementResult hashed = RunStatement(
      db.get(), absl::StrCat("CREATE VIRTUAL TABLE temp.result USING hashagg(", Quote(sql), ")"));
  if (hashed.error.empty()) hashed = RunStatement(db.get(), "SELECT * FROM temp.result");

  const std::string path = !native.error.empty() ? "error" : db.LastPath();
  return {.path = path.empty() ? "none" : path, .difference = FindDifference(native, hashed)};
}

// With several threads, each morsel is one leaf page, so that small tables are scanned in parallel.
std::vector<QueryOutcome> RunSuite(const Suite& suite, bool direct_scan, int thread_count) {
  TreeScan::SetMorselLeafCountForTesting(thread_count > 1 ? 1 : 0);
  parallel_thresholds = ParallelThresholds::CreateForTesting();
  const absl::Cleanup restore = [] {
    TreeScan::SetMorselLeafCountForTesting(0);
    parallel_thresholds = {};
  };
  const TempDirectory directory;
  Database db(directory.File("suite.db"));
  db.Execute(suite.setup);
  db.Execute(absl::StrCat("SELECT hashagg_config('direct_scan', ", direct_scan ? 1 : 0,
                          "), hashagg_config('threads', ", thread_count, ")"));
  std::vector<QueryOutcome> outcomes;
  outcomes.reserve(suite.queries.size());
  for (const SuiteQuery& query : suite.queries) outcomes.push_back(RunQuery(db, query.sql));
  return outcomes;
}

TEST_CASE("Each suite query returns native's result on its expected path", "[suites]") {
  const bool direct_scan = GENERATE(true, false);
  const int thread_count = GENERATE(1, 3);
  const bool is_recorded_host =
      ContainsHostVersion(ReadFile(HASHAGG_SOURCE_DIR "/tests/suites/recorded_hosts.txt"));
  if (!is_recorded_host) ReportSkip("exact paths are recorded only for recorded_hosts.txt");

  const std::vector<Suite> suites = ReadSuites();
  REQUIRE(!suites.empty());
  for (const Suite& suite : suites) {
    const std::vector<QueryOutcome> outcomes = RunSuite(suite, direct_scan, thread_count);
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const SuiteQuery& query = suite.queries[i];
      const QueryOutcome& outcome = outcomes[i];
      auto expected_paths = GetExpectedPaths(query.annotation, is_recorded_host, direct_scan);
      if (outcome.path == "error" && expected_paths.contains("unsupported")) {
        ReportSkip(absl::StrCat(suite.name, ": the host cannot prepare ", query.sql));
        expected_paths.insert("error");
      }
      CAPTURE(suite.name, query.sql, direct_scan, thread_count);
      CAPTURE(outcome.difference, outcome.path, expected_paths);
      CHECK(outcome.difference.empty());
      CHECK(expected_paths.contains(outcome.path));
    }
  }
}

// The input of record_paths.py. A hidden test case runs only when it is named.
TEST_CASE("Print each suite query's path", "[.print_paths]") {
  for (const Suite& suite : ReadSuites()) {
    const auto with_direct_scan = RunSuite(suite, /*direct_scan=*/true, /*thread_count=*/1);
    const auto without_direct_scan = RunSuite(suite, /*direct_scan=*/false, /*thread_count=*/1);
    for (size_t i = 0; i < suite.queries.size(); ++i) {
      std::cout << "path " << sqlite3_libversion() << " " << suite.name << " "
                << with_direct_scan[i].path << " " << without_direct_scan[i].path << "\n";
    }
  }
}

}  // namespace
}  // namespace hashagg::test
