#include "extension/sqlite/catalog.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <array>

#include "core/common/fallback.h"
#include "extension/sqlite/explain.h"
#include "extension/sqlite/query_plan.h"
#include "extension/sqlite/statement.h"
#include "tests/sqlite/authorizer.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"

namespace hashagg::test {
namespace {

struct Session {
  explicit Session(Database& db) : catalog(db.get()) {}

  const Relation& Find(const std::string& schema, const std::string& name) {
    return catalog.Find(schema, name,
                        [&](const std::string& read) { read_schemas.push_back(read); });
  }

  Catalog catalog;
  std::vector<std::string> read_schemas;
};

std::string GetAffinityName(Affinity affinity) {
  constexpr std::array kNames = {"none", "blob", "text", "numeric", "integer", "real"};
  return kNames[static_cast<int>(affinity)];
}

std::string FormatDescription(const TableLayout& layout) {
  std::vector<std::string> parts;
  for (const StoredColumn& column : layout.columns) {
    std::string part = absl::StrCat(GetAffinityName(column.affinity), "@", column.field);
    if (column.collation != "BINARY") part += " " + column.collation;
    if (column.is_rowid) part += " rowid";
    if (column.has_default) part += " default";
    if (!column.generated_sql.empty()) part += " as " + column.generated_sql;
    parts.push_back(part);
  }
  if (layout.without_rowid) parts.push_back("key " + absl::StrJoin(layout.primary_key, " "));
  return absl::StrJoin(parts, ", ");
}

std::string FormatDescription(const IndexLayout& index) {
  std::string text = absl::StrCat(index.unique ? "unique " : "", index.partial ? "partial " : "",
                                  index.key_count, " of");
  for (const IndexField& field : index.fields) {
    absl::StrAppend(&text, " ", field.column, field.descending ? "v" : "",
                    field.collation == "BINARY" ? "" : field.collation);
  }
  return text;
}

std::string FormatDescription(const ExprType& type) {
  return absl::StrCat(GetAffinityName(type.affinity), type.collation.empty() ? "" : " ",
                      type.collation, type.explicit_collation ? "!" : "");
}

// The root page that SQLite opens last for `sql`.
uint32_t FindOpenedRootPage(Database& db, const std::string& sql) {
  uint32_t root = 0;
  for (const Instruction& instruction : ExplainBytecode(db.get(), sql)) {
    if (instruction.opcode == "OpenRead") root = instruction.p2;
  }
  return root;
}

TEST_CASE("The catalog maps each column to its record field") {
  const auto [definition, layout] = GENERATE(table<std::string, std::string>({
      {"(a, b TEXT COLLATE NOCASE, c FLOAT DEFAULT 1)", "blob@0, text@1 NOCASE, real@2 default"},
      {"(a, b INTEGER PRIMARY KEY, c)", "blob@0, integer@-1 rowid, blob@2"},
      {"(a INTEGER, PRIMARY KEY(a DESC))", "integer@-1 rowid"},
      {"(a INTEGER PRIMARY KEY DESC)", "integer@0"},
      {"(a INT PRIMARY KEY, rowid TEXT)", "integer@0, text@1"},
      {"(a ANY, strict \"\")", "numeric@0, numeric@1"},
      {"(a ANY, b INT) /* ) */ STRICT", "blob@0, integer@1"},
      {"(a INTEGER PRIMARY KEY, b) WITHOUT ROWID", "integer@0, blob@1, key 0"},
      {"(a, b AS (a), c, d, PRIMARY KEY(d, c, d COLLATE NOCASE)) WITHOUT ROWID",
       "blob@3, blob@-1 as a, blob@1, blob@0, key 3 2 3"},
      {"(a DECIMAL(1, 2) CHECK (CAST(a AS INT)), b AS (1) STORED,"
       " c TEXT GENERATED ALWAYS AS ( max(a, ')') -- note\n), d)",
       "numeric@0, blob@1, text@-1 as max(a, ')'), blob@2"},
  }));
  Database db;
  db.Execute("CREATE TABLE \"t (\"" + definition);
  Session session(db);
  const Relation& relation = session.Find("", "T (");
  CHECK(relation.root_page == FindOpenedRootPage(db, "SELECT * FROM \"t (\" NOT INDEXED"));
  CHECK(FormatDescription(session.catalog.GetLayout(relation)) == layout);
}

TEST_CASE("The catalog describes indexes") {
  Database db;
  db.Execute(
      "CREATE TABLE t(a, b UNIQUE); CREATE INDEX i ON t(b DESC, a + 1 COLLATE RTRIM) WHERE a;"
      "CREATE TABLE w(a, b, c, PRIMARY KEY(b COLLATE NOCASE DESC)) WITHOUT ROWID;"
      "CREATE INDEX j ON w(c)");
  Session session(db);
  Catalog& catalog = session.catalog;
  const Relation& t = session.Find("", "t");
  const Relation& w = session.Find("", "w");
  CHECK(FormatDescription(catalog.GetIndexLayout(t, "i")) == "partial 2 of 1v -2 -1");
  CHECK(FormatDescription(catalog.GetIndexLayout(t, "sqlite_autoindex_t_1")) == "unique 1 of 1 -1");
  CHECK(FormatDescription(catalog.GetIndexLayout(w, "")) == "unique 1 of 1vNOCASE 0 2");
  CHECK(FormatDescription(catalog.GetIndexLayout(w, "j")) == "1 of 2 1vNOCASE");
  CHECK(catalog.GetIndexLayout(w, "").root_page == w.root_page);
  CHECK(catalog.GetIndexLayout(w, "sqlite_autoindex_w_1").root_page == w.root_page);
  CHECK(catalog.GetIndexLayout(w, "j").root_page ==
        FindOpenedRootPage(db, "SELECT c FROM w INDEXED BY j"));
  CHECK_THROWS_AS(catalog.GetIndexLayout(t, ""), FallbackError);
  CHECK_THROWS_AS(catalog.GetIndexLayout(t, "j"), FallbackError);
}

TEST_CASE("The catalog searches as SQLite does, and locks only what it finds") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("ATTACH '" + directory.File("b.db") +
             "' AS b;"
             "CREATE TABLE both(m); CREATE TEMP TABLE both(t); CREATE TABLE b.far(x);"
             "CREATE TRIGGER v AFTER INSERT ON main.both BEGIN SELECT 1; END;"
             "CREATE VIEW v AS SELECT m FROM both; CREATE TABLE b.json_tree(x)");
  Session session(db);
  CHECK(session.Find("", "both").schema == "temp");
  CHECK(session.Find("", "far").schema == "b");
  CHECK(session.read_schemas == std::vector<std::string>{"temp", "b"});
  CHECK(session.Find("MAIN", "both").columns.at(0).name == "m");
  CHECK(session.Find("", "v").kind == Relation::kView);
  CHECK(session.Find("", "v").create_sql == "CREATE VIEW v AS SELECT m FROM both");
  CHECK(session.Find("", "json_tree").kind == Relation::kTable);
  CHECK(session.Find("", "json_each").kind == Relation::kOther);
  CHECK(session.Find("", "json_each").columns.back().hidden);
  CHECK(session.Find("", "sqlite_master").schema == "main");
  CHECK_THROWS_AS(session.Find("", "missing"), FallbackError);
  CHECK_THROWS_AS(session.Find("missing", "both"), FallbackError);
}

TEST_CASE("The catalog reloads a table that another connection has replaced") {
  const TempDirectory directory;
  Database db(directory.File("a.db"));
  db.Execute("CREATE TABLE t(a)");
  Database(directory.File("a.db"))
      .Execute("ALTER TABLE t RENAME TO old; CREATE TABLE t(b REAL, c)");
  Session session(db);
  const Relation& table = session.Find("", "t");
  CHECK(FormatDescription(session.catalog.GetLayout(table)) == "real@0, blob@1");
  CHECK(table.root_page == FindOpenedRootPage(db, "SELECT * FROM t"));
}

TEST_CASE("The catalog does not infer metadata that the authorizer denies or ignores") {
  const int result_code = GENERATE(SQLITE_DENY, SQLITE_IGNORE);
  Database db;
  db.Execute("CREATE TABLE t(m); CREATE TEMP TABLE t(a INT PRIMARY KEY)");
  for (const char* subject : {"sqlite_temp_master", "name", "type", "rootpage", "sql"}) {
    CAPTURE(subject);
    const Authorizer authorizer(db, result_code, SQLITE_READ, subject);
    Session session(db);
    CHECK(session.Find("", "t").kind == Relation::kOther);
    CHECK(session.Find("", "t").schema == "temp");
  }
  for (const char* pragma : {"table_xinfo", "index_list", "index_xinfo"}) {
    CAPTURE(pragma);
    const Authorizer authorizer(db, result_code, SQLITE_PRAGMA, pragma);
    Session session(db);
    CHECK_THROWS_AS(session.catalog.GetLayout(session.Find("", "t")), FallbackError);
  }
}

TEST_CASE("Probes find the affinity and collation of expressions") {
  const std::string encoding = GENERATE("UTF-8", "UTF-16le");
  const std::string from = GENERATE("t", "v", "(SELECT * FROM t LIMIT 5)", "c",
                                    "t AS o LEFT JOIN v USING (i, s, r, n, b)",
                                    "(SELECT * FROM t UNION ALL SELECT * FROM t)");
  CAPTURE(encoding, from);
  Database db;
  db.Execute("PRAGMA encoding = '" + encoding +
             "'; CREATE TABLE t(i INT, s TEXT COLLATE NOCASE, r REAL, n DATE, b);"
             "CREATE VIEW v AS SELECT i, s COLLATE NOCASE AS s, r, n, b FROM t");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"i", "integer BINARY"},
      {"s -- note", "text NOCASE"},
      {"r", "real BINARY"},
      {"n", "numeric BINARY"},
      {"b", "blob BINARY"},
      {"+s", "none NOCASE"},
      {"s || 'collate'", "none"},
      {"CAST(s AS INT)", "integer NOCASE"},
      {"s COLLATE NOCASE", "text NOCASE!"},
      {"s COLLATE BINARY", "text BINARY!"},
      {"upper(s COLLATE RTRIM)", "none RTRIM!"},
      {"i = 'x'", "none"},
      {"1", "none"},
      {"CAST(abs(?1) AS TEXT)", "text"},
      {"(SELECT u.s FROM t AS u WHERE u.i = 'x')", "text"},
      {"(SELECT CAST(r AS INT))", "integer"},
  };
  std::vector<std::string> expressions;
  expressions.reserve(cases.size());
  for (const auto& item : cases) expressions.push_back(item.first);
  const std::vector<ExprType> types =
      ProbeTypes(db.get(), "WITH c AS MATERIALIZED (SELECT * FROM v)", expressions, from);
  for (size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(cases[i].first);
    CHECK(FormatDescription(types.at(i)) == cases[i].second);
  }
}

