// Two SQLite libraries in one process.
#include <sqlite3.h>

#define SQLITE_CORE
#include <sqlite3ext.h>

#include "tests/api/support.h"

extern "C" int sqlite3_hashagg_init(sqlite3*, char**, const sqlite3_api_routines*);

namespace hashagg::test {
namespace {

int second_library_call_count = 0;

// Stands in for another library: the same code through another table, which counts two routines.
const sqlite3_api_routines* GetSecondApi() {
  static const sqlite3_api_routines api = [] {
    sqlite3_api_routines routines = *GetLinkedApi();
    routines.value_type = [](sqlite3_value* value) {
      ++second_library_call_count;
      return sqlite3_value_type(value);
    };
    routines.result_int64 = [](sqlite3_context* context, sqlite3_int64 value) {
      ++second_library_call_count;
      sqlite3_result_int64(context, value);
    };
    return routines;
  }();
  return &api;
}

TEST_CASE("Each connection calls only the library that loaded hashagg into it", "[library]") {
  Database first;
  sqlite3_reset_auto_extension();
  sqlite3* second = nullptr;
  REQUIRE(sqlite3_open(":memory:", &second) == SQLITE_OK);
  REQUIRE(sqlite3_hashagg_init(second, nullptr, GetSecondApi()) == SQLITE_OK);

  for (sqlite3* db : {first.get(), second}) {
    const char* setup =
        "CREATE TABLE t(k); INSERT INTO t VALUES (1), (1), (2);"
        "CREATE VIRTUAL TABLE temp.h USING hashagg(SELECT k, count(*) FROM t GROUP BY k)";
    REQUIRE(sqlite3_exec(db, setup, nullptr, nullptr, nullptr) == SQLITE_OK);
  }
  for (const char* sql :
       {"SELECT * FROM h", "SELECT hashagg_config('threads')", "SELECT mode(k) FROM t",
        "SELECT hashagg_signature('SELECT 1')", "SELECT rows FROM hashagg_last_run"}) {
    for (sqlite3* db : {first.get(), second, first.get()}) {
      CAPTURE(sql, db == second);
      second_library_call_count = 0;
      CHECK(sqlite3_exec(db, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
      CHECK((second_library_call_count > 0) == (db == second));
    }
  }
  CHECK(sqlite3_close(second) == SQLITE_OK);
}

}  // namespace
}  // namespace hashagg::test
