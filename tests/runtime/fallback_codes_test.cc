// Every fallback code has a query that reaches it, and a row in the manual.
#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

#include "core/common/fallback.h"
#include "extension/runtime/fallback_policy.h"
#include "extension/sql/compatibility_rules.h"
#include "tests/api/support.h"
#include "tests/sqlite/authorizer.h"
#include "tests/sqlite/shim_vfs.h"
#include "tests/support/skip.h"

extern "C" int sqlite3_hashagg_init(sqlite3*, char**, const sqlite3_api_routines*);

namespace hashagg::test {
namespace {

using enum FallbackCode;

constexpr char kQuery[] = "SELECT k, count(*) FROM t GROUP BY k";

// t(id, k, name, x, v) is large enough for the cost model to sample it.
struct Fixture {
  explicit Fixture(const std::string& uri_options = "", const std::string& first_sql = "")
      : db("file:" + directory.File("a.db") + uri_options) {
    db.Execute("PRAGMA synchronous = OFF;" + first_sql);
    CreateRows(db, 5000, 1000);
    db.Execute(
        "CREATE TABLE u(id INTEGER PRIMARY KEY, k); INSERT INTO u VALUES (1, 1), (2, 1), (3, 2)");
  }

  TempDirectory directory;
  Database db;
};

std::string QuoteCode(FallbackCode code) {
  return Quote(std::string(FallbackReason{code}.GetInfo().name));
}

// Checks that `sql` gives SQLite's result, and that one of its groupings reports `code`.
void CheckCode(Database& db, const std::string& sql, FallbackCode code) {
  CAPTURE(sql.substr(0, 200), QuoteCode(code));
  CHECK(db.Hashed(sql) == db.Query(sql));
  CAPTURE(db.Query("SELECT code, reason FROM hashagg_last_run"));
  CHECK(std::ranges::contains(db.Query("SELECT code FROM hashagg_last_run"), QuoteCode(code)));
}

struct SqlCase {
  FallbackCode code;
  std::string setup_sql;
  std::string query_sql;
};

std::string Repeat(const std::string& format, int count, const std::string& separator) {
  std::string text;
  for (int i = 0; i < count; ++i) absl::StrAppend(&text, i > 0 ? separator : "", format, i);
  return text;
}

std::vector<SqlCase> ListSqlCases() {
  const std::string index = "CREATE INDEX t_k ON t(k)";
  const std::string low_memory = "SELECT hashagg_config('memory_limit', 1);";
  return {
      {kUnsupportedSyntax, "",
       "SELECT k + 1 AS j, count(*) FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = j) GROUP BY "
       "1"},
      {kInternalFunction, "", "SELECT k, hashagg_feed(x) FROM t GROUP BY k"},
      {kUnsupportedExpression, "",
       "SELECT x, count(*) FROM t WHERE (k + 0, x) > (5, 1) GROUP BY x"},
      {kVolatileFunction, "", "SELECT k, count(random()) FROM t GROUP BY k"},
      {kJsonSubtype, "",
       "SELECT k, json_group_array(j) FROM (SELECT k, json(k) AS j FROM u) GROUP BY k"},
      {kUnsupportedSource, "", "SELECT k, count(*) FROM (SELECT k FROM t LIMIT 9) GROUP BY k"},
      {kUnsupportedJoin, "",
       "SELECT x, count(*) FROM t LEFT JOIN (u JOIN u AS w USING (k)) ON u.id = x GROUP BY x"},
      {kUnsupportedIndex, "CREATE INDEX t_name ON t(name)",
       "SELECT x, count(*) FROM t WHERE name LIKE 'name%' GROUP BY x"},
      {kUnsupportedSubquery, "",
       "SELECT x, count(*) FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k < x) GROUP BY x"},
      {kFallibleCondition, "",
       "SELECT x, count(*) FROM t JOIN u ON u.id = x WHERE abs(t.k) > 1 GROUP BY x"},
      {kRowOrder, "CREATE INDEX t_sum ON t(k + 1)",
       "SELECT x, group_concat(id) FROM t WHERE k + 1 > 2 GROUP BY x"},
      {kOuterPlan, index,
       "SELECT * FROM (SELECT k, x, sum(v) FROM t NOT INDEXED GROUP BY k, x UNION ALL SELECT k, x, "
       "sum(v) FROM t GROUP BY x, k) WHERE k = 3"},
      {kUnrecognisedPlan, "CREATE INDEX j ON t(x); CREATE INDEX [j LEFT-JOIN] ON t(k)",
       "SELECT k, sum(v) FROM t INDEXED BY [j LEFT-JOIN] GROUP BY k"},
      {kNoGrouping, "", "SELECT k FROM u EXCEPT SELECT x FROM t"},
      {kNoScan, "", "SELECT count(*) FROM t"},
      {kNothingToHash, "", "SELECT DISTINCT rank() OVER (ORDER BY k) FROM u"},
      {kAlreadyGrouped, "", "SELECT id, sum(k) FROM u GROUP BY id"},
      {kSelectiveSearch, index, "SELECT x, sum(v) FROM t WHERE k = 3 GROUP BY x"},
      {kSmallJoin, index, "SELECT x, sum(v) FROM u CROSS JOIN t ON t.k = u.id GROUP BY x"},
      {kLargeSideTable, "UPDATE t SET name = printf('%.200c', 'x')",
       "SELECT k, count(*) FROM u WHERE id > (SELECT x FROM t) GROUP BY k"},
      {kDirectScanDisabled, "SELECT hashagg_config('direct_scan', 0)", kQuery},
      {kNoDatabaseFile, "CREATE TEMP TABLE t AS SELECT * FROM u", kQuery},
      {kWriteTransaction, "BEGIN; UPDATE u SET k = 5", kQuery},
      {kWalUnavailable,
       "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; UPDATE u SET k = 5", kQuery},
      {kReverseUnorderedSelects, "PRAGMA reverse_unordered_selects = ON", kQuery},
      {kSpillUnavailable, low_memory + "PRAGMA temp_store = MEMORY", kQuery},
      {kQueryTooLarge, "", "SELECT k, sum(" + Repeat("x + ", 150, " + ") + ") FROM t GROUP BY k"},
      {kProgramTooLarge, "",
       "SELECT x, sum(CASE " + Repeat("WHEN k + id = 7 THEN x * ", 2100, " ") +
           " END) FROM t WHERE id < 9 GROUP BY x"},
      {kMemoryLimit, low_memory, "SELECT length(group_concat(name)) FROM t"},
      {kScanMemoryLimit, low_memory, "SELECT x, count(*) FROM t JOIN u ON u.id = x GROUP BY x"},
      {kDuplicateJoinKey, "",
       "SELECT x, group_concat(u.id) FROM t LEFT JOIN u ON u.k = x AND u.id < t.id GROUP BY x"},
      {kIndexOrder,
       "CREATE TABLE log(at, g); CREATE INDEX log_at ON log(at); INSERT INTO log SELECT iif(id = "
       "4000, 1, id), x FROM t",
       "SELECT g, group_concat(at), " + Repeat("max(at + ", 30, "), ") +
           ") FROM log WHERE at > 0 GROUP BY g"},
      {kOrderDependentValues,
       "CREATE INDEX u_k ON u(k + 0); ALTER TABLE u ADD y; UPDATE u SET y = iif(id = 1, 1, 1.0)",
       "SELECT max(y) FROM u WHERE k + 0 > 0 GROUP BY id > 0"},
      {kKeyRepresentation, "INSERT INTO u VALUES (4, 1.0)",
       "SELECT * FROM (SELECT k, count(*) FROM u GROUP BY k) WHERE typeof(k) = 'real'"},
      {kIntegerOverflow, "UPDATE u SET k = 9223372036854775807",
       "SELECT k, sum(k) FROM u GROUP BY k"},
      {kQueryError,
       "UPDATE u SET k = -9223372036854775808; SELECT hashagg_config('direct_scan', 0)",
       "SELECT k, sum(abs(k)) FROM u GROUP BY k"},
      {kExpressionError, "UPDATE u SET k = -9223372036854775808 WHERE id = 1",
       "SELECT k, count(*) FROM u WHERE abs(k) > 0 AND id > 1 GROUP BY k"},
  };
}

int CompareReversed(void* /*context*/, int left_size, const void* left, int right_size,
                    const void* right) {
  return std::string_view(static_cast<const char*>(right), right_size)
      .compare({static_cast<const char*>(left), static_cast<size_t>(left_size)});
}

// Overwrites the header of a leaf of t.
void DamageLeaf(Fixture& fixture) {
  const int64_t offset = Number(fixture.db, "SELECT 10 * page_size FROM pragma_page_size");
  std::fstream(fixture.directory.File("a.db"), std::ios::in | std::ios::out | std::ios::binary)
      .seekp(offset)
      .put('\xff');
}

struct ApiCase {
  FallbackCode code;
  void (*check)(FallbackCode code);
};

// The codes that take more than SQL to reach.
const ApiCase kApiCases[] = {
    {kApplicationFunction,
     [](FallbackCode code) {
       Fixture fixture;
       int call_count = 0;
       DefineCounter(fixture.db, "count_call", 0, &call_count);
       CheckCode(fixture.db, "SELECT k, count(*) FROM u WHERE count_call(k) GROUP BY k", code);
     }},
    {kApplicationCollation,
     [](FallbackCode code) {
       Fixture fixture;
       sqlite3_create_collation(fixture.db.get(), "reversed", SQLITE_UTF8, nullptr,
                                CompareReversed);
       CheckCode(fixture.db, "SELECT count(*) FROM t GROUP BY name COLLATE reversed", code);
     }},
    {kReplacedCollation,
     [](FallbackCode code) {
       Fixture fixture;
       sqlite3_create_collation(fixture.db.get(), "NOCASE", SQLITE_UTF8, nullptr, CompareReversed);
       CheckCode(fixture.db, "SELECT count(*) FROM t GROUP BY name", code);
     }},
    {kUnsupportedVfs,
     [](FallbackCode code) {
       const ShimVfs vfs("shim");
       Fixture fixture("?vfs=shim");
       CheckCode(fixture.db, kQuery, code);
     }},
    {kSharedCache,
     [](FallbackCode code) {
       Fixture fixture("?cache=shared");
       CheckCode(fixture.db, kQuery, code);
     }},
    {kReservedBytes,
     [](FallbackCode code) {
       Fixture fixture;
       int byte_count = 8;
       sqlite3_file_control(fixture.db.get(), "main", SQLITE_FCNTL_RESERVE_BYTES, &byte_count);
       fixture.db.Execute("VACUUM");
       CheckCode(fixture.db, kQuery, code);
     }},
    {kUtf16Database,
     [](FallbackCode code) {
       Fixture fixture("", "PRAGMA encoding = 'UTF-16le'");
       CheckCode(fixture.db, kQuery, code);
     }},
    {kUtf16Value,
     [](FallbackCode code) {
       Fixture fixture("", "PRAGMA encoding = 'UTF-16le'");
       fixture.db.Execute("UPDATE u SET k = char(65279, 97)");
       CheckCode(fixture.db, "SELECT hex(k), count(*) FROM u GROUP BY k", code);
     }},
    {kDatabaseChanged,
     [](FallbackCode code) {
       // The second arm starts after the index is created, so its feed would have another order.
       Fixture fixture;
       Configure(fixture.db, "direct_scan", 0);
       fixture.db.Execute(CreateSql("temp.h",
                                    "SELECT k, 1 FROM u GROUP BY k UNION ALL SELECT x, sum(v) FROM "
                                    "t WHERE k > 990 GROUP BY x"));
       Cursor cursor(fixture.db, "SELECT * FROM h");
       REQUIRE(cursor.Step());
       fixture.db.Execute("CREATE INDEX t_k ON t(k, x, v)");
       while (cursor.Step()) {
       }
       CHECK(fixture.db.Query("SELECT code FROM hashagg_last_run").back() == QuoteCode(code));
     }},
    {kAuthorizer,
     [](FallbackCode code) {
       Fixture fixture;
       const Authorizer authorizer(fixture.db, SQLITE_IGNORE, SQLITE_READ, "x");
       CheckCode(fixture.db, "SELECT k, max(x) FROM t GROUP BY k", code);
     }},
    {kMetadataUnavailable,
     [](FallbackCode code) {
       Fixture fixture;
       const Authorizer authorizer(fixture.db, SQLITE_DENY, SQLITE_PRAGMA, "table_xinfo");
       CheckCode(fixture.db, kQuery, code);
     }},
    {kUnsupportedHost,
     [](FallbackCode code) {
       // The host is probed on a connection of its own, which an automatic extension also reaches.
       const auto override_sums = [](sqlite3* db, char**, const sqlite3_api_routines*) {
         for (const char* name : {"sum", "total"})
           sqlite3_create_function(
               db, name, 1, SQLITE_UTF8, nullptr, [](sqlite3_context*, int, sqlite3_value**) {},
               nullptr, nullptr);
         return SQLITE_OK;
       };
       const auto entry_point = reinterpret_cast<void (*)()>(+override_sums);
       // A new table of routines is a new library, which has not been probed.
       const Database initializer;
       static const sqlite3_api_routines api = *GetLinkedApi();
       sqlite3_reset_auto_extension();
       sqlite3* db = nullptr;
       sqlite3_open(":memory:", &db);
       sqlite3_auto_extension(entry_point);
       const absl::Cleanup cancel = [&] {
         sqlite3_cancel_auto_extension(entry_point);
         sqlite3_close(db);
       };
       REQUIRE(sqlite3_hashagg_init(db, nullptr, &api) == SQLITE_OK);
       const StatementResult result =
           RunStatement(db,
                        "SELECT count(*) FROM hashagg_explain('SELECT DISTINCT name FROM "
                        "sqlite_master') WHERE code = " +
                            QuoteCode(code));
       CHECK(result.rows == RunStatement(db, "SELECT 1").rows);
     }},
    {kOutOfMemory,
     [](FallbackCode code) {
       // faults_test.cc fails each allocation of a whole query.
       CHECK(TryPath(kQueryError, [] { throw std::bad_alloc(); }).error().code == code);
     }},
    {kTooManyInputs,
     [](FallbackCode code) {
       Fixture fixture;
       sqlite3_limit(fixture.db.get(), SQLITE_LIMIT_FUNCTION_ARG, 3);
       CheckCode(fixture.db, "SELECT k, sum(x), sum(v), max(id) FROM t GROUP BY k", code);
     }},
    {kLengthLimit,
     [](FallbackCode code) {
       Fixture fixture;
       sqlite3_limit(fixture.db.get(), SQLITE_LIMIT_LENGTH, 2000);
       CheckCode(fixture.db, "SELECT x, group_concat(name) FROM t GROUP BY x", code);
     }},
    {kDamagedPage,
     [](FallbackCode code) {
       Fixture fixture;
       DamageLeaf(fixture);
       Database reopened(fixture.directory.File("a.db"));
       CheckCode(reopened, kQuery, code);
     }},
    {kUnreadablePage,
     [](FallbackCode code) {
       Fixture fixture;
       fixture.db.Execute("UPDATE u SET k = zeroblob(9000) WHERE id = 1");
       sqlite3_limit(fixture.db.get(), SQLITE_LIMIT_LENGTH, 2000);
       CheckCode(fixture.db, "SELECT id % 2, max(k) FROM u WHERE id + 0 > 1 AND k > 0 GROUP BY 1",
                 code);
     }},
    {kAggregateError,
     [](FallbackCode code) {
       Fixture fixture;
       Configure(fixture.db, "direct_scan", 0);
       CheckCode(fixture.db, "SELECT k, median(name) FROM t GROUP BY k", code);
     }},
};

TEST_CASE("Each fallback code is reached, with SQLite's result", "[fallback]") {
  for (const SqlCase& test : ListSqlCases()) {
    if (test.code == kJsonSubtype && SkipIfHostOlderThan(3'038'000, "built-in JSON")) continue;
    Fixture fixture;
    fixture.db.Execute(test.setup_sql);
    CheckCode(fixture.db, test.query_sql, test.code);
  }
  for (const ApiCase& test : kApiCases) test.check(test.code);
}

TEST_CASE("Each compatibility rule applies to its reproducer", "[fallback]") {
  for (const CompatibilityRule& rule : GetCompatibilityRules()) {
    if (sqlite3_libversion_number() < rule.first_version ||
        sqlite3_libversion_number() > rule.last_version)
      continue;
    const TempDirectory directory;
    Database db(directory.File("a.db"));
    db.Execute(std::string(rule.setup_sql));
    CheckCode(db, std::string(rule.query_sql), rule.code);
  }
}

TEST_CASE("Each fallback code has a test, and a row under its category in the manual",
          "[fallback]") {
  constexpr const char* kHeadings[] = {"Unsupported", "Unprofitable", "SQLite compatibility",
                                       "Environment", "Limits",       "Data"};
  std::set<std::string> expected_rows;
  for (const FallbackCodeInfo& info : GetFallbackCodes()) {
    CAPTURE(info.name);
    expected_rows.insert(
        absl::StrCat(kHeadings[std::to_underlying(info.category)], ": ", std::string(info.name)));
    CHECK((info.category == FallbackCategory::kCompatibility
               ? std::ranges::contains(GetCompatibilityRules(), info.code, &CompatibilityRule::code)
               : std::ranges::contains(ListSqlCases(), info.code, &SqlCase::code) ||
                     std::ranges::contains(kApiCases, info.code, &ApiCase::code)));
  }
  std::set<std::string> rows;
  std::ifstream manual(HASHAGG_SOURCE_DIR "/docs/tuning.md");
  std::string heading;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with('#')) heading = line.starts_with("### ") ? line.substr(4) : "";
    if (!heading.empty() && line.starts_with("| `"))
      rows.insert(heading + ": " + line.substr(3, line.find('`', 3) - 3));
  }
  CHECK(rows == expected_rows);
}

}  // namespace
}  // namespace hashagg::test
