#include "extension/planner/loop_order.h"

#include <algorithm>

#include "extension/planner/uniqueness.h"

namespace hashagg {

LoopOrder GetBtreeOrder(const JoinGraph& graph, size_t table, const std::string& index,
                        Context& context) {
  const Relation* relation = graph.tables[table].relation;
  if (!graph.tables[table].sql.empty()) return {table};
  // The position of a row in a UNION ALL stands for its rowid.
  const IndexLayout* layout =
      relation != nullptr ? FindBtreeIndex(*relation, index, context) : nullptr;
  if (layout == nullptr)
    return {table, {{{{table, Binding::kRowid}, {Collation::kBinary, false}}}}};
  OrderKeys keys;
  for (const IndexField& field :
       std::span(layout->fields).first(index.empty() ? layout->key_count : layout->fields.size())) {
    const std::optional<Collation> collation = context.collations.FindBuiltin(field.collation);
    if (field.column == IndexField::kExpression || !collation) return {table};
    const int column = GetFieldColumn(field, *relation, context);
    keys.push_back(
        {{table, column},
         {column == Binding::kRowid ? Collation::kBinary : *collation, field.descending}});
  }
  return {table, std::move(keys)};
}

LoopOrder GetLoopOrder(const JoinGraph& graph, size_t table, const std::optional<AccessPath>& loop,
                       Context& context) {
  // An automatic index orders its rows by every column that the query uses.
  if (!loop || loop->method > AccessPath::kIndex) return {table};
  return GetBtreeOrder(graph, table, loop->index, context);
}

std::vector<LoopOrder> GetNativeOrders(const JoinGraph& graph, Direction direction,
                                       Context& context) {
  std::vector<LoopOrder> orders;
  for (size_t table = 0; table < graph.joined_count; ++table) {
    LoopOrder& order = orders.emplace_back(GetLoopOrder(
        graph, table, direction != Direction::kUnknown ? graph.tables[table].loop : std::nullopt,
        context));
    if (direction != Direction::kBackward || !order.keys) continue;
    for (OrderKey& key : *order.keys) key.order.descending = !key.order.descending;
  }
  return orders;
}

Dependencies::Dependencies(const JoinGraph& graph, Context& context)
    : graph_(graph), context_(context) {
  Propagate();
}

void Dependencies::AddTable(size_t table) {
  tables_ |= GetTableBit(table);
  Propagate();
}

void Dependencies::AddColumn(ColumnId id, Collation collation) {
  columns_.push_back({id, collation, /*is_non_null=*/false});
  Propagate();
}

void Dependencies::AddGroupKeys(std::span<const KeyColumn> keys, std::span<const Input> inputs) {
  for (const KeyColumn& key : keys) {
    if (const std::optional<ColumnId> id = graph_.FindColumn(*inputs[key.column].expr, context_))
      AddColumn(*id, key.collation);
  }
}

void Dependencies::AssumeUniqueMatch(size_t table, TableMask probe_tables) {
  unique_matches_.emplace_back(table, probe_tables);
  Propagate();
}

bool Dependencies::HasColumn(ColumnId id, Collation collation, bool requires_non_null) const {
  if (HasTable(id.table)) return true;
  return std::ranges::any_of(columns_, [&](const KnownColumn& known) {
    return known.id == id &&
           (id.column == Binding::kRowid || ImpliesEquality(known.collation, collation)) &&
           (known.is_non_null || !requires_non_null);
  });
}

bool Dependencies::HasUniqueKey(size_t table) const {
  const Relation* relation = graph_.tables[table].relation;
  if (relation == nullptr || !std::ranges::contains(columns_, table, [](const KnownColumn& known) {
        return known.id.table;
      }))
    return false;
  return CoversUniqueKey(
      *relation, context_, [&](int column, Collation collation, bool may_be_null) {
        return HasColumn({table, column}, collation, /*requires_non_null=*/may_be_null);
      });
}

// Returns whether it has added a column.
bool Dependencies::ApplyEqualities(const std::vector<Term>& terms, TableMask target_tables) {
  const size_t known_count = columns_.size();
  for (const Term& term : terms) {
    for (const ColumnComparison& equality : term.comparisons) {
      if (equality.kind != ColumnComparison::kEqual ||
          (GetTableBit(equality.column.table) & target_tables) == 0 ||
          HasColumn(equality.column, equality.collation, /*requires_non_null=*/true))
        continue;
      // If the other side is converted too, equal values of it may become different.
      const bool is_symmetric = term.comparisons.size() == 2;
      if (IsSubset(equality.value_tables, tables_) ||
          (is_symmetric && HasColumn(*equality.value_column, equality.collation)))
        columns_.push_back({equality.column, equality.collation, /*is_non_null=*/true});
    }
  }
  return columns_.size() > known_count;
}

void Dependencies::Propagate() {
  for (bool has_changed = true; has_changed;) {
    const TableMask known_tables = tables_;
    has_changed = ApplyEqualities(graph_.where, ~TableMask{0});
    for (size_t table = 0; table < graph_.tables.size(); ++table) {
      if (HasTable(table)) continue;
      // Whether a left join has a match depends on every table in its ON clause.
      const std::vector<Term>& on = graph_.tables[table].on;
      if (std::ranges::all_of(on, [&](const Term& term) {
            return IsSubset(term.tables, tables_ | GetTableBit(table));
          }))
        has_changed |= ApplyEqualities(on, GetTableBit(table));
      if (HasUniqueKey(table)) tables_ |= GetTableBit(table);
    }
    for (const auto& [table, probe_tables] : unique_matches_) {
      if (IsSubset(probe_tables, tables_)) tables_ |= GetTableBit(table);
    }
    has_changed |= tables_ != known_tables;
  }
}

std::optional<OrderKeys> Dependencies::Reduce(const std::vector<LoopOrder>& loops) const {
  Dependencies known = *this;
  OrderKeys order;
  for (const LoopOrder& loop : loops) {
    if (known.HasTable(loop.table)) continue;
    if (!loop.keys) return std::nullopt;
    for (const OrderKey& key : *loop.keys) {
      if (known.HasColumn(key.id, key.order.collation)) continue;
      order.push_back(key);
      known.AddColumn(key.id, key.order.collation);
    }
    known.AddTable(loop.table);
  }
  return order;
}

std::optional<SortOrder> FindGroupOrder(const JoinGraph& graph, const std::vector<LoopOrder>& loops,
                                        std::span<const KeyColumn> keys,
                                        std::span<const Input> inputs, Context& context) {
  std::vector<ColumnId> columns;
  for (const KeyColumn& key : keys) {
    const std::optional<ColumnId> id = graph.FindColumn(*inputs[key.column].expr, context);
    if (!id) return std::nullopt;
    columns.push_back(*id);
  }
  Dependencies known(graph, context);
  const auto are_keys_known = [&] {
    return std::ranges::all_of(keys, [&](const KeyColumn& key) {
      return known.HasColumn(columns[&key - keys.data()], key.collation);
    });
  };
  SortOrder order;
  for (const LoopOrder& loop : loops) {
    if (are_keys_known() || known.HasTable(loop.table)) continue;
    if (!loop.keys) return std::nullopt;
    for (const OrderKey& field : *loop.keys) {
      if (are_keys_known() || known.HasColumn(field.id, field.order.collation)) continue;
      const size_t key = std::ranges::find(columns, field.id) - columns.begin();
      if (key == keys.size() ||
          (field.id.column != Binding::kRowid && keys[key].collation != field.order.collation))
        return std::nullopt;
      order.push_back({key, field.order.descending});
      known.AddColumn(field.id, field.order.collation);
    }
    if (!are_keys_known() && !known.HasTable(loop.table)) return std::nullopt;
  }
  for (size_t key = 0; key < keys.size(); ++key) {
    if (!std::ranges::contains(order, key, &SortKey::key)) order.push_back({key});
  }
  return order;
}

}  // namespace hashagg
