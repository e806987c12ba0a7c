#include "extension/api/statistics.h"

#include <absl/numeric/int128.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/aggregates/registry.h"
#include "core/aggregates/selection.h"
#include "tests/support/catch.h"
#include "tests/support/database.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

// A connection on which the statistical aggregates are hashagg's, even if the host has some of its
// own.
struct Statistics {
  Statistics() {
    const Functions before(db.get());
    for (const AggregateFunction& function : GetAggregateFunctions()) {
      const std::string name(function.name);
      if (before.Find(name, function.arguments).application_overloads == 0) continue;
      sqlite3_create_function(db.get(), name.c_str(), function.arguments, SQLITE_UTF8, nullptr,
                              nullptr, nullptr, nullptr);
    }
  }

  void Register() { RegisterStatistics(db.get(), Functions(db.get()), own); }

  Database db;
  std::shared_ptr<std::set<std::string>> own = std::make_shared<std::set<std::string>>();
};

// An aggregate of one group, straight from its accumulator.
Value Accumulate(std::string_view name, const MemoryTable& table, Arena& arena) {
  const auto accumulator = FindAggregate(name, static_cast<int>(table.width()))->make({arena});
  accumulator->Grow(1);
  const std::vector<GroupId> groups(table.row_count());
  accumulator->Update(groups, table.Slice(0, table.row_count()).columns);
  Value first = Value::Null();
  Value again = Value::Null();
  accumulator->Emit({groups.data(), 1}, &first);
  accumulator->Emit({groups.data(), 1}, &again);
  CHECK(AreIdentical(first, again));
  return first;
}

TEST_CASE_METHOD(Statistics, "Statistics give known values and errors", "[statistics]") {
  struct Case {
    const char* calls;
    const char* rows;  // Of x and y.
    const char* expected;
  };
  const Case cases[] = {
      {"median(x)", "(3,0), (NULL,0), (1,0), (2,0)", "2.0"},
      {"median(x), median(DISTINCT x), median(y)", "(1,NULL), (1,NULL), (4,NULL)", "1.0|2.5|NULL"},
      {"percentile(x,25), percentile_cont(x,'0.25'), percentile_disc(x,0.99), percentile(x,100)",
       "(40,0), (10,0), (30,0), (20,0)", "17.5|17.5|30.0|40.0"},
      {"percentile_cont(x,y)", "(NULL,0.5), (0,0.5005), (8,0.4995)", "4.0"},
      {"median(x)", "('1',0)", "error: input to median() is not numeric"},
      {"percentile(x,1)", "(-9e999,0)", "error: Inf input to percentile()"},
      {"percentile(x,y)", "(NULL,101)",
       "error: the fraction argument to percentile() is not between 0.0 and 100.0"},
      {"percentile_disc(x,y)", "('a',NULL)",
       "error: the fraction argument to percentile_disc() is not between 0.0 and 1.0"},
      {"percentile_cont(x,y)", "(1,0.5), (NULL,0.502)",
       "error: the fraction argument to percentile_cont() is not the same for all input rows"},
      {"var_samp(x), variance(x), stddev_samp(x), stddev(x)", "(1,0), (NULL,0), (3,0), (5.0,0)",
       "4.0|4.0|2.0|2.0"},
      {"var_pop(x), stddev_pop(x), var_pop(y)", "(1,'2'), (7,'none')", "9.0|3.0|1.0"},
      {"var_pop(x), var_samp(x), covar_pop(x,y), covar_samp(x,y), corr(x,y)", "(1,2)",
       "0.0|NULL|0.0|NULL|NULL"},
      {"covar_pop(x,y), covar_samp(x,y), corr(x,y)", "(1,8), (3,4), (NULL,1), (9,NULL)",
       "-2.0|-4.0|-1.0"},
      {"stddev(x), corr(x,y), corr(y,x)", "(0.1,1), (0.1,2), (0.1,4)", "0.0|NULL|NULL"},
      {"var_pop(x), corr(x,y)", "(1,1), (9e999,2)", "NULL|NULL"},
      {"stddev_pop(y), covar_pop(x,y), corr(x,y), mode(y)", "(1,NULL)", "NULL|NULL|NULL|NULL"},
      {"mode(x), mode(y)", "(2,'b'), (1.0,x'00'), (2,'a'), (1,NULL), (NULL,NULL)", "1.0|'a'"},
      {"mode(x COLLATE NOCASE)", "('a',0), ('A',0), ('b',0), ('b',0)", "'b'"},
  };
  Register();
  for (const auto& [calls, rows, expected] : cases) {
    const std::string sql = absl::StrCat("WITH t(x,y) AS (VALUES ", rows, ") SELECT ", calls);
    CAPTURE(sql);
    CHECK(db.Query(sql + " FROM t") == Rows{expected});
  }
  CHECK(db.Query("SELECT median(1), stddev(1), mode(1) WHERE 0") == Rows{"NULL|NULL|NULL"});
}

TEST_CASE_METHOD(Statistics, "Ordinary aggregates handle groups of any size", "[statistics]") {
  Register();
  db.Execute(
      "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 9999)"
      "SELECT i, length(i) AS digits, printf('%.999c', char(97 + i % 5 % 4)) AS wide FROM n");
  CHECK(db.Query("SELECT median(i) = avg(i), median(-i) = -avg(i), mode(wide) = min(wide) OR "
                 "digits = 1, abs(var_pop(i) * 12 - count(*) * count(*) + 1) < 1e-3 "
                 "FROM t GROUP BY digits") == Rows(4, "1|1|1|1"));
}

