#include "extension/sql/compatibility_rules.h"

#include <algorithm>
#include <limits>
#include <string>

namespace hashagg {
namespace {

using enum FallbackCode;

constexpr int kOldest = 3'037'000;
constexpr int kNewest = std::numeric_limits<int>::max();
constexpr std::string_view kTable =
    "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3);";

constexpr CompatibilityRule kRules[] = {
    {kVersionDependentName, "The meaning of this name depends on the version of SQLite", kOldest,
     kNewest, kTable, "SELECT k, (SELECT max(rowid) FROM (SELECT * FROM t)) FROM t GROUP BY k"},
    {kFoldedExpression,
     "SQLite's parser may drop an aggregate, a COLLATE or a term before AND 0 or IN ()", kOldest,
     kNewest, kTable, "SELECT k, max(v) AND 0 FROM t GROUP BY k"},
    {kConstantKeyUnderWindow,
     "Beneath a window, SQLite may take a constant key for the number of a column", kOldest,
     kNewest, kTable, "SELECT k, 1 AS one, rank() OVER (ORDER BY sum(v)) FROM t GROUP BY one"},
    {kHavingOnCompound,
     "SQLite may test HAVING in each arm of a compound, with that arm's affinity", kOldest, kNewest,
     kTable,
     "SELECT k, count(*) FROM (SELECT k FROM t UNION ALL SELECT CAST(v AS TEXT) FROM t) GROUP BY k "
     "HAVING k = 1"},
    {kSharedCompound, "SQLite may filter a NOT MATERIALIZED compound differently for each reader",
     kOldest, kNewest, kTable,
     "WITH c AS NOT MATERIALIZED (SELECT k FROM t UNION ALL SELECT v FROM t) SELECT a.k, count(*) "
     "FROM c a, c b WHERE a.k = 1 GROUP BY 1"},
    {kInConvertsValue, "SQLite may change the type of a column's value to test it with IN", kOldest,
     kNewest, "CREATE TABLE t(r REAL); INSERT INTO t VALUES (1);",
     "SELECT r IN (1, 2, 3), r FROM t GROUP BY r"},
    {kSearchConvertsValue,
     "SQLite may change the type of a group's value to search a subquery for it", kOldest, kNewest,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); CREATE TABLE u(s TEXT);",
     "SELECT sum(v) IN (SELECT s FROM u), sum(v) FROM t"},
    {kAggregateOrderByColumn, "SQLite may take an aggregate's ORDER BY column for its argument",
     3'044'000, kNewest, kTable,
     "SELECT a.v, group_concat(a.k ORDER BY b.k) FROM t a, t b GROUP BY 1"},
    {kBlobDefault, "SQLite reads a blob default in another encoding before it sorts than after",
     kOldest, kNewest,
     "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, "
     "3); ALTER TABLE t ADD b DEFAULT x'6100';",
     "SELECT k, max(b) FROM t GROUP BY k"},
    {kNumericTextDefault, "SQLite reads the default of a TEXT column as a number", kOldest,
     3'043'999,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); ALTER TABLE t ADD s TEXT "
     "DEFAULT TRUE;",
     "SELECT s, count(*) FROM t GROUP BY s"},
    {kGeneratedRealColumn, "SQLite may turn the values of a generated REAL column into integers",
     kOldest, kNewest,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); ALTER TABLE t ADD r REAL "
     "AS (v);",
     "SELECT r, count(*) FROM t GROUP BY r"},
    {kSortedDistinctSubquery,
     "SQLite may drop the ORDER BY of a DISTINCT subquery, and its plan would not say", kOldest,
     kNewest, kTable,
     "SELECT k, group_concat(v) FROM (SELECT DISTINCT k, v FROM t ORDER BY v) GROUP BY k ORDER BY "
     "2"},
    {kFilteredDistinct,
     "SQLite may filter the rows of a DISTINCT before it applies their collation", kOldest, kNewest,
     "CREATE TABLE t(s COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('A');",
     "SELECT * FROM (SELECT DISTINCT s FROM t) WHERE unicode(s) = 65"},
    {kBareColumnWithoutRows, "With no rows, SQLite may still compute a bare column of a subquery",
     kOldest, kNewest, kTable,
     "SELECT c, sum(v) FROM (SELECT v, coalesce(k, 5) AS c FROM t) WHERE v < 0"},
    {kComputedKeyWithMinMax,
     "Beside min() or max(), SQLite takes a computed key from the group's first row", 3'053'000,
     kNewest, "CREATE TABLE t(s, v); INSERT INTO t VALUES ('a', 1), ('A', 2);",
     "SELECT trim(s) COLLATE NOCASE, max(v) FROM t GROUP BY 1"},
    {kMinimumRowid, "SQLite may not find the rowid -2^63 by an equal real", kOldest, kNewest,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); CREATE TABLE u(id INTEGER "
     "PRIMARY KEY); INSERT INTO u VALUES (-9223372036854775808);",
     "SELECT v, count(*) FROM t CROSS JOIN u ON id = k * -9223372036854775808.0 GROUP BY v"},
    {kRtrimJoin, "SQLite's Bloom filter may miss a row that a join matches under RTRIM", kOldest,
     kNewest, "CREATE TABLE t(s COLLATE RTRIM); INSERT INTO t VALUES ('a'), ('a ');",
     "SELECT a.rowid % 2, count(*) FROM t a JOIN t b USING (s) GROUP BY 1"},
    {kRealInSubquery, "SQLite may round an integer to search for it among reals", kOldest, kNewest,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); CREATE TABLE u(r REAL); "
     "INSERT INTO u VALUES (1);",
     "SELECT v, count(*) FROM t WHERE k + 0 IN (SELECT r FROM u) GROUP BY v"},
    {kNullInSubquery, "SQLite may overlook a NULL in a descending index that it searches for IN",
     kOldest, kNewest,
     "CREATE TABLE t(k, v); INSERT INTO t VALUES (1, 1), (1, 2), (2, 3); CREATE TABLE u(a); CREATE "
     "INDEX i ON u(a DESC); INSERT INTO u VALUES (1), (NULL);",
     "SELECT v, count(*) FROM t WHERE k NOT IN (SELECT a FROM u) GROUP BY v"},
    {kEmptyReplace,
     "With nothing to look for, SQLite may return a value that is both a number and text", kOldest,
     kNewest, kTable, "SELECT replace(k, '', 'x'), count(*) FROM t GROUP BY 1"},
};

}  // namespace

std::span<const CompatibilityRule> GetCompatibilityRules() { return kRules; }

void ThrowCompatibilityFallback(FallbackCode code, std::string_view subject) {
  constexpr size_t kMaxSubjectBytes = 80;
  const CompatibilityRule& rule = *std::ranges::find(kRules, code, &CompatibilityRule::code);
  ThrowFallback(code, std::string(rule.behaviour), ": ",
                std::string(subject.substr(0, kMaxSubjectBytes)), ".");
}

}  // namespace hashagg
