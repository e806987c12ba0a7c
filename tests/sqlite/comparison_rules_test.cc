// Comparisons and conversions that depend on the connection or on the host's version.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <string_view>

#include "tests/api/support.h"

namespace hashagg::test {
namespace {

// Compares as `name` does, except that the letter z equals y. No fixed sample would show that.
void ReplaceCollation(Database& db, const char* name, int encoding = SQLITE_UTF8) {
  const auto compare = [](void* data, int left_size, const void* left, int right_size,
                          const void* right) {
    const std::string_view collation = static_cast<const char*>(data);
    const auto normalize = [&](const void* bytes, int size) {
      std::string text(static_cast<const char*>(bytes), size);
      if (collation == "NOCASE") absl::AsciiStrToLower(&text);
      if (collation == "RTRIM") text.erase(text.find_last_not_of(' ') + 1);
      std::ranges::replace(text, 'z', 'y');
      return text;
    };
    return normalize(left, left_size).compare(normalize(right, right_size));
  };
  REQUIRE(sqlite3_create_collation(db.get(), name, encoding, const_cast<char*>(name), compare) ==
          SQLITE_OK);
}

TEST_CASE("A replaced collation is noticed wherever it compares", "[comparisons]") {
  const char* name = GENERATE("BINARY", "NOCASE", "RTRIM");
  const TempDirectory directory;
  Database db(directory.File("test.db"));
  db.Execute(absl::StrCat("CREATE TABLE t(g, s TEXT COLLATE ", name,
                          "); INSERT INTO t VALUES (1, 'z'), (1, 'y'), (2, 'z')"));
  const char* queries[] = {
      "SELECT s, count(*) FROM t GROUP BY s", "SELECT g, count(DISTINCT s) FROM t GROUP BY g",
      "SELECT g, min(s) FROM t GROUP BY g", "SELECT g, count(*) FROM t WHERE s = 'y' GROUP BY g"};
  std::vector<Rows> original_results;
  for (const char* sql : queries) {
    original_results.push_back(db.Hashed(sql));
    CHECK(db.LastPath() == "direct");
  }
  ReplaceCollation(db, name);
  for (size_t i = 0; i < std::size(queries); ++i) {
    CAPTURE(name, queries[i]);
    CHECK(db.Query(queries[i]) != original_results[i]);
    CHECK(db.Hashed(queries[i]) == db.Query(queries[i]));
  }

  db.Execute(CreateSql("temp.h", "SELECT s, count(*) FROM t WHERE g = 2 GROUP BY s"));
  CHECK(Number(db, "SELECT count(*) FROM t CROSS JOIN h ON h.s = t.s") == 3);
}

TEST_CASE("A collation that is replaced for UTF-16 only is noticed", "[comparisons]") {
  Database db;
  db.Execute(
      "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t(s COLLATE NOCASE); INSERT INTO t VALUES ('z'), "
      "('y')");
  const char* sql = "SELECT s, count(*) FROM t GROUP BY s";
  CHECK(db.Hashed(sql).size() == 2);
  CHECK(db.LastPath() == "feed");
  ReplaceCollation(db, "NOCASE", SQLITE_UTF16LE);
  CHECK(db.Hashed(sql) == Rows{"'z'|2"});
}

TEST_CASE("COLLATE in a bound of BETWEEN reaches the enclosing comparison as in the host",
          "[comparisons]") {
  const TempDirectory directory;
  Database db(directory.File("test.db"));
  db.Execute("CREATE TABLE t(k, s TEXT); INSERT INTO t VALUES (1, 'a'), (1, 'A')");
  for (const char* sql :
       {"SELECT k, count(*) FROM t WHERE (s BETWEEN 'a' COLLATE NOCASE AND 'z') || s = '1a' GROUP "
        "BY k",
        "SELECT count(*) FROM t GROUP BY (s NOT BETWEEN '' AND 'z' COLLATE NOCASE) || s",
        "SELECT k, count(DISTINCT (s COLLATE NOCASE BETWEEN '' AND 'z') || s) FROM t GROUP BY k"}) {
    CAPTURE(sql);
    CHECK(db.Hashed(sql) == db.Query(sql));
    CHECK(db.LastPath() == "direct");
  }
}

TEST_CASE("A join finds the rowid -2^63 by a real only if the host does", "[comparisons]") {
  const TempDirectory directory;
  Database db(directory.File("test.db"));
  db.Execute(
      "CREATE TABLE t(k, r); INSERT INTO t VALUES (1, -9223372036854775808.0), (2, 1.0);"
      "CREATE TABLE u(id INTEGER PRIMARY KEY, label); INSERT INTO u VALUES (1, 'one')");
  const char* queries[] = {
      "SELECT label, count(*) FROM t CROSS JOIN u ON id = r GROUP BY label",
      "SELECT label, count(*) FROM (SELECT * FROM t LEFT JOIN u ON id = r) GROUP BY label"};
  for (const char* sql : queries) {
    CHECK(db.Hashed(sql) == db.Query(sql));
    CHECK(db.LastPath() == "direct");
  }
  db.Execute("INSERT INTO u VALUES (-9223372036854775808, 'minimum')");
  for (const char* sql : queries) CHECK(db.Hashed(sql) == db.Query(sql));
}

TEST_CASE("Reals become text with the connection's number of digits", "[comparisons]") {
  constexpr int kFpDigitsOption = 1023;
  const TempDirectory directory;
  Database db(directory.File("test.db"));
  db.Execute(
      "CREATE TABLE t(k, r REAL, s TEXT); INSERT INTO t VALUES (1, 123456.0, '123456.0'), (1, "
      "123457.0, '')");
  const bool has_option = sqlite3_db_config(db.get(), kFpDigitsOption, 5, nullptr) == SQLITE_OK;
  CHECK(db.Hashed("SELECT count(*) FROM t GROUP BY CAST(r AS TEXT)") ==
        (has_option ? Rows{"2"} : Rows{"1", "1"}));
  for (const char* aggregate :
       {"group_concat(r)", "json_group_array(r)", "max(r || '')", "max(length(r))",
        "sum(r LIKE '%e%')", "max(substr(r, 2))", "max(upper(r))", "max(trim(r))",
        "max(instr(r, 'e'))", "max(CAST(r AS BLOB))", "max(replace(r, '1', '2'))", "sum(s = +r)",
        "max(r) || ''"}) {
    const std::string sql = absl::StrCat("SELECT k, ", aggregate, " FROM t GROUP BY k");
    CAPTURE(sql);
    CHECK(db.Hashed(sql) == db.Query(sql));
    CHECK(db.LastPath() != "native");
  }
  db.Hashed("SELECT k, sum(r) FROM t GROUP BY k");
  CHECK(db.LastPath() == "direct");
}

}  // namespace
}  // namespace hashagg::test
