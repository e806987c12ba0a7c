// sum, total and avg of rows in any order, with a proof that SQLite's order gives the same bits.
#pragma once

#include <memory>

#include "core/aggregates/accumulator.h"

namespace hashagg {

enum class SumResult { kSum, kTotal, kAverage };

// Its argument is a number or NULL.
std::unique_ptr<Accumulator> MakeUnorderedSum(SumResult result, const AccumulatorContext& context);

// Predicts from `sample` whether the proof will hold for every group.
bool IsSumProofLikely(const ArgumentSample& sample);

}  // namespace hashagg