TEST_CASE("Probes handle rowids, virtual tables and unresolvable expressions") {
  Database db;
  const char* long_name = "a_collation_with_a_long_name";
  sqlite3_create_collation(db.get(), long_name, SQLITE_UTF8, nullptr,
                           [](void*, int, const void*, int, const void*) { return 0; });
  db.Execute("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  const auto probe = [&](const std::string& expression, const std::string& from) {
    return FormatDescription(ProbeTypes(db.get(), "", {&expression, 1}, from).at(0));
  };
  CHECK(probe("rowid", "t") == "integer");
  CHECK(probe("name", "(SELECT CAST(value AS TEXT) AS name FROM json_each('[]'))") ==
        "text BINARY");
  CHECK(probe("value", "json_each('[]')") == "blob BINARY");
  CHECK(probe("'a' COLLATE rtrim", "") == "none RTRIM!");
  CHECK_THROWS_AS(probe(absl::StrCat("id COLLATE ", long_name), "t"), FallbackError);
  CHECK_THROWS_AS(probe("missing", "t"), FallbackError);
  const Authorizer authorizer(db, SQLITE_IGNORE, SQLITE_FUNCTION, "count");
  CHECK_THROWS_AS(probe("id", "t"), FallbackError);
}

TEST_CASE("A plan follows the values of its arguments") {
  Database db;
  db.Execute("CREATE TABLE t(a TEXT, b); CREATE INDEX i ON t(a)");
  const std::string sql = "SELECT b FROM t WHERE a GLOB ?1";
  for (const auto& [pattern, searches] : {std::pair("'ab*'", true), std::pair("'*ab'", false)}) {
    Statement value(db.get(), absl::StrCat("SELECT ", pattern));
    REQUIRE(value.Step());
    Arguments arguments;
    arguments.push_back(CopyHostValue(sqlite3_column_value(value.get(), 0)));
    CHECK(ExplainQueryPlan(db.get(), sql, arguments).at(0).loop.is_search == searches);
    CHECK(HasOpcode(ExplainBytecode(db.get(), sql, arguments), "SeekGE") == searches);
  }
}

}  // namespace
}  // namespace hashagg::test
