// Usage: app SETUP_SQL
// Registers hashagg in both ways, and prints a hashagg_verify row for each. Then prints the row
// count and path of a ROLLUP that hashagg_prepare() runs on a connection without hashagg.
#include <hashagg.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void CheckResult(sqlite3* db, int code) {
  if (code == SQLITE_OK) return;
  fprintf(stderr, "%s: %s\n", sqlite3_errstr(code), sqlite3_errmsg(db));
  exit(1);
}

static sqlite3* OpenDatabase() {
  sqlite3* db = nullptr;
  const int code = sqlite3_open("sales.db", &db);
  CheckResult(db, code);
  return db;
}

static int PrintRow(void*, int column_count, char** values, char**) {
  for (int i = 0; i < column_count; ++i)
    printf("%s%c", values[i], i + 1 < column_count ? '|' : '\n');
  return 0;
}

static void VerifyAndClose(sqlite3* db) {
  const char* sql =
      "SELECT hashagg_version(), same, \"rows\", path "
      "FROM hashagg_verify('SELECT region, product, avg(price) FROM sales GROUP BY 1, 2')";
  CheckResult(db, sqlite3_exec(db, sql, PrintRow, nullptr, nullptr));
  CheckResult(db, sqlite3_close(db));
}

static void PrepareAndClose(sqlite3* db) {
  const char* sql =
      "SELECT region, count(*) FROM sales WHERE region IS NOT ';' GROUP BY ROLLUP(region);"
      "SELECT DISTINCT path FROM hashagg_last_run;"
      "SELECT missing FROM sales GROUP BY region";
  sqlite3_stmt* statement = nullptr;
  CheckResult(db, hashagg_prepare(db, sql, -1, 0, &statement, &sql));
  int row_count = 0;
  while (sqlite3_step(statement) == SQLITE_ROW) ++row_count;
  CheckResult(db, sqlite3_finalize(statement));

  CheckResult(db, hashagg_prepare(db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, &sql));
  while (sqlite3_step(statement) == SQLITE_ROW)
    printf("%d|%s\n", row_count, sqlite3_column_text(statement, 0));
  CheckResult(db, sqlite3_finalize(statement));

  if (hashagg_prepare(db, sql, -1, 0, &statement, nullptr) != SQLITE_ERROR ||
      statement != nullptr || strcmp(sqlite3_errmsg(db), "no such column: missing") != 0)
    CheckResult(db, SQLITE_INTERNAL);
  CheckResult(db, sqlite3_close(db));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  sqlite3* db = OpenDatabase();
  CheckResult(db, sqlite3_exec(db, argv[1], nullptr, nullptr, nullptr));
  CheckResult(db, sqlite3_hashagg_init(db, nullptr, nullptr));
  VerifyAndClose(db);

  sqlite3* without_hashagg = OpenDatabase();
  sqlite3_auto_extension((void (*)(void))sqlite3_hashagg_init);
  VerifyAndClose(OpenDatabase());
  PrepareAndClose(without_hashagg);
  return 0;
}
