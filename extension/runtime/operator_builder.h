#pragma once

#include <memory>

#include "extension/planner/join_graph.h"
#include "extension/runtime/direct_source.h"

namespace hashagg {

// Binds `root`, a direct plan over `graph`, to the run's snapshot and arguments: opens each b-tree,
// and compiles its programs. Throws FallbackError if an expression has no implementation or the
// pages cannot be read, and SqlError if a subquery fails. The result can run only if `inputs` runs
// statements or the plan has none.
std::unique_ptr<DirectSource> BuildDirectSource(const Query& query, const JoinGraph& graph,
                                                const Operator& root, ScanInputs& inputs);

}  // namespace hashagg
