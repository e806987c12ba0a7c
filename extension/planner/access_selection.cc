#include "extension/planner/access_selection.h"

#include <algorithm>
#include <span>
#include <string>

#include "extension/planner/expression_facts.h"
#include "extension/planner/uniqueness.h"

namespace hashagg {
namespace {

// Reading the definitions of a smaller table's indexes costs more than a narrower one can save.
constexpr double kMinBytesToListIndexes = 1 << 20;

// Returns the comparisons of `id` with constants that agree with the order of a b-tree.
std::vector<ColumnComparison> FindBounds(ColumnId id, std::optional<Collation> collation,
                                         const std::vector<Term>& terms) {
  std::vector<ColumnComparison> bounds;
  for (const Term& term : terms) {
    for (const ColumnComparison& comparison : term.comparisons) {
      if (comparison.column == id && comparison.value_tables == 0 &&
          comparison.collation == collation && !term.has_table_subquery)
        bounds.push_back(comparison);
    }
  }
  return bounds;
}

void AddKeyRange(const Relation& relation, const std::vector<Term>& terms, Context& context,
                 PageScan& scan) {
  const IndexField rowid{IndexField::kRowid, "BINARY"};
  const IndexLayout* index = FindBtreeIndex(relation, scan.index, context);
  for (const IndexField& field :
       index != nullptr ? std::span(index->fields).first(index->key_count) : std::span(&rowid, 1)) {
    std::vector<ColumnComparison> bounds =
        FindBounds({scan.table, GetFieldColumn(field, relation, context)},
                   context.collations.FindBuiltin(field.collation), terms);
    if (bounds.empty()) break;
    if (!std::ranges::contains(scan.key_range.emplace_back(std::move(bounds)),
                               ColumnComparison::kEqual, &ColumnComparison::kind))
      break;
  }
}

}  // namespace

std::vector<PageScan> ListPageScans(const JoinGraph& graph, size_t table,
                                    const std::vector<int>& columns, const std::vector<Term>& terms,
                                    CostModel& costs, Context& context) {
  const Relation& relation = *graph.tables[table].relation;
  const std::string native_index = graph.tables[table].loop.value_or(AccessPath()).index;
  const auto covers = [&](const std::string& name) {
    const IndexLayout& index = context.catalog().GetIndexLayout(relation, name);
    return std::ranges::all_of(columns, [&](int column) {
      // An index holds a virtual column as it was computed, which only SQLite's own choice shows.
      return (column == Binding::kRowid || !relation.columns[column].is_virtual ||
              name == native_index) &&
             std::ranges::contains(index.fields, column, [&](const IndexField& field) {
               return GetFieldColumn(field, relation, context);
             });
    });
  };

  std::vector<std::string> names;
  if (!native_index.empty() && covers(native_index)) names.push_back(native_index);
  names.emplace_back();
  if (costs.GetSize(table).byte_count >= kMinBytesToListIndexes) {
    for (const std::string& name : context.catalog().ListIndexNames(relation)) {
      if (!std::ranges::contains(names, name) && covers(name)) names.push_back(name);
    }
  }
  std::vector<PageScan> scans;
  // A range must not skip a row on which SQLite's full scan would raise an error.
  const std::optional<AccessPath>& loop = graph.tables[table].loop;
  const bool may_skip_rows = graph.joined_count > 1 || !loop || loop->is_search ||
                             std::ranges::none_of(terms, [&](const Term& term) {
                               return term.whole != nullptr && MayFail(*term.whole, context);
                             });
  for (const std::string& name : names) {
    PageScan& scan = scans.emplace_back(table, name, columns);
    if (may_skip_rows) AddKeyRange(relation, terms, context, scan);
  }
  return scans;
}

}  // namespace hashagg
