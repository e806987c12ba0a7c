// Counts of what the fuzz cases did.
#pragma once

#include <cstdint>
#include <map>
#include <ostream>
#include <string>

#include "tests/fuzz/runner.h"

namespace hashagg::fuzz {

class FuzzStats {
 public:
  void Add(const Outcome& outcome);
  void Print(std::ostream& out) const;

  int64_t query_count() const { return query_count_; }
  int64_t failure_count() const { return failure_count_; }
  int64_t spilled_count() const { return spilled_count_; }

 private:
  int64_t query_count_ = 0;
  int64_t failure_count_ = 0;
  int64_t valid_count_ = 0;
  int64_t error_count_ = 0;
  int64_t hashed_count_ = 0;
  int64_t direct_count_ = 0;
  int64_t spilled_count_ = 0;
  int64_t schedule_count_ = 0;
  size_t interleaved_step_count_ = 0;
  int64_t sorted_count_ = 0;
  int64_t sorted_and_hashed_count_ = 0;
  std::map<std::string, int64_t> reasons_;
};

}  // namespace hashagg::fuzz
