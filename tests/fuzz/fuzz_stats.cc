#include "tests/fuzz/fuzz_stats.h"

#include <algorithm>
#include <iomanip>
#include <vector>

namespace hashagg::fuzz {
namespace {

constexpr size_t kMaxReasonCount = 25;

double ComputePercent(int64_t part, int64_t whole) {
  return 100.0 * part / std::max<int64_t>(whole, 1);
}

}  // namespace

void FuzzStats::Add(const Outcome& outcome) {
  ++query_count_;
  failure_count_ += outcome.failed();
  if (!outcome.valid) return;
  ++valid_count_;
  error_count_ += !outcome.succeeded;
  hashed_count_ += outcome.hashed;
  direct_count_ += outcome.direct;
  spilled_count_ += outcome.spilled;
  schedule_count_ += outcome.ran_schedule;
  interleaved_step_count_ += outcome.interleaved_step_count;
  sorted_count_ += outcome.sorts;
  sorted_and_hashed_count_ += outcome.sorts && outcome.hashed;
  if (!outcome.hashed && !outcome.failed()) ++reasons_[outcome.reason.data()];
}

void FuzzStats::Print(std::ostream& out) const {
  std::vector<std::pair<int64_t, std::string>> reasons;
  reasons.reserve(reasons_.size());
  for (const auto& [reason, count] : reasons_) reasons.emplace_back(count, reason);
  std::sort(reasons.rbegin(), reasons.rend());
  reasons.resize(std::min(reasons.size(), kMaxReasonCount));
  out << "Most frequent fallback reasons:\n";
  for (const auto& [count, reason] : reasons)
    out << std::setw(9) << count << "  " << reason << "\n";

  out << std::fixed << std::setprecision(1) << "Of " << valid_count_ << " valid queries, "
      << ComputePercent(hashed_count_, valid_count_) << "% hashed, "
      << ComputePercent(direct_count_, valid_count_) << "% direct, "
      << ComputePercent(spilled_count_, valid_count_) << "% spilled, "
      << ComputePercent(error_count_, valid_count_) << "% errors natively\n"
      << "Of " << sorted_count_ << " that SQLite sorts, "
      << ComputePercent(sorted_and_hashed_count_, sorted_count_) << "% hashed\n"
      << schedule_count_ << " schedules ran " << interleaved_step_count_
      << " statements between result rows\n"
      << failure_count_ << " of " << query_count_ << " queries differ\n";
}

}  // namespace hashagg::fuzz
