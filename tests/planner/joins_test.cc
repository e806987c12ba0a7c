// The printed plans of joins and subqueries, and their results at several thread counts.
#include <algorithm>
#include <string>

#include "tests/api/support.h"
#include "tests/support/skip.h"

namespace hashagg::test {
namespace {

// Sums of `amount` depend on the order of rows. Customers above 190 have no orders.
constexpr char kSchema[] = R"(
  PRAGMA synchronous = OFF;
  CREATE TEMP VIEW numbers AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i FROM n;
  CREATE TABLE regions(id INTEGER PRIMARY KEY, name TEXT);
  CREATE TABLE customers(id INTEGER PRIMARY KEY, code TEXT UNIQUE, region INT);
  CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, code TEXT, kind INT, amount REAL, note TEXT);
  CREATE TABLE tags(code TEXT, tag INT);
  INSERT INTO regions SELECT i, 'region ' || (i % 4) FROM numbers WHERE i <= 9;
  INSERT INTO customers SELECT i, 'c' || (i * 37 % 211), nullif(i % 10, 0) FROM numbers WHERE i <= 200;
  INSERT INTO orders SELECT i, nullif(i * 7919 % 191, 0), 'c' || (i * 31 % 223), i % 5, iif(i % 3, 1e17, -1e17) / (i * 37 % 1009 + 1), printf('%.100c', 'x') FROM numbers;
  INSERT INTO tags SELECT 'c' || (i % 150), i % 7 FROM numbers WHERE i <= 400;
  CREATE INDEX orders_customer ON orders(customer);
  CREATE INDEX orders_code ON orders(code))";

struct Shop {
  Shop() { db.Execute(kSchema); }

  // Returns the first alternative of the last grouping, without its HashAggregate.
  std::string PrintPlan(const std::string& sql) {
    Cursor cursor(db, "SELECT plan FROM hashagg_explain(" + Quote(sql) + ")");
    std::string plan;
    while (cursor.Step())
      plan = reinterpret_cast<const char*>(sqlite3_column_text(cursor.get(), 0));
    const size_t begin = std::min(plan.find('\n'), plan.size());
    return plan.substr(begin, plan.find("\n  else ") - begin);
  }

  void CheckResult(const std::string& sql, const std::string& path = "direct") {
    CAPTURE(sql);
    const Rows expected = db.Query(sql);
    REQUIRE(GetError(expected).empty());
    for (const int thread_count : {1, 4}) {
      Configure(db, "threads", thread_count);
      CHECK(db.Hashed(sql) == expected);
      CAPTURE(db.Query("SELECT reason FROM hashagg_last_run"));
      CHECK(db.LastPath() == path);
    }
  }

  void CheckPlan(const std::string& sql, const std::string& expected_plan,
                 const std::string& path = "direct") {
    CheckResult(sql, path);
    CHECK(PrintPlan(sql) == expected_plan);
  }

  TempDirectory directory;
  Database db{directory.File("a.db")};
};

TEST_CASE_METHOD(Shop, "A parent-first join scans the children", "[joins]") {
  CheckPlan(
      "SELECT c.id, sum(amount) FROM customers c CROSS JOIN orders o ON o.code = c.code GROUP BY "
      "c.id",
      R"(
  Project [c.id, amount]
    HashJoin unique [o.code = c.code]
      PageScan orders [code, amount]
      PageScan customers [rowid, code])");
}

TEST_CASE_METHOD(Shop, "A parent LEFT JOIN its children keeps parents with none", "[joins]") {
  CheckPlan(
      "SELECT c.id, c.region, count(o.id), group_concat(amount) FROM customers c LEFT JOIN orders "
      "o ON o.customer = c.id AND kind < 4 GROUP BY c.id",
      R"(
  Project [c.id, o.id, amount, c.region]
    HashJoin right unique [o.customer = c.id]
      Filter [kind < 4]
        PageScan orders [rowid, customer, kind, amount]
      PageScan customers [rowid, region])");
  CheckResult(
      "SELECT region, count(*), count(kind) FROM customers c LEFT JOIN orders o ON o.customer = "
      "c.id AND region > 2 WHERE kind IS NOT 1 GROUP BY 1");
  CheckResult(
      "SELECT c.id, count(kind) FROM customers c LEFT JOIN orders o ON o.customer = c.id AND 0 "
      "GROUP BY c.id");
}

TEST_CASE_METHOD(Shop, "A lookup of a lookup is joined into the build side", "[joins]") {
  CheckPlan(
      "SELECT name, count(*) FROM orders o CROSS JOIN customers c ON c.id = o.customer CROSS JOIN "
      "regions r ON r.id = region WHERE name > 'region 0' GROUP BY 1",
      R"(
  Project [name]
    HashJoin unique [o.customer = c.id]
      PageScan orders index=orders_customer [customer]
      HashJoin unique [region = r.id]
        PageScan customers [rowid, region]
        Filter [name > 'region 0']
          PageScan regions [rowid, name])");
}

