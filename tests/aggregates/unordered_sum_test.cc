// Checks the proof in unordered_sum.cc: a sum that it certifies has the bits of SQLite's algorithm
// in every order that is tried.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/aggregates/registry.h"
#include "core/common/gather.h"
#include "core/common/no_op_host.h"
#include "tests/support/catch.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

using Random = std::mt19937_64;
using Values = std::vector<Value>;

class Summer {
 public:
  Summer(const char* function, Summation summation)
      : function_(*FindAggregate(function, 1)), host_{summation} {}

  // Returns nothing if the sum overflows.
  std::optional<std::string> SumInOrder(const Values& values) {
    return Describe([&] { return Accumulate(values, RowOrder::kScan); });
  }

  // Combines the sums of three slices. Returns nothing unless the result is certified.
  std::optional<std::string> SumUnordered(const Values& values) {
    return Describe([&] {
      const std::span all(values);
      const size_t third = all.size() / 3;
      auto total = Accumulate(all.first(third), RowOrder::kArbitrary);
      for (const auto slice : {all.subspan(third, third), all.subspan(2 * third)})
        total->Combine(kGroup, *Accumulate(slice, RowOrder::kArbitrary), kGroup);
      NoOpHost host;
      total->VerifyOrderIndependence(host);
      return total;
    });
  }

 private:
  static constexpr std::array<GroupId, 1> kGroup{};

  std::unique_ptr<Accumulator> Accumulate(std::span<const Value> values, RowOrder order) {
    auto accumulator = function_.make({arena_, Collation::kBinary, host_, order});
    accumulator->Grow(1);
    accumulator->Update(std::vector<GroupId>(values.size()), std::array{MakeVector(values)});
    return accumulator;
  }

  std::optional<std::string> Describe(const std::function<std::unique_ptr<Accumulator>()>& sum) {
    arena_.Clear();
    Value result = Value::Null();
    if (!CatchFallback([&] { sum()->Emit(kGroup, &result); })) return std::nullopt;
    return test::Describe({result});
  }

  const AggregateFunction& function_;
  const HostTraits host_;
  Arena arena_;
};

double DrawSign(Random& random) { return random() % 2 == 0 ? 1 : -1; }

Value DrawPrice(Random& random) {
  return Value::Real(static_cast<double>(random() % 100'000) / 100);
}
Value DrawQuarter(Random& random) { return Value::Real(static_cast<double>(random() % 4000) / 4); }
Value DrawSmallInteger(Random& random) {
  return random() % 9 == 0 ? Value::Null()
                           : Value::Integer(static_cast<int64_t>(random() % 999) - 500);
}
Value DrawNumeric(Random& random) {
  return random() % 2 == 0 ? DrawPrice(random) : DrawSmallInteger(random);
}
Value DrawLargeInteger(Random& random) {
  return Value::Integer(static_cast<int64_t>(random()) >> random() % 16);
}
// Sums of few powers of two often lie on a rounding boundary, or just beside one.
Value DrawPowerOfTwo(Random& random) {
  constexpr int kExponents[] = {0, 0, -52, -53, -54, -104, -105, -106, -107, -108, -160};
  return Value::Real(DrawSign(random) *
                     std::ldexp(1, kExponents[random() % std::size(kExponents)]));
}
Value DrawAnyExponent(Random& random) {
  return Value::Real(DrawSign(random) * std::ldexp(static_cast<double>(random() >> 11),
                                                   static_cast<int>(random() % 130) - 100));
}
Value DrawExtreme(Random& random) {
  constexpr double kReals[] = {
      0, 5e-324, 3e-308, 0.1, 0x1p53, 1e308, std::numeric_limits<double>::infinity()};
  return random() % 4 == 0 ? DrawLargeInteger(random)
                           : Value::Real(DrawSign(random) * kReals[random() % std::size(kReals)]);
}

struct Distribution {
  const char* name;
  Value (*draw)(Random&);
  bool is_certified_if_plain;
  bool is_certified_if_compensated;
};

constexpr Distribution kDistributions[] = {
    {"small integers", DrawSmallInteger, true, true},
    {"quarters", DrawQuarter, true, true},
    {"prices", DrawPrice, false, true},
    {"prices and integers", DrawNumeric, false, true},
    {"large integers", DrawLargeInteger, false, false},
    {"powers of two", DrawPowerOfTwo, false, false},
    {"any exponent", DrawAnyExponent, false, false},
    {"extremes", DrawExtreme, false, false},
};

TEST_CASE("A certified sum has the same bits in every order", "[aggregates]") {
  constexpr int kGroupCount = 600;
  const char* function = GENERATE("sum", "total", "avg");
  const Summation summation = GENERATE(Summation::kPlain, Summation::kCompensated);
  Summer summer(function, summation);
  Random random(1);
  int order_dependent_count = 0;
  for (const Distribution& distribution : kDistributions) {
    int certified_count = 0;
    for (int group = 0; group < kGroupCount; ++group) {
      CAPTURE(function, summation, distribution.name, group);
      Values values(random() % (group % 20 == 0 ? 500 : 9));
      std::ranges::generate(values, [&] { return distribution.draw(random); });
      const std::optional<std::string> certified = summer.SumUnordered(values);
      const std::optional<std::string> expected = summer.SumInOrder(values);
      bool depends_on_order = false;
      for (int order = 0; order < 6; ++order) {
        std::ranges::shuffle(values, random);
        depends_on_order |= summer.SumInOrder(values) != expected;
      }
      order_dependent_count += depends_on_order;
      certified_count += certified.has_value();
      if (certified) REQUIRE((certified == expected && !depends_on_order));
    }
    CAPTURE(function, summation, distribution.name);
    const bool is_always_certified = summation == Summation::kPlain
                                         ? distribution.is_certified_if_plain
                                         : distribution.is_certified_if_compensated;
    CHECK(certified_count >= (is_always_certified ? kGroupCount : kGroupCount / 20));
  }
  CHECK(order_dependent_count > 20);
}

TEST_CASE("A large sum with an inexact error term is certified away from a boundary",
          "[aggregates]") {
  Random random(2);
  Values values(200'000);
  std::ranges::generate(values, [&] { return DrawPrice(random); });
  values[7] = Value::Real(1e-30);
  Summer summer("sum", Summation::kCompensated);
  const std::optional<std::string> certified = summer.SumUnordered(values);
  REQUIRE(certified);
  CHECK(certified == summer.SumInOrder(values));
}

}  // namespace
}  // namespace hashagg::test