TEST_CASE_METHOD(Statistics, "The application's functions take precedence", "[statistics]") {
  const auto define = [&](const char* name, int arguments) {
    sqlite3_create_function(
        db.get(), name, arguments, SQLITE_UTF8, nullptr,
        [](sqlite3_context* context, int, sqlite3_value**) { sqlite3_result_int(context, 42); },
        nullptr, nullptr);
  };
  define("MODE", 3);
  Register();
  CHECK(own->count("mode") == 0);
  CHECK(own->count("stddev") == 1);
  define("stddev", 1);
  CHECK(own->count("stddev") == 0);
  CHECK(db.Query("SELECT stddev(1), mode(1, 2, 3), var_pop(1)") == Rows{"42|42|0.0"});
}

// Exact but for its last rounding.
double ComputeComoment(const std::vector<int64_t>& x, const std::vector<int64_t>& y) {
  absl::int128 products = 0;
  for (size_t i = 0; i < x.size(); ++i) products += absl::int128(x[i]) * y[i];
  const auto sum = [](const auto& v) {
    return std::accumulate(v.begin(), v.end(), absl::int128());
  };
  return static_cast<double>(products * x.size() - sum(x) * sum(y)) / static_cast<double>(x.size());
}

TEST_CASE("Moments are accurate when the mean is much larger than the deviation", "[statistics]") {
  const size_t row_count = GENERATE(3, 100, 100'000);
  const bool as_reals = GENERATE(false, true);
  const bool starts_with_outlier = GENERATE(false, true);
  CAPTURE(row_count, as_reals, starts_with_outlier);
  const auto stored = [&](int64_t offset) {
    return as_reals ? Value::Real(1e15 + static_cast<double>(offset))
                    : Value::Integer((int64_t{1} << 62) + offset);
  };
  std::mt19937 random(1);
  std::vector<int64_t> x(row_count);
  std::vector<int64_t> y(row_count);
  MemoryTable singles(1);
  MemoryTable pairs(2);
  for (size_t i = 0; i < row_count; ++i) {
    x[i] = i == 0 && starts_with_outlier ? -999'999'999'999 : static_cast<int64_t>(random() % 10);
    y[i] = static_cast<int64_t>(random() % 10) - 3 * x[i];
    singles.Add({stored(x[i])});
    pairs.Add({stored(x[i]), stored(y[i])});
  }
  const auto check = [](std::string_view name, const MemoryTable& table, double expected) {
    Arena arena;
    CHECK_THAT(Accumulate(name, table, arena).real(), Catch::Matchers::WithinRel(expected, 1e-10));
  };
  const auto count = static_cast<double>(row_count);
  check("var_pop", singles, ComputeComoment(x, x) / count);
  check("stddev_samp", singles, std::sqrt(ComputeComoment(x, x) / (count - 1)));
  check("covar_samp", pairs, ComputeComoment(x, y) / (count - 1));
  check("corr", pairs,
        ComputeComoment(x, y) / std::sqrt(ComputeComoment(x, x) * ComputeComoment(y, y)));
}

TEST_CASE("Selection splits values around the one that sorting would find", "[statistics]") {
  std::mt19937 random(1);
  const unsigned distinct_count = GENERATE(1, 2, 10, 1'000'000);
  for (size_t size = 1; size < 3000; size += 1 + size / 8) {
    std::vector<int64_t> values(size);
    for (int64_t& value : values) value = static_cast<int64_t>(random() % distinct_count) - 5;
    std::vector<int64_t> sorted = values;
    std::sort(sorted.begin(), sorted.end());
    if (size % 3 == 0) values = sorted;
    const size_t rank = random() % size;
    SelectRank(values, rank);
    std::sort(values.begin(), values.begin() + rank);
    std::sort(values.begin() + rank + 1, values.end());
    REQUIRE(values == sorted);
  }
}

TEST_CASE("Statistics have the same bits at any thread count", "[statistics]") {
  std::mt19937 random(1);
  MemoryTable table(4);
  while (table.row_count() < 20'000) {
    const Value x = random() % 9 == 0 ? Value::Null() : Value::Real(1e6 / (1 + random() % 50));
    table.Add({Value::Integer(random() % 1500), x, Value::Integer(random() % 7), Value::Real(0.3)});
  }
  GroupingSpec spec{.keys = {{0}}};
  for (const AggregateFunction& function : GetAggregateFunctions()) {
    if (function.origin != AggregateFunction::kHashagg) continue;
    std::vector<int> arguments = {1, function.name.starts_with("percentile") ? 3 : 2};
    arguments.resize(function.arguments);
    spec.aggregates.push_back({&function, arguments});
  }
  const std::vector<std::string> expected = GroupInMemory(table, spec, {{0}}, 1);
  CHECK(expected.size() == 1500);
  for (const int thread_count : {2, 8})
    CHECK((GroupInMemory(table, spec, {{0}}, thread_count) == expected));
}

}  // namespace
}  // namespace hashagg::test
