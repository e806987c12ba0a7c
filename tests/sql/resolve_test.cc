#include "extension/sql/resolve.h"

#include <algorithm>
#include <fstream>

#include "core/common/fallback.h"
#include "extension/sql/printer.h"
#include "extension/sql/walk.h"
#include "tests/sql/support.h"
#include "tests/support/skip.h"

namespace hashagg::test {
namespace {

constexpr char kSchema[] = R"(
  CREATE TABLE t(a, b, v); INSERT INTO t VALUES (1,30,5), (2,20,6), (3,10,7), (1,20,2);
  CREATE TABLE u(a, c);    INSERT INTO u VALUES (1,'x'), (3,'y'), (5,'z');
  CREATE TABLE w(a, d, "true"); INSERT INTO w VALUES (3,0.5,8), (5,1.5,9), (6,2.5,0);
  CREATE TABLE one(n);     INSERT INTO one VALUES (1), (3);
)";

// Prints a query with every binding explicit: each source has a unique alias, each column is
// qualified with it, and each result alias is inlined. A wrong binding changes the result rows.
class QualifyingPrinter {
 public:
  explicit QualifyingPrinter(const Query& query)
      : query_(query),
        printer_(query, {.expr = [this](const Expr& expr) { return Qualify(expr); },
                         .source = [this](const TableRef& source) { return Qualify(source); }}) {
    ForEachSelect(*query.select, [&](const Select& select) {
      for (const OrderTerm& term : select.order_by) terms_.push_back(&SkipCollate(*term.expr));
      for (const auto& core : select.cores) {
        for (const ExprPtr& term : core->group_by) terms_.push_back(&SkipCollate(*term));
      }
    });
  }

  std::string Print() const { return printer_.Print(*query_.select); }

 private:
  static std::string MakeAlias(const TableRef& source) {
    return absl::StrCat("s", source.span.begin);
  }

  Replacement Qualify(const TableRef& source) const {
    if (source.kind == TableRef::kJoin) return std::nullopt;
    std::string text = source.schema.empty() ? "" : QuoteName(source.schema) + ".";
    text += source.select ? "(" + printer_.Print(*source.select) + ")" : QuoteName(source.name);
    if (source.is_function) text += "(" + printer_.Print(*source.arguments.at(0)) + ")";
    return absl::StrCat(text, " AS ", MakeAlias(source), " ", query_.Text(source.index_hint_span));
  }

  Replacement Qualify(const Expr& expr) const {
    if (expr.kind != Expr::kName) return std::nullopt;
    const Binding& binding = expr.binding;
    REQUIRE(binding.kind != Binding::kUnresolved);
    if (binding.kind == Binding::kString) return QuoteText(expr.name);
    if (binding.kind == Binding::kBoolean) return binding.index == 1 ? "TRUE" : "FALSE";
    if (binding.kind == Binding::kAlias) {
      if (std::count(terms_.begin(), terms_.end(), &expr) > 0) {
        return absl::StrCat(binding.index + 1);
      }
      return "(" + printer_.Print(SkipAlias(expr)) + ")";
    }
    if (binding.merged) return QuoteName(expr.name);
    const bool is_rowid = binding.index == Binding::kRowid;
    return absl::StrCat(
        MakeAlias(*binding.source), ".",
        QuoteName(is_rowid ? expr.name : binding.source->columns[binding.index].name));
  }

