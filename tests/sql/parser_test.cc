#include "extension/sql/parser.h"

#include <absl/strings/str_join.h>
#include <pthread.h>

#include <functional>
#include <random>

#include "core/common/fallback.h"
#include "extension/sql/grouping_sets.h"
#include "extension/sql/printer.h"
#include "extension/sql/token_stream.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"
#include "tests/sql/support.h"

namespace hashagg::test {
namespace {

// Sanitizers make frames several times as large. Clang defines no macro for them.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(__clang__)
constexpr size_t kStackBytes = 4 << 20;
#else
constexpr size_t kStackBytes = 256 << 10;
#endif

std::string JoinTokens(const std::string& text) {
  std::vector<std::string> tokens;
  Tokenizer tokenizer(text);
  for (Token token = tokenizer.Next(); token.kind != Token::kEnd; token = tokenizer.Next()) {
    tokens.emplace_back(token.kind == Token::kIllegal ? "ILLEGAL" : token.text);
  }
  return absl::StrJoin(tokens, " ");
}

// Prints `expr` from its tree, without the source text, with every operator parenthesized.
std::string Parenthesize(const Expr& expr) {
  std::vector<std::string> parts;
  ForEachOperand(expr, [&](const Expr& operand) { parts.push_back(Parenthesize(operand)); });
  const std::string maybe_not = expr.negated ? " NOT " : " ";
  switch (expr.kind) {
    case Expr::kUnary:
      return expr.name.ends_with("null") ? absl::StrCat("(", parts[0], " ", expr.name, ")")
                                         : absl::StrCat("(", expr.name, " ", parts[0], ")");
    case Expr::kBinary:
    case Expr::kMatch:
      return absl::StrCat("(", parts[0], maybe_not, expr.name, " ", parts[1],
                          parts.size() > 2 ? " ESCAPE " + parts[2] : "", ")");
    case Expr::kBetween:
      return absl::StrCat("(", parts[0], maybe_not, "BETWEEN ", parts[1], " AND ", parts[2], ")");
    case Expr::kIn:
      return absl::StrCat("(", parts[0], maybe_not, "IN (",
                          absl::StrJoin(parts.begin() + 1, parts.end(), ","), "))");
    case Expr::kCollate:
      return absl::StrCat("(", parts[0], " COLLATE ", expr.name, ")");
    default:
      return expr.name;
  }
}

std::string GenerateOperatorExpression(std::mt19937& random) {
  const auto choose = [&](const std::vector<std::string>& from) {
    return from[random() % from.size()];
  };
  const auto operand = [&] {
    std::string text = choose({"", "", "", "", "- ", "~", "NOT ", "+"});
    text += choose({"0", "1", "2", "3", "7", "NULL", "'a'", "'A'"});
    return text + choose({"", "", "", "", "", "", "", "", " ISNULL", " NOT NULL", " COLLATE nocase",
                          " IN (1, 2)", " NOT IN (0, 3)"});
  };
  std::string text = operand();
  for (int i = 0; i < 4; ++i) {
    text += choose({" OR ",
                    " AND ",
                    " AND ",
                    " AND ",
                    "=",
                    "==",
                    "<>",
                    " IS ",
                    " IS NOT ",
                    "<",
                    ">=",
                    "&",
                    "|",
                    "<<",
                    "+",
                    " - ",
                    "*",
                    "/",
                    "%",
                    "||",
                    " LIKE ",
                    " NOT GLOB ",
                    " BETWEEN ",
                    " NOT BETWEEN ",
                    " LIKE 1 ESCAPE "});
    text += operand();
  }
  return text;
}

void RunOnSmallStack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const auto run = [](void* target) -> void* {
    (*static_cast<std::function<void()>*>(target))();
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// Parses, resolves, encodes and rewrites `sql`. Returns false if a stage throws FallbackError.
bool RunAllStages(const std::string& sql) {
  try {
    Query query = Parse(sql);
    Resolve(query, [](const TableRef&) { return std::vector<SourceColumn>{{"a"}}; });
    EncodeCanonical(*query.select->cores[0]->results[0].expr);
    return !ExpandGroupingSets(query, [](const Expr&) { return false; }, 0).empty();
  } catch (const FallbackError&) {
    return false;
  }
}

TEST_CASE("text splits into SQLite's tokens") {
  const auto [text, tokens] = GENERATE(table<std::string, std::string>({
      {"a--b\r\n/* c */d/*", "a d / *"},
      {"\xef\xbb\xbf a /* open", "a"},
      {"'a''b'\"c\"\"d\"`e``f`[g'[]h", "'a''b' \"c\"\"d\" `e``f` [g'[] h"},
      {"1_0 0xA_f 1.e+5 .5 1..2 1e 0x 1a", "1_0 0xA_f 1.e+5 .5 1. .2 ILLEGAL ILLEGAL ILLEGAL"},
      {"x'0a'X''x'1' xy'a'", "x'0a' X'' ILLEGAL xy 'a'"},
      {"? ?12a :b@c $d::e(f'g) #h", "? ?12 a :b @c $d::e(f'g) #h"},
      {"$ $a(b c", "ILLEGAL ILLEGAL c"},
      {"a->>b->c<<=d||e!=f!", "a ->> b -> c << = d || e != f ILLEGAL"},
      {"a$b \xc3\xa9 'open", "a$b \xc3\xa9 ILLEGAL"},
      {std::string("a -- b\0c", 8), "a ILLEGAL"},
  }));
  CHECK(JoinTokens(text) == tokens);
}

TEST_CASE("text is classified by its tokens") {
  CHECK(ParseQuotedString(" /* a */ 'it''s' -- b") == "it's");
  CHECK(ParseQuotedString("\"a\"\"b\"") == "a\"b");
  for (const char* text : {"", "a", "`a`", "[a]", "'a' 'b'", "'a", "'a';"}) {
    CHECK_FALSE(ParseQuotedString(text));
  }
  CHECK(IsBlank(" ; -- a\n; /* b"));
  CHECK_FALSE(IsBlank("; a"));
  CHECK(StartsWithQueryKeyword("/**/ vAlUeS(1)"));
  CHECK_FALSE(StartsWithQueryKeyword("selects"));
}

TEST_CASE("a keyword is a name wherever SQLite accepts it as one") {
  Database db;
  for (int i = 0; i < sqlite3_keyword_count(); ++i) {
    const char* start = nullptr;
    int length = 0;
    sqlite3_keyword_name(i, &start, &length);
    const std::string word(start, length);
    db.Execute(absl::StrCat("CREATE TABLE `", word, "`(`", word, "`)"));
    for (const char* pattern :
         {"SELECT 1 AS @", "SELECT 1 @", "SELECT abs(1) @ FROM (SELECT 1)", "SELECT @ FROM `@`",
          "SELECT @.@ FROM @", "SELECT 1 FROM (SELECT 1) @", "WITH @ AS (SELECT 1) SELECT 1",
          "SELECT 1 FROM `@` ORDER BY @ DESC LIMIT 1", "SELECT (@) FROM `@`",
          "SELECT count() OVER @ WINDOW @ AS ()", "SELECT count() OVER (@) WINDOW `@` AS ()"}) {
      const std::string sql = absl::StrReplaceAll(pattern, {{"@", word}});
      CAPTURE(sql);
      if (RunStatement(db.get(), sql).error.empty()) CHECK_NOTHROW(ParseAndResolve(db, sql));
    }
  }
}

TEST_CASE("operators bind as in SQLite") {
  Database db;
  std::mt19937 random(1);
  int compared_count = 0;
  for (int i = 0; i < 5000; ++i) {
    const std::string sql = "SELECT " + GenerateOperatorExpression(random);
    if (!RunStatement(db.get(), sql).error.empty()) continue;
    CAPTURE(sql);
    CheckSameRows(db, sql, "SELECT " + Parenthesize(*Parse(sql).select->cores[0]->results[0].expr));
    ++compared_count;
  }
  CHECK(compared_count > 2000);
}

TEST_CASE("parameters are numbered as in SQLite") {
  Database db;
  const std::string sql = "SELECT ?, :a, ?5, ?, @a, (:a), ?2, $b::c(d), :A LIMIT ?1 - 1, ?";
  const Query query = Parse(sql);
  CHECK(query.parameter_count == 10);
  const std::string printed = Printer(query).Print(*query.select);
  CheckSameRows(db, sql, printed, {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"});
  CHECK(Printer(query).PrintLimit(*query.select) == "LIMIT ?1 - 1, ?10");
}

TEST_CASE("text other than one query throws FallbackError") {
  const std::string sql =
      GENERATE("", ";", "DELETE FROM t", "WITH c AS (SELECT 1) DELETE FROM t", "SELECT", "SELECT (",
               "SELECT 1; SELECT 2", "SELECT ?0", "SELECT ?99999999999", "SELECT a.b.c.d",
               "SELECT a NOT b", "SELECT 1 FROM t LEFT u", "SELECT raise(ignore)", "SELECT 'a");
  CHECK_THROWS_AS(Parse(sql), FallbackError);
}

TEST_CASE("a query with too many tokens throws FallbackError") {
  CHECK_THROWS_AS(Parse("SELECT 1 IN (1" + RepeatText(",1", kMaxTokens / 2) + ")"), FallbackError);
}

TEST_CASE("the deepest trees fit a small stack, and deeper ones throw FallbackError") {
  const auto [before, after] = GENERATE(table<std::string, std::string>({
      {"(", ")"},
      {"", " + a"},
      {"(", " + a + a + a)"},
      {"NOT ", ""},
      {"f(", ")"},
      {"f() OVER (ORDER BY ", ")"},
      {"(SELECT ", ")"},
      {"(SELECT 1 FROM t JOIN (t AS u JOIN t AS v ON (SELECT ", " FROM t)))"},
      {"(WITH c AS (SELECT ", ") SELECT * FROM c)"},
      {"(SELECT DISTINCT ", " FROM t GROUP BY GROUPING SETS(a))"},
  }));
  CAPTURE(before, after);
  int depth = 1;
  const auto find_depth_limit = [&depth, &before = before, &after = after] {
    while (RunAllStages(absl::StrCat("SELECT ", RepeatText(before, depth), "a",
                                     RepeatText(after, depth), " FROM t GROUP BY ROLLUP(a)"))) {
      ++depth;
    }
  };
  RunOnSmallStack(find_depth_limit);
  CHECK(depth > 10);
  CHECK(depth <= kMaxDepth);
}

}  // namespace
}  // namespace hashagg::test
