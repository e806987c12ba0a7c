// An ORDER BY that SQLite moves into a grouping from a subquery or a compound.
#include <string>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

TEST_CASE("DISTINCT keeps the ORDER BY of a flattened subquery", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(
      "CREATE TABLE t(a INT, c TEXT, id INT, PRIMARY KEY(a DESC, id DESC)) WITHOUT ROWID;"
      "INSERT INTO t VALUES (7, 'z', 100), (3, 'k', 71), (5, NULL, 2), (3, 'zz', 1);"
      "CREATE INDEX i ON t(id, c DESC)");
  const std::string order = GENERATE("c DESC", "c", "id DESC", "id, c DESC NULLS FIRST", "a");
  const std::string sql = "SELECT DISTINCT a FROM (SELECT a FROM t ORDER BY " + order + ")";
  CAPTURE(sql);
  CHECK(db.Hashed(sql) == db.Query(sql));
}

TEST_CASE("A compound's ORDER BY may reverse the loop of an arm", "[plan]") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute(
      "CREATE TABLE t(a INT, b TEXT, e INT);"
      "INSERT INTO t VALUES (1, 'first', 9), (1, 'second', 9), (2, 'third', 9);"
      "CREATE INDEX i ON t(a DESC, a, e)");
  const std::string filter = GENERATE("a IN (1, 1, 1)", "a IN (1, 2)", "a = 1");
  const std::string tail = GENERATE("UNION ALL SELECT a, count(*) FROM t GROUP BY 1",
                                    "UNION SELECT 1, 2", "EXCEPT SELECT 1, 2");
  const std::string sql = "SELECT e, group_concat(b) FROM t WHERE " + filter + " GROUP BY 1 " +
                          tail + " ORDER BY 1 DESC";
  CAPTURE(sql);
  CHECK(db.Hashed(sql) == db.Query(sql));
}

}  // namespace
}  // namespace hashagg::test
