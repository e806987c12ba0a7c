// The probes of a connection's functions, behaviour and temporary files.
#include <absl/strings/str_cat.h>

#include <array>

#include "core/common/fallback.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/error.h"
#include "extension/sqlite/functions.h"
#include "extension/sqlite/spill_file.h"
#include "extension/sqlite/traits.h"
#include "tests/sqlite/authorizer.h"
#include "tests/sqlite/shim_vfs.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {
namespace {

void DefineScalar(Database& db, const char* name, int arguments, int flags = 0) {
  sqlite3_create_function(
      db.get(), name, arguments, SQLITE_UTF8 | flags, nullptr,
      [](sqlite3_context*, int, sqlite3_value**) {}, nullptr, nullptr);
}

std::string FormatFunctionInfo(const FunctionInfo& info) {
  if (!info.exists) return "missing";
  return absl::StrCat(info.builtin ? "builtin " : "", info.deterministic ? "deterministic " : "",
                      info.aggregate ? "aggregate " : "scalar ", info.application_overloads);
}

TEST_CASE("Functions finds the overload that SQLite would call") {
  Database db;
  DefineScalar(db, "SUM", -1);
  DefineScalar(db, "abs", 2);
  DefineScalar(db, "mine", -1);
  DefineScalar(db, "mine", 1, SQLITE_DETERMINISTIC);
  const Functions functions(db.get());
  CHECK(FormatFunctionInfo(functions.Find("max", 1)) == "builtin deterministic aggregate 0");
  CHECK(FormatFunctionInfo(functions.Find("max", 2)) == "builtin deterministic scalar 0");
  CHECK(FormatFunctionInfo(functions.Find("count", 0)) == "builtin deterministic aggregate 0");
  CHECK(FormatFunctionInfo(functions.Find("coalesce", 3)) == "builtin deterministic scalar 0");
  CHECK(FormatFunctionInfo(functions.Find("random", 0)) == "builtin scalar 0");
  CHECK(FormatFunctionInfo(functions.Find("sum", 1)) == "scalar 1");
  CHECK(FormatFunctionInfo(functions.Find("abs", 1)) == "deterministic scalar 1");
  CHECK(FormatFunctionInfo(functions.Find("mine", 1)) == "deterministic scalar 2");
  CHECK(FormatFunctionInfo(functions.Find("mine", 2)) == "scalar 2");
  CHECK(FormatFunctionInfo(functions.Find("length", 2)) == "missing");
}

TEST_CASE("Functions rejects each call that the authorizer denies or ignores") {
  const int result_code = GENERATE(SQLITE_DENY, SQLITE_IGNORE);
  const std::vector<std::pair<std::string, int>> calls = {
      {"count", 0},  {"sum", 1},  {"max", 1},        {"coalesce", 2}, {"iif", 3},
      {"likely", 1}, {"like", 2}, {"likelihood", 2}, {"date", 0},     {"group_concat", 2}};
  Database db;
  Functions functions(db.get());
  for (const auto& call : calls) {
    CAPTURE(call.first);
    const Authorizer authorizer(db, result_code, SQLITE_FUNCTION, call.first);
    CHECK_THROWS_AS(functions.RequireAuthorized(calls), FallbackError);
  }
  {
    const Authorizer authorizer(db, result_code, SQLITE_FUNCTION, "avg");
    CHECK_NOTHROW(functions.RequireAuthorized(calls));
  }
  const Authorizer authorizer(db, result_code, SQLITE_PRAGMA);
  CHECK_THROWS_AS(Functions(db.get()), FallbackError);
}

TEST_CASE("The probed behaviour is that of queries on a table") {
  Database altered;
  DefineScalar(altered, "sum", 1);
  sqlite3_limit(altered.get(), SQLITE_LIMIT_LENGTH, 1000);
  const Authorizer authorizer(altered, SQLITE_DENY, SQLITE_SELECT);
  const HostBehaviour& behaviour = ProbeHost(altered.get());
  CHECK(GetTraits(altered.get()).max_length == 1000);

  Database db;
  db.Execute("CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1e30), (1.0, 3e30), (1.0, 1.5)");
  const auto returns_row = [&](const char* sql, const char* row) {
    return db.Query(sql) == Rows{row};
  };
  CHECK(behaviour.key_expression_from_first_row ==
        returns_row("SELECT k * 1, max(v) > 0 FROM t GROUP BY k * 1", "1|1"));
  CHECK(behaviour.like_matches_blobs == returns_row("SELECT x'62' LIKE '%'", "1"));
  CHECK(behaviour.sum_drops_infinite_error ==
        returns_row("SELECT sum(1e308) IS NULL FROM t WHERE rowid < 3", "0"));
  db.Execute("DELETE FROM t WHERE rowid = 2; INSERT INTO t VALUES (1, -1e30)");
  CHECK((behaviour.summation == Summation::kCompensated) ==
        returns_row("SELECT sum(v) FROM t", "1.5"));
}

TEST_CASE("A spill file returns what was appended") {
  const ShimVfs shim("shim");
  const std::string vfs = GENERATE(as<std::string>(), kStandardVfs, "shim");
  const TempDirectory directory;
  Database db("file:" + directory.File("a.db") + "?vfs=" + vfs);
  db.Execute(absl::StrCat("PRAGMA temp_store = FILE;", GENERATE("", "CREATE TABLE t(a)")));
  bool thread_safe = false;
  const std::unique_ptr<TempFile> file = OpenSpillFile(db.get(), &thread_safe);
  CHECK(thread_safe == (vfs == kStandardVfs));

  std::vector<char> bytes(300'000);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  CHECK(file->Append(std::span(bytes).first(7)) == 0);
  CHECK(file->Append(bytes) == 7);
  CHECK(file->size() == bytes.size() + 7);
  std::vector<char> copy(bytes.size());
  file->Read(7, copy);
  CHECK((copy == bytes));
  CHECK_THROWS_AS(file->Read(8, copy), SqlError);
}

TEST_CASE("A spill file reports a full disk") {
  static sqlite3_io_methods methods;
  methods.xClose = [](sqlite3_file*) { return SQLITE_OK; };
  methods.xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_FULL; };
  ShimVfs full("full");
  full->xOpen = [](sqlite3_vfs*, const char*, sqlite3_file* file, int, int*) {
    file->pMethods = &methods;
    return SQLITE_OK;
  };
  Database db("file::memory:?vfs=full");
  db.Execute("PRAGMA temp_store = FILE");
  bool thread_safe = false;
  const std::unique_ptr<TempFile> file = OpenSpillFile(db.get(), &thread_safe);
  CHECK_THROWS_WITH(file->Append("bytes"), sqlite3_errstr(SQLITE_FULL));
}

TEST_CASE("No spill file opens if data must not be written to disk") {
  const ShimVfs shim("shim");
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("PRAGMA temp_store = FILE");
  const std::string attach = "ATTACH 'file:" + directory.File("b.db");
  SECTION("temp_store") { db.Execute("PRAGMA temp_store = MEMORY"); }
  SECTION("a database with a VFS of its own") { db.Execute(attach + "?vfs=shim' AS b"); }
  SECTION("a database with reserved bytes for a nonce in each page") {
    db.Execute(attach + "' AS b");
    int reserved = 16;
    sqlite3_file_control(db.get(), "b", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
  }
  bool thread_safe = false;
  CHECK_THROWS_AS(OpenSpillFile(db.get(), &thread_safe), FallbackError);
}

}  // namespace
}  // namespace hashagg::test