TEST_CASE_METHOD(Shop, "Rows are sorted into the order of SQLite's loops where it matters",
                 "[joins]") {
  CheckPlan(
      "SELECT tag, kind, group_concat(o.id) FROM tags t CROSS JOIN orders o ON o.code = t.code "
      "GROUP BY 1, 2",
      R"(
  Project [tag, kind, o.id]
    HashJoin [t.code = o.code]
      PageScan tags [code, tag]
      PageScan orders [rowid, code, kind])");
  CheckPlan("SELECT kind, sum(amount), id FROM orders WHERE code > 'c1' GROUP BY kind", R"(
  Project [kind, amount, id] ordering=sorted[orders.code]
    Filter [code > 'c1']
      PageScan orders [rowid, code, kind, amount])");
  CheckResult("SELECT DISTINCT kind, customer % 3 FROM orders WHERE code > 'c1'");
  CheckResult(
      "SELECT tag, sum(amount) FROM tags t CROSS JOIN customers c USING (code) CROSS JOIN orders o "
      "ON o.customer = c.id GROUP BY 1");
}

TEST_CASE_METHOD(Shop, "A LEFT JOIN repeats a row for each of its matches", "[joins]") {
  CheckResult(
      "SELECT kind, tag, count(*), max(o.id) FROM orders o LEFT JOIN tags t ON t.code = o.code AND "
      "kind > 1 AND tag < 5 GROUP BY 1, 2");
}

TEST_CASE_METHOD(Shop, "Subqueries become hash tables", "[joins]") {
  CheckPlan(
      "SELECT region, count(*) FROM customers c WHERE (SELECT count(*) FROM orders WHERE customer "
      "= c.id AND kind = 1) > 20 GROUP BY 1",
      R"(
  Project [region]
    Filter [(SELECT count(*) FROM orders WHERE customer = c.id AND kind = 1) > 20]
      PageScan customers [rowid, region]
    SubqueryBuild aggregate [c.id = customer]
      Filter [kind = 1]
        PageScan orders [customer, kind])");
  for (const char* expression :
       {"(SELECT region FROM customers WHERE id = customer)",
        "customer IN (SELECT id FROM customers WHERE region > 4)",
        "customer NOT IN (SELECT region FROM customers WHERE id > 5)",
        "customer NOT IN (SELECT region FROM customers WHERE id < 0)",
        "EXISTS (SELECT 1 FROM customers c WHERE c.code = o.code AND region = kind LIMIT 1)",
        "(SELECT sum(id) FROM customers c WHERE c.code = o.code GROUP BY c.code) IS NULL",
        "kind IN (SELECT tag FROM tags JOIN regions ON id = tag + 6)"})
    CheckResult(
        absl::StrCat("SELECT ", expression, ", count(*), sum(amount) FROM orders o GROUP BY 1"));
}

TEST_CASE_METHOD(Shop, "A grouped subquery is computed once and joined", "[joins]") {
  CheckResult(
      "WITH f AS (SELECT customer, min(amount) AS least FROM orders GROUP BY 1) SELECT kind, "
      "sum(amount = least) FROM orders JOIN f USING (customer) GROUP BY 1",
      "direct+direct");
}

TEST_CASE_METHOD(Shop, "A correlated aggregate is hashed in a query with no grouping", "[joins]") {
  const std::string select =
      "SELECT id, (SELECT sum(amount) FROM orders WHERE customer = c.id) AS total FROM customers c";
  CheckPlan(select, R"(
  Project [id, (SELECT sum(amount) FROM orders WHERE customer = c.id)]
    PageScan customers index=sqlite_autoindex_customers_1 [rowid]
    SubqueryBuild aggregate [c.id = customer]
      PageScan orders [customer, amount])");
  CheckResult(select + " ORDER BY region DESC");
  CheckResult(select + " ORDER BY total NULLS FIRST, region LIMIT 7 OFFSET 2");
  CheckResult(
      "SELECT code, (SELECT count(*) FROM orders WHERE customer = c.id AND kind = 1) FROM "
      "customers "
      "c ORDER BY code");
  CheckResult(select + " LIMIT 3", "native");
  CheckResult(select + " WHERE id = 3", "native");
}

TEST_CASE_METHOD(Shop, "SQLite computes the max of a column that WHERE equates", "[joins]") {
  db.Execute(
      "CREATE TABLE mixed(code PRIMARY KEY) WITHOUT ROWID; INSERT INTO mixed VALUES (1), ('1')");
  const std::string subquery = "(SELECT max(m.code) FROM mixed m WHERE m.code = r.id)";
  CheckResult("SELECT " + subquery + " FROM regions r", "native");
  CheckResult("SELECT " + subquery + ", count(*) FROM regions r GROUP BY 1", "feed");
}