  const Query& query_;
  Printer printer_;
  std::vector<const Expr*> terms_;
};

// Returns false if SQLite cannot run the query.
bool CheckBindings(Database& db, const std::string& sql) {
  if (!RunStatement(db.get(), sql).error.empty()) return false;
  CAPTURE(sql);
  try {
    const Query query = ParseAndResolve(db, sql);
    CheckSameRows(db, sql, Printer(query).Print(*query.select));
    CheckSameRows(db, sql, QualifyingPrinter(query).Print());
  } catch (const FallbackError& fallback) {
    FAIL_CHECK(fallback.what());
  }
  return true;
}

// The core that has `here` as the alias of its first result.
const SelectCore& FindMarkedCore(const Query& query) {
  const SelectCore* marked = nullptr;
  ForEachSelect(*query.select, [&](const Select& select) {
    for (const auto& core : select.cores) {
      if (core->results[0].alias == "here") marked = core.get();
    }
  });
  REQUIRE(marked != nullptr);
  return *marked;
}

TEST_CASE("every valid query of the suites resolves as in SQLite") {
  int checked_count = 0;
  for (const auto& file : std::filesystem::directory_iterator(HASHAGG_SOURCE_DIR "/tests/suites")) {
    if (file.path().extension() != ".sql") continue;
    std::ifstream lines(file.path());
    std::string setup;
    std::string line;
    while (std::getline(lines, line) && line != "-- queries") setup += line + "\n";
    Database db;
    db.Execute(setup);
    while (std::getline(lines, line)) {
      if (!line.empty() && !line.starts_with("--")) checked_count += CheckBindings(db, line);
    }
  }
  CHECK(checked_count > 250);
}

TEST_CASE("names resolve as in SQLite") {
  Database db;
  db.Execute(kSchema);
  for (const char* sql : {
           "SELECT * FROM t JOIN u USING (a) LEFT JOIN w USING (a)",
           "SELECT u.*, a, t.* FROM t NATURAL LEFT OUTER JOIN u",
           "SELECT * FROM t, u ORDER BY a DESC, 5, 2",
           "SELECT * FROM (t JOIN u ON t.a = u.a) JOIN one ON n = t.a",
           "SELECT * FROM one JOIN (t JOIN (SELECT c FROM u) ON c > 'x') ON n = a",
           "SELECT j.c, t.b FROM one, (t JOIN u ON t.a = u.a) AS j",
           "SELECT x.a, u.c FROM one, (t AS y) AS x, (u)",
           "SELECT * FROM t, json_each('[' || a || ',4]') AS j WHERE json LIKE '[1%'",
           "SELECT a + 1 AS m FROM t JOIN one ON n = m",
           "SELECT a + 1 AS m FROM t WHERE EXISTS (SELECT m * 2 AS k FROM one WHERE k = n + 1)",
           "SELECT (SELECT x FROM (SELECT b AS x)) FROM t",
           "SELECT (SELECT a FROM u AS t WHERE t.a * 10 = t.b) FROM t",
           "SELECT t.oid, (SELECT max(_rowid_) FROM u) FROM t ORDER BY rowid DESC",
           "SELECT rowid FROM (SELECT b AS rowid FROM t), u",
           "SELECT true, false, \"a\", \"nothing\", 'w'.'d', (d) FROM w",
           ("SELECT `a:1`, `a:2`, `A + 1`, b, column6 FROM (SELECT a, b AS A, v AS `a:1`, a + 1, "
            "(b) COLLATE nocase, true FROM t)"),
           "SELECT `a+1 /* c */` FROM (SELECT a+1 /* c */ FROM t)",
           "SELECT column2, * FROM (VALUES (1, 2), (3, 4))",
           "SELECT a FROM t WHERE a IN one AND a NOT IN (SELECT 3) AND (a, 'x') IN main.u",
           "WITH x AS (SELECT * FROM y), y(p) AS (SELECT b FROM t) SELECT * FROM x, y",
           ("WITH t AS (SELECT b AS a FROM main.t) SELECT a, (WITH t AS (SELECT 9 AS a) "
            "SELECT a FROM t) FROM t"),
           "WITH r(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT * FROM r",
           "WITH c AS (SELECT b + 1 AS x) SELECT (SELECT x FROM c), (SELECT -x FROM c) FROM t",
           "WITH idle AS (SELECT *, nonsense FROM nowhere) SELECT a FROM t",
           "SELECT a, b + 1 FROM t UNION SELECT a, c AS k FROM u ORDER BY k DESC, t.a",
           "SELECT a, b + 1 FROM t UNION ALL SELECT d, a FROM w ORDER BY b + 1, d COLLATE nocase",
           ("SELECT sum(v) FILTER (WHERE b > 10) OVER (x ROWS BETWEEN 1 PRECEDING AND CURRENT ROW "
            "EXCLUDE TIES) FROM t WINDOW x AS (PARTITION BY a ORDER BY b NULLS LAST)"),
           "SELECT CAST(a AS VAR CHAR(+1, -2)), CASE a WHEN 1 THEN b ELSE v END FROM t NOT INDEXED",
       }) {
    CAPTURE(sql);
    CHECK(CheckBindings(db, sql));
  }
  const bool has_new_syntax = !SkipIfHostOlderThan(3'039'000, "RIGHT JOIN and IS DISTINCT FROM");
  for (const char* sql : {
           "SELECT *, u.*, a, t.a FROM t RIGHT JOIN u USING (a)",
           "SELECT *, a FROM t FULL JOIN u USING (a) NATURAL FULL JOIN w",
           "SELECT n, a, u.a, c FROM one LEFT JOIN (t JOIN u USING (a)) ON n = t.a",
           "SELECT a IS DISTINCT FROM 1, '[5]' ->> 0 FROM t",
       }) {
    CHECK(CheckBindings(db, sql) == has_new_syntax);
  }
  CHECK_THROWS_WITH(ParseAndResolve(db, "SELECT t.* FROM t RIGHT JOIN u USING (a)"),
                    Catch::Contains("depends on the version of SQLite"));
}

TEST_CASE("a name that cannot be bound with certainty throws FallbackError") {
  Database db;
  db.Execute(kSchema);
  std::string doubling = "WITH c0 AS (SELECT * FROM t)";
  std::string chain = doubling;
  for (int i = 1; i < 1000; ++i) {
    absl::StrAppend(&chain, ", c", i, " AS (SELECT * FROM c", i - 1, ")");
    absl::StrAppend(&doubling, ", c", i, " AS (SELECT *, * FROM c", i - 1, ")");
  }
  for (const std::string& sql : std::vector<std::string>{
           "SELECT nothing_like_it FROM t",
           "SELECT a FROM t, u",
           "SELECT a AS m, m FROM t",
           "SELECT a FROM t LIMIT a",
           "SELECT a FROM t GROUP BY 2",
           "SELECT x.* FROM t",
           "SELECT 1 FROM t JOIN u USING (b)",
           "SELECT a FROM t UNION SELECT a, c FROM u",
           "SELECT a FROM t UNION SELECT a FROM u ORDER BY b",
           "SELECT rowid FROM (SELECT a FROM t)",
           "SELECT (SELECT 1 FROM u ORDER BY \"b\") FROM t",
           "WITH c AS (SELECT * FROM c) SELECT * FROM c",
           ("WITH c AS (SELECT a) SELECT (SELECT * FROM c), (SELECT (SELECT * FROM c) FROM u) FROM "
            "t"),
           chain + " SELECT * FROM c999",
           doubling + " SELECT * FROM c40",
       }) {
    CAPTURE(sql.substr(0, 100));
    CHECK_THROWS_AS(ParseAndResolve(db, sql), FallbackError);
  }
}

TEST_CASE("wide tables and long lists resolve") {
  std::string columns = "c0";
  for (int i = 1; i < 1000; ++i) absl::StrAppend(&columns, ", C", i);
  Database db;
  db.Execute(absl::StrCat("CREATE TABLE t(", columns, "); INSERT INTO t(c500) VALUES (1)"));
  CHECK(CheckBindings(db, absl::StrCat("SELECT * FROM t ORDER BY ", FoldName(columns))));
  CHECK(CheckBindings(db, absl::StrCat("SELECT ", FoldName(columns), " FROM (SELECT * FROM t)")));
}

TEST_CASE("uses of a CTE multiply through other CTEs") {
  Database db;
  const Query query = ParseAndResolve(db, R"(
    WITH r(n) AS (SELECT 1 UNION SELECT n FROM r), two AS (SELECT 1 FROM r, r AS s),
         idle AS (SELECT * FROM r) SELECT 1 FROM two, two AS again WHERE 1 IN r)");
  const std::vector<Cte>& ctes = query.select->ctes;
  CHECK((ctes[0].uses == 5 && ctes[0].recursive));
  CHECK((ctes[1].uses == 2 && !ctes[1].recursive));
  CHECK((ctes[2].uses == 0 && ctes[2].unused));
}

TEST_CASE("a core is correlated if it reads an enclosing query") {
  Database db;
  db.Execute(kSchema);
  const auto [sql, correlated] = GENERATE(table<std::string, bool>({
      {"SELECT (SELECT a AS here FROM u) FROM t", false},
      {"SELECT (SELECT b AS here FROM u) FROM t", true},
      {"SELECT (SELECT c) AS here FROM u", false},
      {"SELECT (SELECT 1 AS here FROM (SELECT b)) FROM t", true},
      {"SELECT (SELECT 1 AS here UNION SELECT b) FROM t", false},
      {"SELECT (SELECT 1 AS here ORDER BY b) FROM t", true},
      {"SELECT 1 AS m WHERE (SELECT m AS here)", true},
      {"WITH x AS (SELECT b) SELECT (SELECT 1 FROM x), (SELECT 1 AS here FROM x) FROM t", true},
      {"WITH x AS (SELECT b) SELECT (SELECT 1 FROM x) AS here FROM t", false},
  }));
  CAPTURE(sql);
  CHECK(IsCorrelated(FindMarkedCore(ParseAndResolve(db, sql))) == correlated);
}

TEST_CASE("expressions are canonically equal only if they are the same") {
  Database db;
  db.Execute(kSchema);
  const auto [left, right, same] = GENERATE(table<std::string, std::string, bool>({
      {"SUM((T.a) == 0x10)", "sum(a = 016)", true},
      {"m + 1", "b * 2 + 1", true},
      {"a IS NOT null", "a NOT NULL", true},
      {"a COLLATE NOCASE", "a COLLATE nocase", true},
      {"count(*)", "count()", true},
      {"\"text\"", "'text'", true},
      {":x", ":x", true},
      {"?", "?", false},
      {"max('a')", "max('A')", false},
      {"1", "1.0", false},
      {"a + b", "b + a", false},
      {"f(g(a), b)", "f(g(a, b))", false},
      {"a COLLATE nocase", "a", false},
      {"CAST(a AS INT)", "CAST(a AS TEXT)", false},
      {"sum(a)", "sum(DISTINCT a)", false},
      {"f(a, b)", "f(a) FILTER (WHERE b)", false},
      {"f(a ORDER BY b)", "f(a ORDER BY b DESC)", false},
      {"a IN (1, 2)", "a NOT IN (1, 2)", false},
      {"CASE a WHEN b THEN v END", "CASE WHEN a THEN b ELSE v END", false},
      {"(SELECT 1)", "(SELECT 1)", false},
  }));
  CAPTURE(left, right);
  const Query query = ParseAndResolve(
      db, absl::StrCat("SELECT b * 2 AS m FROM t WHERE (", left, ") AND (", right, ")"));
  const std::vector<const Expr*> terms = SplitConjuncts(query.select->cores[0]->where.get());
  CHECK((EncodeCanonical(*terms.at(0)) == EncodeCanonical(*terms.at(1))) == same);
}

TEST_CASE("duplicate names get suffixes as in a subquery") {
  Database db;
  db.Execute(
      "CREATE TABLE x AS SELECT * FROM (SELECT 1 a, 1 A, 1 `a:1`, 1 `a:7`, 1 `a:7`, 1 ``, 1 ``)");
  std::vector<std::string> names;
  for (const auto& row : QueryTextRows(db, "SELECT name FROM pragma_table_info('x')")) {
    names.push_back(row[0]);
  }
  CHECK(DeduplicateNames({"a", "A", "a:1", "a:7", "a:7", "", ""}) == names);
  CHECK(DeduplicateNames(std::vector<std::string>(100, "x")).back() == "x:99");
}

TEST_CASE("a core can be printed standalone with the CTEs that it uses") {
  Database db;
  db.Execute(kSchema);
  const auto print_standalone = [&](const std::string& sql) {
    const Query query = ParseAndResolve(db, sql);
    const Printer printer(query);
    return printer.PrintVisibleCtes(FindMarkedCore(query)) + printer.Print(FindMarkedCore(query));
  };
  CHECK(print_standalone(
            "WITH x(k) AS (SELECT ?), idle AS (SELECT 2) SELECT * FROM x, (WITH y AS (SELECT * "
            "FROM x) SELECT k AS here FROM y WHERE (WITH z AS (SELECT :p) SELECT * FROM z))") ==
        "WITH `x`(`k`) AS MATERIALIZED (SELECT ?1 AS `?`), `y` AS (SELECT * FROM x) SELECT k AS "
        "here FROM "
        "y WHERE (WITH z AS (SELECT ?2 AS `:p`) SELECT * FROM z)");
  for (const char* sql : {
           "WITH x AS (SELECT * FROM t) SELECT (WITH t AS (SELECT 1) SELECT 1 AS here FROM x, t)",
           "WITH r AS (SELECT 1 UNION SELECT 1 AS here FROM r) SELECT * FROM r",
       }) {
    CHECK_THROWS_AS(print_standalone(sql), FallbackError);
  }
}

TEST_CASE("aliases that double at each level throw FallbackError") {
  Database db;
  std::string sql = "SELECT '" + RepeatText("x", 1000) + "' AS m0";
  constexpr int kLevels = 40;
  for (int i = 0; i < kLevels; ++i) {
    absl::StrAppend(&sql, " WHERE (SELECT m", i, " + m", i, " AS ",
                    i + 1 < kLevels ? absl::StrCat("m", i + 1) : "here");
  }
  const Query query = ParseAndResolve(db, sql + RepeatText(")", kLevels));
  CHECK_THROWS_AS(EncodeCanonical(*FindMarkedCore(query).results[0].expr), FallbackError);
  CHECK_THROWS_AS(QualifyingPrinter(query).Print(), FallbackError);
}

}  // namespace
}  // namespace hashagg::test
