// A computed column of a hashagg table in a comparison with a TEXT column.
#include "tests/api/support.h"

namespace hashagg::test {
namespace {

struct ComputedKeys {
  ComputedKeys() {
    const char* query =
        "SELECT status / 100 AS class, substr(status, 1, 1) AS digit, count(*) AS n FROM t GROUP "
        "BY 1";
    for (Database* connection : {&db, &oracle}) {
      connection->Execute(
          "CREATE TABLE t(status INT); INSERT INTO t VALUES (200), (404);"
          "CREATE TABLE labels(class TEXT, code INT, untyped); INSERT INTO labels VALUES ('2', 2, "
          "'2'), ('4', 4, 4);"
          "CREATE TEMP VIEW joined AS SELECT n FROM h JOIN labels USING (class)");
    }
    db.Execute(CreateSql("temp.h", query));
    oracle.Execute(absl::StrCat("CREATE TEMP VIEW h AS ", query));
  }

  Database db;
  Database oracle;
};

TEST_CASE_METHOD(ComputedKeys,
                 "Comparing computed numbers with TEXT is an error that names the column",
                 "[tables]") {
  const char* sql = GENERATE(
      "SELECT * FROM h JOIN labels USING (class)", "SELECT * FROM labels NATURAL LEFT JOIN h",
      "SELECT * FROM labels l CROSS JOIN h ON h.class >= l.class", "SELECT * FROM joined",
      "SELECT * FROM h WHERE class IN (SELECT class FROM labels)",
      "SELECT * FROM labels WHERE class IN (SELECT class FROM h)",
      "SELECT * FROM h WHERE class = CAST(2 AS TEXT)",
      "SELECT CASE l.class WHEN h.class THEN 1 END FROM h, labels l",
      "WITH c(x) AS (SELECT class FROM h) SELECT * FROM c, labels WHERE (x, 1) = (class, 1)",
      "INSERT INTO t SELECT n FROM h JOIN labels USING (class) RETURNING *",
      "CREATE TABLE copy AS SELECT n FROM h JOIN labels USING (class)",
      "UPDATE labels SET code = 0, untyped = (SELECT n FROM h WHERE h.class = labels.class)",
      "UPDATE OR IGNORE labels AS l SET code = n FROM h WHERE h.class = l.class",
      "DELETE FROM labels WHERE class IN (SELECT class FROM h)");
  CAPTURE(sql);
  CHECK(GetError(oracle.Query(sql)).empty());
  CheckError(db.Query(sql), "the column class holds numbers");
}

TEST_CASE_METHOD(ComputedKeys, "Other comparisons give the rows of a view", "[tables]") {
  const char* sql =
      GENERATE("SELECT * FROM h JOIN labels l ON +h.class = l.class",
               "SELECT * FROM h JOIN labels l ON digit = l.class",
               "SELECT * FROM h JOIN labels ON h.class = code",
               "SELECT * FROM h JOIN labels ON h.class = untyped",
               "UPDATE labels SET class = h.class FROM h WHERE h.class = code RETURNING code");
  CAPTURE(sql);
  const Rows expected = oracle.Query(sql);
  CHECK((!expected.empty() && GetError(expected).empty()));
  CHECK(db.Query(sql) == expected);
}

}  // namespace
}  // namespace hashagg::test
