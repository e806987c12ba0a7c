#include "extension/planner/cost_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "extension/planner/uniqueness.h"

namespace hashagg {
namespace {

// SQLite's costs, for each row unless the name says otherwise.
constexpr double kNativeStepCost = 30;
constexpr double kNativeByteCost = 0.15;
constexpr double kNativeAggregateCost = 45;
constexpr double kNativeCallCost = 20;  // Beyond what the direct scan spends on the call.
constexpr double kNativeInstructionCost = 8;
constexpr double kCachedSeekCost = 110;  // In a b-tree that fits SQLite's default cache.
constexpr double kClusteredSeekCost = 70;
constexpr double kJoinSeekCost = 350;  // By a key of unknown locality.
constexpr double kRandomSeekCost = 1200;
constexpr double kTemporaryInsertCost = 300;
constexpr double kCachedBytes = 2 << 20;

// The direct scan's, on one thread.
constexpr double kScanByteCost = 0.15;
constexpr double kScanRowCost = 6;
constexpr double kScanColumnCost = 2.5;
constexpr double kStoreColumnCost = 12;
constexpr double kArrayInsertCost = 5;
constexpr double kHashInsertCost = 25;
constexpr double kArrayProbeCost = 3;
constexpr double kHashProbeCost = 12;
constexpr double kExpansionCost = 25;
constexpr double kSortKeyCost = 25;
constexpr double kSinkCost = 8;
constexpr double kResultColumnCost = 40;
// Memory bandwidth and serial work limit what more threads gain.
constexpr int kMaxEffectiveThreadCount = 4;
// On less, starting threads costs about what they save.
constexpr double kMinParallelBytes = 4 << 20;

constexpr double kSmallInputBytes = 32 << 10;
// A range that no sampled leaf is in may still be this fraction of its b-tree.
constexpr double kMinRangeFraction = 1.0 / 16;
// For a term that cannot be sampled.
constexpr double kDefaultSelectivity = 0.3;

template <typename Map, typename Compute>
Map::mapped_type Memoize(Map& cache, const typename Map::key_type& key, Compute compute) {
  const auto found = cache.find(key);
  return found != cache.end() ? found->second : cache.emplace(key, compute()).first->second;
}

}  // namespace

CostModel::CostModel(const JoinGraph& graph, Statistics& statistics, Context& context)
    : graph_(graph), statistics_(statistics), context_(context) {
  double byte_count = 0;
  for (size_t table = 0; table < graph.tables.size(); ++table)
    byte_count += GetSize(table).byte_count;
  is_input_small_ = byte_count <= kSmallInputBytes;
  if (byte_count >= kMinParallelBytes)
    thread_count_ = std::min(statistics.GetThreadCount(), kMaxEffectiveThreadCount);

  AddLinks(graph.where);
  for (const JoinGraph::Table& table : graph.tables) AddLinks(table.on);
  // SQLite applies equalities between columns transitively.
  for (size_t first = 0; first < links_.size(); ++first) {
    for (size_t second = 0; second < links_.size(); ++second) {
      const Link link{links_[first].column, links_[second].value_tables,
                      links_[second].value_column};
      const auto is_same = [&](const Link& other) {
        return other.column == link.column && other.value_column == link.value_column;
      };
      if (links_[first].value_column == links_[second].column && link.value_column &&
          link.value_column->table != link.column.table && std::ranges::none_of(links_, is_same))
        links_.push_back(link);
    }
  }
}

void CostModel::AddLinks(const std::vector<Term>& terms) {
  for (const Term& term : terms) {
    for (const ColumnComparison& comparison : term.comparisons) {
      if (comparison.kind == ColumnComparison::kEqual && comparison.value_tables != 0)
        links_.push_back({comparison.column, comparison.value_tables, comparison.value_column});
    }
  }
}

BtreeSize CostModel::GetSize(size_t table, const std::string& index) {
  return Memoize(sizes_, {table, index}, [&] {
    const std::vector<JoinGraph::Arm>& arms = graph_.tables[table].arms;
    BtreeSize size = arms.empty() ? statistics_.GetSize(table, index) : BtreeSize();
    for (const JoinGraph::Arm& arm : arms) {
      const BtreeSize arm_size = GetSize(arm.table, graph_.tables[arm.table].loop->index);
      size.row_count += arm_size.row_count;
      size.byte_count += arm_size.byte_count;
    }
    return BtreeSize{std::max(size.row_count, 1.0), size.byte_count};
  });
}

bool CostModel::IsClustered(size_t table, const std::string& index) {
  return is_input_small_ || Memoize(clustering_, {table, index},
                                    [&] { return statistics_.IsClustered(table, index); });
}

bool CostModel::IsUniqueColumn(ColumnId id) {
  const Relation* relation = graph_.tables[id.table].relation;
  return relation != nullptr &&
         CoversUniqueKey(*relation, context_,
                         [&](int column, Collation, bool) { return column == id.column; });
}

// The distinct values of a join's key are those of its unique column, or else of its smallest
// table.
double CostModel::EstimateDomainSize(const Link& link) {
  std::vector<ColumnId> columns = {link.column};
  for (const Link& other : links_) {
    if (other.column == link.column && other.value_column) columns.push_back(*other.value_column);
  }
  double max_unique_count = 0;
  double min_row_count = GetSize(std::countr_zero(link.value_tables)).row_count;
  for (const ColumnId id : columns) {
    if (IsUniqueColumn(id))
      max_unique_count = std::max(max_unique_count, GetSize(id.table).row_count);
    min_row_count = std::min(min_row_count, GetSize(id.table).row_count);
  }
  return max_unique_count > 0 ? max_unique_count : min_row_count;
}

// Returns how many different keys join `table` to `outer_tables`, through all columns or `columns`.
double CostModel::EstimateKeyCount(size_t table, TableMask outer_tables,
                                   const std::vector<int>* columns) {
  std::vector<int> counted_columns;
  std::map<TableMask, double> key_counts;  // By the tables on the other side.
  for (const Link& link : links_) {
    if (link.column.table != table || !IsSubset(link.value_tables, outer_tables) ||
        std::ranges::contains(counted_columns, link.column.column) ||
        (columns != nullptr && !std::ranges::contains(*columns, link.column.column)))
      continue;
    counted_columns.push_back(link.column.column);
    const double domain_size = EstimateDomainSize(link);
    double& key_count = key_counts.try_emplace(link.value_tables, 1).first->second;
    // The columns of a composite key are not independent.
    const double max_key_count =
        std::min(GetSize(table).row_count, GetSize(std::countr_zero(link.value_tables)).row_count);
    key_count =
        std::max({key_count, domain_size, std::min(key_count * domain_size, max_key_count)});
  }
  double product = 1;
  for (const auto& [tables, key_count] : key_counts) product *= key_count;
  // The other side may be a short list of the keys, and not their whole domain.
  constexpr double kMinSampledMatchCount = 50;
  const JoinGraph::Table& joined = graph_.tables[table];
  if (is_input_small_ || GetSize(table).row_count < kMinSampledMatchCount * product ||
      !joined.loop || joined.relation == nullptr || joined.loop->equality_count == 0 ||
      FindLoopIndex(*joined.loop, *joined.relation, context_) == nullptr ||
      !std::ranges::contains(counted_columns, ListSearchedColumns(table)[0]))
    return product;
  return std::max(product, Memoize(leading_value_counts_, table, [&] {
                    return statistics_.EstimateLeadingValueCount(table, joined.loop->index);
                  }));
}

// Returns the terms that read only `table`; with `columns`, those that read only them.
std::vector<Term> CostModel::ListOwnTerms(size_t table, const std::vector<int>* columns) const {
  const bool has_own_clause = graph_.tables[table].is_left_joined || table >= graph_.joined_count;
  std::vector<Term> terms;
  for (const Term& term : has_own_clause ? graph_.tables[table].on : graph_.where) {
    bool is_included = term.tables == GetTableBit(table);
    for (const Expr* expr :
         is_included&& columns != nullptr ? term.expressions() : std::vector<const Expr*>())
      graph_.ForEachColumn(*expr, context_, [&](ColumnId id) {
        is_included &= std::ranges::contains(*columns, id.column);
      });
    if (is_included) terms.push_back(term);
  }
  return terms;
}

double CostModel::EstimateSubquerySelectivity(const Term& term) {
  const SubqueryPlan* subquery =
      term.whole != nullptr && !term.whole->negated ? graph_.FindSubquery(*term.whole) : nullptr;
  const std::optional<ColumnId> column = subquery != nullptr && subquery->kind == SubqueryPlan::kIn
                                             ? graph_.FindColumn(*subquery->keys[0].probe, context_)
                                             : std::nullopt;
  if (!column) return kDefaultSelectivity;
  const double row_count = GetSize(subquery->table).row_count;
  double domain_size = GetSize(column->table).row_count;
  if (!IsUniqueColumn(*column)) {
    // The values are taken to be keys of the smallest table that the subquery reads.
    if (subquery->sql.empty()) domain_size = std::min(domain_size, row_count);
    for (const Relation* table : subquery->statement_tables)
      domain_size = std::min(domain_size, std::max(statistics_.GetSize(*table).row_count, 1.0));
  }
  return std::min(row_count * EstimateSelectivity(subquery->table) / domain_size, 1.0);
}

double CostModel::EstimateSelectivity(size_t table, const std::vector<int>* columns) {
  if (is_input_small_) return 1;
  double selectivity = 1;
  std::vector<Term> sampled_terms;
  std::vector<const Expr*> key;
  for (Term& term : ListOwnTerms(table, columns)) {
    if (term.has_table_subquery) {
      selectivity *= EstimateSubquerySelectivity(term);
    } else if (!graph_.tables[table].arms.empty()) {
      selectivity *= kDefaultSelectivity;
    } else {
      key.append_range(term.expressions());
      sampled_terms.push_back(std::move(term));
    }
  }
  if (!key.empty())
    selectivity *= Memoize(selectivities_, key,
                           [&] { return statistics_.EstimateSelectivity(table, sampled_terms); });
  return std::max(selectivity, 1 / GetSize(table).row_count);
}

double CostModel::EstimateRowCount(TableMask tables) {
  if (tables == 0) return 1;
  return Memoize(row_counts_, tables, [&] {
    const size_t table = std::bit_width(tables) - 1;
    const TableMask outer_tables = tables & ~GetTableBit(table);
    double match_count = GetSize(table).row_count * EstimateSelectivity(table) /
                         EstimateKeyCount(table, outer_tables, nullptr);
    if (graph_.tables[table].is_left_joined) match_count = std::max(match_count, 1.0);
    for (const Term& term : graph_.where) {
      if (IsSubset(term.tables, tables) && (term.tables & GetTableBit(table)) != 0 &&
          term.tables != GetTableBit(table) && (term.left == nullptr || term.comparisons.empty()))
        match_count *= kDefaultSelectivity;
    }
    return EstimateRowCount(outer_tables) * match_count;
  });
}

std::vector<int> CostModel::ListSearchedColumns(size_t table) {
  const JoinGraph::Table& searched = graph_.tables[table];
  const IndexLayout* index = FindLoopIndex(*searched.loop, *searched.relation, context_);
  if (index == nullptr) return {Binding::kRowid};
  std::vector<int> columns;
  for (const IndexField& field : std::span(index->fields)
                                     .first(std::min<size_t>(searched.loop->skipped_field_count +
                                                                 searched.loop->equality_count +
                                                                 (searched.loop->has_range ? 1 : 0),
                                                             index->fields.size())))
    columns.push_back(GetFieldColumn(field, *searched.relation, context_));
  return columns;
}

// Whether a term other than an equality joins `table`, or its `column`, to another table.
bool CostModel::HasUnestimatedJoinTerm(size_t table, std::optional<int> column) const {
  const auto is_unestimated = [&](const Term& term) {
    if ((term.tables & GetTableBit(table)) == 0 || std::has_single_bit(term.tables) ||
        (term.left != nullptr && !term.comparisons.empty()))
      return false;
    bool reads_column = !column;
    for (const Expr* expr : term.expressions())
      graph_.ForEachColumn(*expr, context_, [&](ColumnId id) {
        reads_column |= id.table == table && id.column == column;
      });
    return reads_column;
  };
  return std::ranges::any_of(graph_.where, is_unestimated) ||
         std::ranges::any_of(graph_.tables[table].on, is_unestimated);
}

// Returns the rows that SQLite's loop over `table` visits for each outer row. Adds to `implied`
// each later table whose terms it already applies, with their selectivity.
double CostModel::EstimateSearchRowCount(size_t table, TableMask outer_tables,
                                         std::vector<std::pair<size_t, double>>& implied) {
  const JoinGraph::Table& searched = graph_.tables[table];
  const auto assume_one_row = [&](double row_count) {
    implied.emplace_back(graph_.tables.size(), std::min(1 / row_count, 1.0));
    return 1.0;
  };
  if (!searched.loop && HasUnestimatedJoinTerm(table, std::nullopt))
    return assume_one_row(GetSize(table).row_count);
  if (!searched.loop || searched.loop->method == AccessPath::kAutomaticIndex)
    return GetSize(table).row_count * EstimateSelectivity(table) /
           EstimateKeyCount(table, outer_tables, nullptr);
  if (!searched.loop->is_search || searched.relation == nullptr)
    return GetSize(table, searched.relation != nullptr ? searched.loop->index : "").row_count;

  const std::vector<int> columns = ListSearchedColumns(table);
  double row_count = GetSize(table).row_count / EstimateKeyCount(table, outer_tables, &columns) *
                     EstimateSelectivity(table, &columns);
  for (size_t field = searched.loop->skipped_field_count; field < columns.size(); ++field) {
    const std::vector<int> column = {columns[field]};
    bool is_explained = !ListOwnTerms(table, &column).empty();
    for (const Link& link : links_) {
      if (link.column != ColumnId{table, column[0]}) continue;
      if (IsSubset(link.value_tables, outer_tables)) {
        is_explained = true;
      } else if (link.value_column && link.value_column->table < graph_.joined_count) {
        const std::vector<int> value_column = {link.value_column->column};
        const double selectivity = EstimateSelectivity(link.value_column->table, &value_column);
        is_explained |= !ListOwnTerms(link.value_column->table, &value_column).empty();
        row_count *= selectivity;
        implied.emplace_back(link.value_column->table, selectivity);
      }
    }
    if (!is_explained || HasUnestimatedJoinTerm(table, column[0])) return assume_one_row(row_count);
  }
  return row_count;
}

double CostModel::EstimateLoopCost(size_t table, double outer_row_count, double visited_row_count) {
  const JoinGraph::Table& looped = graph_.tables[table];
  const AccessPath loop = looped.loop.value_or(AccessPath{.is_search = true});
  const BtreeSize size = GetSize(table, looped.relation != nullptr ? loop.index : "");
  const double step_cost = kNativeStepCost + kNativeByteCost * size.byte_count / size.row_count;
  double cost = visited_row_count * step_cost;
  if (loop.is_search)
    cost += outer_row_count * (size.byte_count <= kCachedBytes ? kCachedSeekCost : kJoinSeekCost);
  if (loop.method == AccessPath::kAutomaticIndex)
    cost += std::min(outer_row_count, 1.0) * size.row_count *
            (step_cost + kTemporaryInsertCost * (loop.is_partial ? EstimateSelectivity(table) : 1));
  if (!looped.arms.empty()) return cost;
  if (looped.relation == nullptr) return cost + size.row_count * kTemporaryInsertCost;
  if (loop.index.empty() || loop.is_covering) return cost;
  // A search that finds few rows is not worth a sample.
  constexpr double kMinSampledRowCount = 1000;
  const bool is_clustered =
      visited_row_count < kMinSampledRowCount || IsClustered(table, loop.index);
  return cost + visited_row_count * (is_clustered ? kClusteredSeekCost
                                     : GetSize(table).byte_count <= kCachedBytes ? kCachedSeekCost
                                                                                 : kRandomSeekCost);
}

double CostModel::EstimateSubqueryCost(const SubqueryPlan& subquery) {
  if (!subquery.sql.empty()) return 0;  // Both plans run it.
  TableMask outer_tables = graph_.GetJoinedTables();
  for (const Term& term : graph_.where) {
    if (term.whole != nullptr && term.whole->span.Contains(subquery.expr->span))
      outer_tables = (GetTableBit(std::bit_width(term.tables | 1) - 1) << 1) - 1;
  }
  const double probe_count = EstimateRowCount(outer_tables);
  const size_t table = subquery.table;
  const std::optional<AccessPath>& loop = graph_.tables[table].loop;
  if (subquery.kind == SubqueryPlan::kIn) {
    const double row_count = loop && !loop->is_search ? GetSize(table).row_count : 0;
    return probe_count * kCachedSeekCost + EstimateLoopCost(table, 0, row_count) +
           (row_count > 0 ? row_count * EstimateSelectivity(table) * kTemporaryInsertCost : 0);
  }
  std::vector<std::pair<size_t, double>> implied;
  double row_count = EstimateSearchRowCount(table, graph_.GetJoinedTables(), implied);
  const double match_count = GetSize(table).row_count * EstimateSelectivity(table) /
                             EstimateKeyCount(table, graph_.GetJoinedTables(), nullptr);
  const bool may_seek_min_max = subquery.aggregates.size() == 1 &&
                                subquery.aggregates[0].call->name.starts_with('m') && loop &&
                                loop->is_search;
  if (subquery.kind != SubqueryPlan::kAggregate || may_seek_min_max)
    row_count /= std::max(match_count, 1.0);
  return EstimateLoopCost(table, probe_count, probe_count * row_count);
}

double CostModel::EstimateNativeCost(const std::vector<Input>& inputs) {
  double cost = 0;
  std::vector<std::pair<size_t, double>> implied;
  const auto count_rows = [&](size_t table_count) {
    double row_count = EstimateRowCount(table_count == 0 ? 0 : ~TableMask{0} >> (64 - table_count));
    for (const auto& [table, selectivity] : implied)
      row_count *= table >= table_count ? selectivity : 1;
    return row_count;
  };
  for (size_t table = 0; table < graph_.joined_count; ++table) {
    const double outer_row_count = count_rows(table);
    cost += EstimateLoopCost(
        table, outer_row_count,
        outer_row_count * EstimateSearchRowCount(table, GetTableBit(table) - 1, implied));
  }
  for (const SubqueryPlan& subquery : graph_.subqueries) cost += EstimateSubqueryCost(subquery);
  double row_cost = kNativeAggregateCost;
  for (const Input& input : inputs) {
    if (input.expr == nullptr) continue;
    graph_.ForEachNode(*input.expr, [&](const Expr& node) {
      if (node.kind == Expr::kCall && context_.Describe(node).builtin) row_cost += kNativeCallCost;
    });
  }
  return cost + row_cost * count_rows(graph_.joined_count);
}

double CostModel::EstimateRepeatedCost() {
  const StatementWork work = statistics_.GetStatementWork();
  return work.grouped_row_count * (kNativeStepCost + kNativeAggregateCost) +
         work.instruction_count * kNativeInstructionCost;
}

double CostModel::EstimateScanCost(const PageScan& scan) {
  const BtreeSize size = GetSize(scan.table, scan.index);
  double fraction = 1;
  const std::optional<AccessPath>& loop = graph_.tables[scan.table].loop;
  // SQLite's choice of a range of rowids needs no second opinion.
  if (graph_.tables.size() == 1 && loop && loop->method == AccessPath::kRowid && loop->has_range &&
      scan.index.empty())
    return 0;
  if (!scan.key_range.empty()) {
    std::vector<int> columns;
    columns.reserve(scan.key_range.size());
    for (const std::vector<ColumnComparison>& bounds : scan.key_range)
      columns.push_back(bounds[0].column.column);
    fraction = EstimateSelectivity(scan.table, &columns);
    // An error in the estimate cancels out if SQLite reads the same range.
    if (!loop || loop->index != scan.index || ListSearchedColumns(scan.table) != columns ||
        !loop->is_search || graph_.tables.size() > 1)
      fraction = std::max(fraction, kMinRangeFraction);
    // A term that is not a bound, such as IN, narrows only SQLite's search.
    for (const Term& term : ListOwnTerms(scan.table, &columns)) {
      if (term.comparisons.empty() && loop && loop->is_search) fraction = 1;
    }
  }
  return fraction *
         (size.byte_count * kScanByteCost +
          size.row_count *
              (kScanRowCost + kScanColumnCost * static_cast<double>(scan.columns.size()))) /
         thread_count_;
}

double CostModel::EstimateBuildCost(double row_count, size_t column_count,
                                    bool has_integer_key) const {
  return row_count * (kStoreColumnCost * static_cast<double>(column_count) / thread_count_ +
                      (has_integer_key ? kArrayInsertCost : kHashInsertCost));
}

double CostModel::EstimateProbeCost(double row_count, bool has_integer_key, bool is_unique) const {
  return row_count *
         ((has_integer_key ? kArrayProbeCost : kHashProbeCost) + (is_unique ? 0 : kExpansionCost)) /
         thread_count_;
}

double CostModel::EstimateSortCost(double row_count, size_t column_count, size_t key_count) const {
  return row_count * (kStoreColumnCost * static_cast<double>(column_count + key_count) +
                      kSortKeyCost * static_cast<double>(key_count));
}

double CostModel::EstimateResultCost(double row_count, size_t column_count) {
  return row_count * kResultColumnCost * static_cast<double>(column_count);
}

double CostModel::EstimateSinkCost(double row_count) const {
  return row_count * kSinkCost / thread_count_;
}

}  // namespace hashagg
