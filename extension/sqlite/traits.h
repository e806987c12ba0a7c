// Behaviour that differs between hosts, found by trying it rather than from a version number.
#pragma once

#include "core/common/host.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/collations.h"

namespace hashagg {

struct HostBehaviour {
  Summation summation;
  // False where 1.7e308 + 1.7e308 sums to NULL. Every host drops an error term that is NaN.
  bool sum_drops_infinite_error;
  // Whether a key that is an expression keeps its first row's representation beside min() or max().
  bool key_expression_from_first_row;
  bool like_matches_blobs;
  bool between_bound_propagates_collation;
  LogarithmFormula logarithm_formula;
  MillisecondRounding millisecond_rounding;
  NullJsonKey null_json_key;
  uint32_t strftime_field_mask;
  CollationFunctions collation_functions;
};

// Probes on a private connection, which no override, authorizer or interrupt on `db` can reach,
// until that has succeeded once for the library. Thread-safe. Throws FallbackError if the host sums
// in a way that the engine cannot match.
const HostBehaviour& ProbeHost(sqlite3* db);

// The same, with the limits of `db`.
HostTraits GetTraits(sqlite3* db);

}  // namespace hashagg
