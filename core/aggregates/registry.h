// The aggregates that the engine computes itself. To add one, write its accumulator in a new file
// and add a line to registry.cc.
#pragma once

#include <span>
#include <string_view>

#include "core/aggregates/accumulator.h"

namespace hashagg {

// What an aggregate needs from the order of its rows. The default is scan order.
struct OrderProperties {
  // Whether its accumulator supports RowOrder::kArbitrary.
  bool is_combinable = false;
  // Whether it is combinable and cannot tell which of two equal values DISTINCT has kept.
  bool ignores_representation = false;
  // Predicts whether VerifyOrderIndependence() will succeed. Null if that seldom fails.
  bool (*is_proof_likely)(const ArgumentSample&) = nullptr;
};

struct AggregateFunction {
  enum Origin {
    kSqlite,   // SQLite has it too.
    kHashagg,  // The extension adds it to the connection.
  };

  std::string_view name;
  int arguments;
  AccumulatorFactory make;
  // The name of the scalar function that converts each argument, or empty.
  std::string_view conversion;
  Origin origin = kSqlite;
  // Whether a row with a NULL first argument has no effect at all, which is how FILTER is applied.
  bool filter_by_null = true;
  OrderProperties order;
  // If not empty, this replaces `conversion` for the first argument.
  std::string_view first_conversion;

  std::string_view GetConversion(size_t argument) const {
    return argument == 0 && !first_conversion.empty() ? first_conversion : conversion;
  }
};

std::span<const AggregateFunction> GetAggregateFunctions();

// Null if there is none. `name` is in lower case.
const AggregateFunction* FindAggregate(std::string_view name, int arguments);

// The last input value, NULL included. A bare column is this aggregate over kFirst or kMinMaxRows.
const AggregateFunction& GetLatestValueAggregate();

// All of a group's rows as one blob, in the form of core/common/row_codec.h.
const AggregateFunction& GetBufferedRowsAggregate();

}  // namespace hashagg