TEST_CASE_METHOD(Shop, "A UNION ALL scans its arms in turn", "[joins]") {
  db.Execute(
      "CREATE TABLE archive AS SELECT * FROM orders WHERE id % 3 = 0 ORDER BY id DESC;"
      "CREATE TABLE nothing_yet AS SELECT * FROM orders LIMIT 0;"
      "CREATE VIEW everything AS SELECT 1 AS age, * FROM archive WHERE kind > 0 UNION ALL "
      "SELECT 2, * FROM nothing_yet UNION ALL SELECT 3, * FROM orders");
  CheckPlan("SELECT age % 2, sum(amount) FROM everything GROUP BY 1", R"(
  Project [age % 2, amount]
    UnionAll everything
      Filter [kind > 0]
        PageScan archive [kind, amount]
      PageScan nothing_yet [amount]
      PageScan orders [amount])");
  CheckResult("SELECT kind, count(*) FROM everything WHERE amount > 0 GROUP BY 1");
  CheckResult("SELECT DISTINCT kind, customer % 7 FROM everything");
  const std::string padded =
      "SELECT code, count(*) FROM (SELECT code FROM archive UNION ALL SELECT '5' FROM archive) ";
  CheckResult(padded + "GROUP BY 1");
  CheckResult(padded + "WHERE code <> 5 GROUP BY 1", "feed");
  CheckResult(
      "SELECT region, sum(amount) FROM everything e CROSS JOIN customers c ON c.id = e.customer "
      "GROUP BY 1");
  CheckResult("SELECT kind, sum(amount) FROM everything WHERE customer = 5 GROUP BY 1", "feed");
  CheckResult(
      "SELECT k, count(*) FROM (SELECT kind AS k FROM archive UNION ALL SELECT code FROM archive) "
      "GROUP BY 1",
      "feed");
}

TEST_CASE_METHOD(Shop, "A hashed subquery is not discarded for the native query", "[joins]") {
  CheckResult(
      "SELECT c.id, sum(kind) FROM customers c JOIN orders ON customer = c.id WHERE c.id IN "
      "(SELECT customer FROM orders NOT INDEXED GROUP BY 1 HAVING max(id) = 20000) GROUP BY c.id",
      "direct+direct");
}

TEST_CASE_METHOD(Shop, "A view's lookup by rowid does not convert its key", "[joins]") {
  db.Execute(
      "CREATE VIEW named AS SELECT CAST(kind AS TEXT) AS kind, amount, code, CASE WHEN kind > 1 "
      "THEN "
      "(SELECT name FROM regions WHERE id = substr(code, 2)) ELSE code END AS name, (SELECT name "
      "FROM regions r WHERE r.id = code) AS region FROM (SELECT * FROM orders);"
      "UPDATE orders SET code = kind WHERE id % 3 = 0");
  CheckResult("SELECT name, count(*), sum(amount) FROM named GROUP BY name");
  CheckResult("SELECT region, code, typeof(code), sum(amount) FROM named GROUP BY code");
}

TEST_CASE_METHOD(Shop, "SQLite's own search is kept where it reads few rows", "[joins]") {
  CheckResult(
      "SELECT kind, sum(region) FROM customers c CROSS JOIN orders ON customer = c.id WHERE c.id = "
      "5 GROUP BY 1",
      "feed");
  CheckResult(
      "SELECT region, count(*) FROM customers c WHERE c.id < 4 AND EXISTS (SELECT 1 FROM orders "
      "WHERE customer = c.id) GROUP BY 1",
      "feed");
}

TEST_CASE_METHOD(Shop, "A range of an index reads only its own pages", "[joins]") {
  db.Execute("CREATE INDEX orders_kind ON orders(kind DESC, customer)");
  CheckPlan("SELECT count(*), max(id) FROM orders WHERE kind = '2' AND customer BETWEEN 20 AND 150",
            R"(
  Project [id]
    Filter [kind = '2', customer BETWEEN 20 AND 150]
      PageScan orders index=orders_kind [rowid, customer, kind] kind='2' customer>=20 customer<=150)");
  CheckResult("SELECT count(*), min(id) FROM orders WHERE kind >= 1 AND kind < 3.5");
}

TEST_CASE_METHOD(Shop, "A reader's LIMIT, IN and constant expression reach the query", "[joins]") {
  if (SkipIfHostOlderThan(3'038'000, "sqlite3_vtab_in")) return;
  const std::string sql = "SELECT customer, count(*) AS n FROM orders GROUP BY customer";
  db.Execute(CreateSql("temp.h", sql));
  const auto count_groups = [&](const std::string& clause) {
    CAPTURE(clause);
    CHECK(db.Query("SELECT * FROM h " + clause) ==
          db.Query(absl::StrCat("SELECT * FROM (", sql, ") ", clause)));
    return Number(db, "SELECT groups FROM hashagg_last_run");
  };
  CHECK(count_groups("LIMIT 3") <= 3);
  CHECK(count_groups("WHERE customer IN (150, 7, '8')") == 3);
  CHECK(count_groups("WHERE customer = 3 + 4") == 1);
  CHECK(count_groups("WHERE customer IS 3 + 4") == 1);
  CHECK(count_groups("WHERE customer IS nullif(1, 1)") == 191);
}

}  // namespace
}  // namespace hashagg::test
