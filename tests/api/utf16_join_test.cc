// Joins on a hashagg table whose UTF-16 text the engine cannot store.
#include "tests/api/support.h"

namespace hashagg::test {
namespace {

TEST_CASE("A join keeps UTF-16 text that starts with a byte-order mark", "[tables]") {
  const std::string encoding = GENERATE("UTF-16le", "UTF-16be");
  const char* query = "SELECT k, count(*) AS n FROM t GROUP BY k";
  Database db;
  Database oracle;
  for (Database* connection : {&db, &oracle}) {
    connection->Execute("PRAGMA encoding = '" + encoding +
                        "'; CREATE TABLE t(k TEXT);"
                        "INSERT INTO t VALUES ('a'), ('a'), (''), (char(65279, 97));"
                        "CREATE TABLE probes AS SELECT k FROM t");
  }
  db.Execute(CreateSql("temp.h", query));
  db.Execute(CreateSql("temp.plain", "SELECT k, count(*) AS n FROM t WHERE k = 'a' GROUP BY k"));
  oracle.Execute(absl::StrCat("CREATE TEMP VIEW h AS ", query));
  oracle.Execute("CREATE TEMP VIEW plain AS SELECT * FROM h WHERE k = 'a'");

  const std::string table = GENERATE("h", "plain");
  const std::string sql =
      "SELECT hex(g.k), n FROM probes CROSS JOIN " + table + " g ON g.k = probes.k ORDER BY 1";
  const Rows expected = oracle.Query(sql);
  CHECK(expected.size() == (table == "h" ? 4U : 2U));
  CHECK(db.Query(sql) == expected);
}

}  // namespace
}  // namespace hashagg::test
