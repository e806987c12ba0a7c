#include "core/aggregates/registry.h"

#include <algorithm>

#include "core/aggregates/buffered_rows.h"
#include "core/aggregates/concatenation.h"
#include "core/aggregates/count.h"
#include "core/aggregates/json_group.h"
#include "core/aggregates/latest_value.h"
#include "core/aggregates/min_max.h"
#include "core/aggregates/mode.h"
#include "core/aggregates/moments.h"
#include "core/aggregates/percentile.h"
#include "core/aggregates/sum.h"
#include "core/expressions/scalar_function.h"

namespace hashagg {
namespace {

template <typename T>
std::unique_ptr<Accumulator> Make(const AccumulatorContext& context) {
  return std::make_unique<T>(context);
}

constexpr auto kHashagg = AggregateFunction::kHashagg;

constexpr OrderProperties kCountOrder{.is_combinable = true, .ignores_representation = true};
constexpr OrderProperties kMinMaxOrder{.is_combinable = true};
constexpr OrderProperties kSumOrder{.is_combinable = true, .is_proof_likely = IsSumProofLikely};

constexpr AggregateFunction WithOrder(const OrderProperties& order, AggregateFunction function) {
  function.order = order;
  return function;
}

constexpr AggregateFunction kFunctions[] = {
    WithOrder(kSumOrder, {"avg", 1, MakeSum<SumResult::kAverage>, kToSummand}),
    WithOrder(kCountOrder, {"count", 0, Make<Count>}),
    WithOrder(kCountOrder, {"count", 1, Make<Count>}),
    {"group_concat", 1, Make<Concatenation>, kToTextOrInteger},
    {"group_concat", 2, Make<Concatenation>, kToTextOrInteger},
    {"json_group_array", 1, Make<JsonArray>, kToJson, AggregateFunction::kSqlite, false},
    {"json_group_object",
     2,
     Make<JsonObject>,
     kToJson,
     AggregateFunction::kSqlite,
     false,
     {},
     kToJsonKey},
    WithOrder(kMinMaxOrder, {"max", 1, Make<MinMaxAccumulator<std::greater<>>>}),
    WithOrder(kMinMaxOrder, {"min", 1, Make<MinMaxAccumulator<std::less<>>>}),
    {"string_agg", 2, Make<Concatenation>, kToTextOrInteger},
    WithOrder(kSumOrder, {"sum", 1, MakeSum<SumResult::kSum>, kToSummand}),
    WithOrder(kSumOrder, {"total", 1, MakeSum<SumResult::kTotal>, kToSummand}),

    {"corr", 2, Make<Statistic<Correlation>>, kToSummand, kHashagg},
    {"covar_pop", 2, Make<Statistic<Covariance<2, kPopulation>>>, kToSummand, kHashagg},
    {"covar_samp", 2, Make<Statistic<Covariance<2, kSample>>>, kToSummand, kHashagg},
    {"stddev", 1, Make<Statistic<Deviation<kSample>>>, kToSummand, kHashagg},
    {"stddev_pop", 1, Make<Statistic<Deviation<kPopulation>>>, kToSummand, kHashagg},
    {"stddev_samp", 1, Make<Statistic<Deviation<kSample>>>, kToSummand, kHashagg},
    {"var_pop", 1, Make<Statistic<Variance<kPopulation>>>, kToSummand, kHashagg},
    {"var_samp", 1, Make<Statistic<Variance<kSample>>>, kToSummand, kHashagg},
    {"variance", 1, Make<Statistic<Variance<kSample>>>, kToSummand, kHashagg},
    {"mode", 1, Make<Mode>, {}, kHashagg},
    {"median", 1, Make<Percentile<kMedian>>, {}, kHashagg},
    // These check the fraction even in a row whose value is NULL.
    {"percentile", 2, Make<Percentile<kPercentile>>, {}, kHashagg, false},
    {"percentile_cont", 2, Make<Percentile<kPercentileCont>>, {}, kHashagg, false},
    {"percentile_disc", 2, Make<Percentile<kPercentileDisc>>, {}, kHashagg, false},
};

}  // namespace

std::span<const AggregateFunction> GetAggregateFunctions() { return kFunctions; }

const AggregateFunction* FindAggregate(std::string_view name, int arguments) {
  const auto* found =
      std::find_if(std::begin(kFunctions), std::end(kFunctions), [&](const auto& function) {
        return function.name == name && function.arguments == arguments;
      });
  return found == std::end(kFunctions) ? nullptr : found;
}

const AggregateFunction& GetLatestValueAggregate() {
  static constexpr AggregateFunction kFunction{"latest value", 1, Make<Latest>};
  return kFunction;
}

const AggregateFunction& GetBufferedRowsAggregate() {
  static constexpr AggregateFunction kFunction{"buffered rows", -1, Make<RowBuffer>};
  return kFunction;
}

}  // namespace hashagg
