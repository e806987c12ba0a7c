#include "extension/planner/uniqueness.h"

#include <algorithm>
#include <optional>

#include "core/common/hash_map.h"
#include "extension/planner/expression_facts.h"
#include "extension/sql/walk.h"

namespace hashagg {

bool CoversUniqueKey(const Relation& table, Context& context, KeyColumnTest test) {
  const TableLayout& layout = context.catalog().GetLayout(table);
  if (!layout.without_rowid && test(Binding::kRowid, Collation::kBinary, /*may_be_null=*/false))
    return true;
  return std::ranges::any_of(context.catalog().GetUniqueKeys(table), [&](const UniqueKey& key) {
    return std::ranges::all_of(key.fields, [&](const IndexField& field) {
      const std::optional<Collation> collation = context.collations.FindBuiltin(field.collation);
      return collation && test(GetFieldColumn(field, table, context), *collation,
                               /*may_be_null=*/!key.is_primary || !layout.without_rowid);
    });
  });
}

bool IsPrimaryKey(const Expr& column, Context& context) {
  const Relation& table = *context.GetRelation(*column.binding.source);
  const int index = column.binding.index;
  return index == Binding::kRowid ||
         (table.columns[index].in_primary_key &&
          std::ranges::count(table.columns, true, &Column::in_primary_key) == 1);
}

const IndexLayout* FindBtreeIndex(const Relation& table, const std::string& index,
                                  Context& context) {
  if (index.empty() && !context.catalog().GetLayout(table).without_rowid) return nullptr;
  return &context.catalog().GetIndexLayout(table, index);
}

int GetFieldColumn(const IndexField& field, const Relation& table, Context& context) {
  return field.column != IndexField::kExpression &&
                 context.catalog().GetLayout(table).IsRowid(field.column)
             ? Binding::kRowid
             : field.column;
}

bool IsUniqueSearch(const AccessPath& loop, const Relation& table, Context& context) {
  if (!loop.IsEqualitySearch(1) || loop.method == AccessPath::kAutomaticIndex) return false;
  const IndexLayout* index = FindLoopIndex(loop, table, context);
  return index == nullptr || (index->unique && loop.IsEqualitySearch(index->key_count));
}

std::vector<const Relation*> FindLoopTables(const AccessPath& loop, const SelectCore& core,
                                            Context& context) {
  std::vector<const Relation*> tables;
  HashSet<const Select*> visited;
  for (std::vector<const SelectCore*> pending = {&core}; !pending.empty();) {
    const SelectCore& reader = *pending.back();
    pending.pop_back();
    ForEachSource(reader, [&](const TableRef& source) {
      if (IsTable(source, context) && ReadsSource(loop, source))
        tables.push_back(context.GetRelation(source));
      const Select* select = source.cte != nullptr ? source.cte->select.get() : source.select.get();
      if (select == nullptr || !visited.insert(select).second) return;
      for (const auto& inner : select->cores) pending.push_back(inner.get());
    });
  }
  return tables;
}

}  // namespace hashagg
