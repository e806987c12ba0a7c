#include "core/operators/memory_groups.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <optional>
#include <queue>
#include <vector>

#include "core/common/batch_builder.h"
#include "core/common/gather.h"
#include "core/common/memory/reservation.h"
#include "core/operators/group_reader.h"
#include "core/parallel/task_group.h"
#include "core/parallel/thresholds.h"

namespace hashagg {
namespace {

constexpr size_t kRows = BatchBuilder::kRows;

// Maps `value` to a rank that is monotonic in the order of `top`. Different values may tie.
double ComputeRank(const Value& value, const GroupFilter::Top& top) {
  constexpr double kLast = std::numeric_limits<double>::infinity();
  if (value.type == kNull) return top.nulls_first ? -kLast : kLast;
  const double ascending = value.is(kNumbers) ? value.number() : kLast;
  return top.descending ? -ascending : ascending;
}

// The best `count` ranks so far, of at most `group_count`. A group's rank is in its digit.
class TopRanks {
 public:
  TopRanks(size_t count, size_t group_count, MemoryBudget* budget) : count_(count) {
    // The heap is a vector, whose capacity may be twice its size.
    if (budget != nullptr)
      reservation_.emplace(*budget, 2 * sizeof(double) * std::min(count, group_count));
  }

  // Returns whether `rank` is among the best so far.
  bool TryInsert(double rank) {
    if (best_.size() == count_) {
      if (rank >= best_.top()) return rank == best_.top();
      best_.pop();
    }
    best_.push(rank);
    return true;
  }

  // Moves the groups that are still among the best to the front, and returns them.
  std::span<GroupRef> SelectBest(std::span<GroupRef> groups) const {
    return {groups.begin(), std::remove_if(groups.begin(), groups.end(), [&](const GroupRef& ref) {
              return std::bit_cast<double>(ref.digit) > best_.top();
            })};
  }

 private:
  const size_t count_;
  std::optional<MemoryReservation> reservation_;
  std::priority_queue<double> best_;
};

// Lists the groups of one partition that pass the spec's filter.
class TopNFilter {
 public:
  TopNFilter(const Aggregator& aggregator, uint32_t table, GroupRef* out, MemoryBudget* budget,
             Host& host)
      : filter_(*aggregator.spec().filter),
        partition_(*aggregator.partitions()[table]),
        table_(table),
        host_(host),
        evaluator_(filter_.program, host),
        out_(out) {
    input_.columns.resize(aggregator.spec().result_width() + 1);
    if (filter_.top) ranks_.emplace(filter_.top->count, partition_.size(), budget);
  }

  std::span<GroupRef> ListGroups() {
    std::vector<GroupId> groups;
    for (size_t first = 0; first < partition_.size(); first += kRows) {
      groups.resize(std::min(kRows, partition_.size() - first));
      std::iota(groups.begin(), groups.end(), first);
      do {
        host_.CheckInterrupt();
        AddPassedGroups(evaluator_.has_pending_rows() ? evaluator_.RunNextSlice()
                                                      : evaluator_.Run(BuildInputBatch(groups)));
      } while (evaluator_.has_pending_rows());
    }
    return ranks_ ? ranks_->SelectBest({out_, size_}) : std::span(out_, size_);
  }

 private:
  void AddPassedGroups(const Batch& passed) {
    for (size_t row = 0; row < passed.row_count; ++row) {
      const double rank = ranks_ ? ComputeRank(passed.columns[1][row], *filter_.top) : 0;
      if (ranks_ && !ranks_->TryInsert(rank)) continue;
      out_[size_++] = {std::bit_cast<uint64_t>(rank),
                       static_cast<GroupId>(passed.columns[0][row].bits), table_};
    }
  }

  const Batch& BuildInputBatch(std::span<const GroupId> groups) {
    scratch_.Clear();
    input_.row_count = groups.size();
    // The ids follow the columns that the filter knows of, and a spill may have added one more.
    auto* ids = scratch_.AllocateArray<Value>(groups.size());
    std::transform(groups.begin(), groups.end(), ids, Value::Integer);
    std::fill(input_.columns.begin(), input_.columns.end(), Vector{ids, kInteger});
    for (const size_t column : filter_.columns_read) {
      auto* values = scratch_.AllocateArray<Value>(groups.size());
      partition_.Emit(column, groups, values);
      input_.columns[column] = MakeVector({values, groups.size()});
    }
    return input_;
  }

  const GroupFilter& filter_;
  const Partition& partition_;
  const uint32_t table_;
  Host& host_;
  Evaluator evaluator_;
  Arena scratch_;
  Batch input_;
  std::optional<TopRanks> ranks_;
  GroupRef* const out_;
  size_t size_ = 0;
};

// Lists the groups that pass the spec's filter, if it has one. `out` needs room for all groups.
std::span<GroupRef> ListGroups(const Aggregator& aggregator, GroupRef* out, int thread_count,
                               MemoryBudget* budget, Host& host) {
  const GroupFilter* filter = aggregator.spec().filter;
  std::vector<std::span<GroupRef>> lists;
  for (const auto& partition : aggregator.partitions())
    lists.emplace_back(lists.empty() ? out : std::to_address(lists.back().end()),
                       partition->size());
  if (aggregator.group_count() < parallel_thresholds.min_parallel_group_count) thread_count = 1;
  ParallelFor(lists.size(), thread_count, host, [&](size_t index, Host& worker) {
    const auto table = static_cast<uint32_t>(index);
    std::span<GroupRef>& list = lists[table];
    if (filter != nullptr) {
      list = TopNFilter(aggregator, table, list.data(), budget, worker).ListGroups();
    } else {
      for (GroupId group = 0; group < list.size(); ++group) list[group] = {0, group, table};
    }
  });

  GroupRef* end = out;
  for (const std::span<GroupRef> list : lists)
    end = list.data() == end ? end + list.size() : std::ranges::copy(list, end).out;
  const std::span groups(out, end);
  if (filter == nullptr || !filter->top || lists.size() == 1) return groups;
  TopRanks ranks(filter->top->count, groups.size(), budget);
  for (const GroupRef& ref : groups) ranks.TryInsert(std::bit_cast<double>(ref.digit));
  return ranks.SelectBest(groups);
}

}  // namespace

MemoryGroups::MemoryGroups(Aggregator& aggregator, const SortOrder& order, int thread_count,
                           MemoryBudget* budget, Host& host)
    : aggregator_(aggregator), thread_count_(GetConcurrency(thread_count)) {
  std::vector<const GroupTable*> tables;
  aggregator.Finish(host);
  for (const auto& partition : aggregator.partitions()) {
    partition->ReleaseSlots();
    tables.push_back(&partition->table());
  }
  storage_ = Buffer<GroupRef>(aggregator.group_count(), budget);
  groups_ = ListGroups(aggregator, storage_.data(), thread_count_, budget, host);
  if (!aggregator.spec().preserves_insertion_order) {
    SortGroups(groups_, tables, order, thread_count, budget, host);
  } else if (const auto partitions = aggregator.partitions(); partitions[0]->tracks_first_rows()) {
    for (GroupRef& ref : groups_) ref.digit = partitions[ref.table]->GetFirstRowOrdinal(ref.group);
    SortGroupsByDigit(groups_, thread_count, budget, host);
  }
}

std::unique_ptr<BatchReader> MemoryGroups::Read() const {
  return CreateGroupReader(aggregator_, groups_, thread_count_);
}

}  // namespace hashagg
