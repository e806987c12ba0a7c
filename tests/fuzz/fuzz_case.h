// One comparison: a query, the way it reaches hashagg, and the equivalent native query.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/fuzz/schedule.h"
#include "tests/fuzz/schema.h"

namespace hashagg::fuzz {

struct FuzzCase {
  std::string settings;          // Calls hashagg_config.
  size_t morsel_leaf_count = 0;  // For TreeScan::SetMorselLeafCountForTesting.
  std::string create;            // Makes the table temp.result, if the fuzz case uses one.
  std::string hashed;
  std::string native;
  std::vector<std::string> arguments;  // For the parameters of `native`.

  // The query that hashagg is given, if `native` reads it through FormatMaterializedCte().
  std::string inner;
  bool same_order = true;
  bool same_names = true;

  // If not empty, it runs after the comparison above has succeeded.
  Schedule schedule;
  // If not empty, `native` is the UNION ALL of these queries, and has no correlated subquery.
  std::vector<std::string> union_arms;
};

struct FuzzCaseOptions {
  int64_t memory_limit = 0;  // Zero leaves the default.
  bool grouping_sets = true;
  size_t schedule_percent = 0;
};

FuzzCase GenerateFuzzCase(RandomSource& random, const Grammar& grammar, const Schema& schema,
                          const FuzzCaseOptions& options);

// A WITH clause that makes `sql` the table `groups`.
std::string FormatMaterializedCte(const std::string& sql);

// Input for the sqlite3 shell that builds the database and prints both results.
std::string FormatScript(const Schema& schema, const FuzzCase& fuzz_case);

}  // namespace hashagg::fuzz
