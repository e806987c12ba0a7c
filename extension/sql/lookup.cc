#include "extension/sql/lookup.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/names.h"

namespace hashagg {
namespace {

constexpr size_t kBaseSteps = 4'000'000;
constexpr size_t kStepsPerByte = 16;
// Up to this length, searching a list costs less than indexing it.
constexpr size_t kMaxLinearSearchSize = 128;

[[noreturn]] void ThrowVersionDependentName(const std::string& name) {
  ThrowCompatibilityFallback(FallbackCode::kVersionDependentName, name);
}

bool IsTable(const TableRef& source) {
  return source.kind == TableRef::kTable && source.cte == nullptr;
}

// The schema of an unqualified table is unknown here, so it matches any schema qualifier.
bool MatchesQualifier(const TableRef& source, const Expr& name) {
  if (name.table.empty()) return true;
  if (!IsSameName(name.table, GetQualifier(source))) return false;
  if (name.schema.empty()) return true;
  return IsTable(source) && (source.schema.empty() || IsSameName(source.schema, name.schema));
}

Expr MakeUnqualifiedName(const std::string& name) { return {.kind = Expr::kName, .name = name}; }

// Binds a name that no scope defines as a string or a boolean, if SQLite does.
Binding BindAsConstant(const Expr& name) {
  if (!name.table.empty()) return {};
  if (name.double_quoted) return {.kind = Binding::kString};
  if (name.quoted || !IsBooleanName(name.name)) return {};
  return {.kind = Binding::kBoolean, .index = IsSameName(name.name, "true")};
}

}  // namespace

const std::string& GetQualifier(const TableRef& source) {
  return source.alias.empty() ? source.name : source.alias;
}

Lookup::Lookup(size_t text_size, RowidPredicate has_rowid)
    : has_rowid_(has_rowid),
      max_steps_(kBaseSteps + kStepsPerByte * text_size),
      remaining_steps_(max_steps_) {}

void Lookup::ConsumeSteps(size_t step_count) {
  if (step_count > remaining_steps_)
    ThrowFallback(FallbackCode::kQueryTooLarge, "Name resolution exceeds the limit of ", max_steps_,
                  " steps.");
  remaining_steps_ -= step_count;
}

// `get_name` returns a pointer to the name of an item, or null if it has none.
template <typename Item, typename NameGetter>
std::optional<int> Lookup::FindFirst(const std::vector<Item>& items, const std::string& name,
                                     NameGetter get_name) {
  ConsumeSteps(1 + (std::min(items.size(), kMaxLinearSearchSize) + name.size()) / 16);
  const int count = static_cast<int>(items.size());
  if (items.size() <= kMaxLinearSearchSize) {
    for (int i = 0; i < count; ++i) {
      if (const std::string* item_name = get_name(items[i]);
          item_name && IsSameName(*item_name, name))
        return i;
    }
    return std::nullopt;
  }
  const auto [entry, is_new] = indexes_.try_emplace(&items);
  auto& index = entry->second;
  for (int i = 0; is_new && i < count; ++i) {
    if (const std::string* item_name = get_name(items[i]))
      index.try_emplace(FoldName(*item_name), i);
  }
  const auto found = index.find(FoldName(name));
  return found == index.end() ? std::nullopt : std::optional(found->second);
}

Binding Lookup::Find(const Expr& name, const Scope* scope) {
  bool is_uncertain = false;
  for (; scope != nullptr; scope = scope->outer) {
    if (const std::optional<Binding> binding = FindInScope(name, *scope)) {
      // If SQLite hides the enclosing scope, the name is an error unless it binds as a constant.
      if (is_uncertain && BindAsConstant(name).kind != Binding::kUnresolved)
        ThrowVersionDependentName(name.name);
      const bool schema_is_assumed =
          !name.schema.empty() && binding->source != nullptr && binding->source->schema.empty();
      if (schema_is_assumed && Find(name, scope->outer).kind != Binding::kUnresolved) return {};
      return *binding;
    }
    is_uncertain = is_uncertain || scope->outer_is_uncertain;
  }
  return BindAsConstant(name);
}

std::optional<Binding> Lookup::FindInScope(const Expr& name, const Scope& scope) {
  const Match match = MatchItems(scope.sources, name, /*nested=*/false);
  if (match.count > 1) return Binding{};
  if (match.count == 1) {
    return Binding{Binding::kColumn, scope.core, match.column.source, match.column.index,
                   match.merged};
  }
  if (const TableRef* table = IsRowidName(name.name) ? FindRowid(name, scope) : nullptr) {
    return Binding{Binding::kColumn, scope.core, table, Binding::kRowid};
  }
  if (scope.aliases == Scope::kHidden || !name.table.empty()) return std::nullopt;
  const std::optional<int> position = FindAlias(*scope.core, name.name);
  if (!position) return std::nullopt;
  if (scope.aliases == Scope::kUncertain) return Binding{};
  return Binding{Binding::kAlias, scope.core, nullptr, *position};
}

// Whether a view, a subquery or a join has a rowid depends on the version and the build of SQLite.
// If it has one and the scope also has a table, the name is ambiguous, which is an error unless it
// can bind to an outer scope, an alias or a string.
const TableRef* Lookup::FindRowid(const Expr& name, const Scope& scope) {
  const TableRef* table = nullptr;
  bool has_uncertain_rowid = false;
  for (const TableRef& item : scope.sources) {
    if (item.kind != TableRef::kJoin && (item.cte != nullptr || !MatchesQualifier(item, name)))
      continue;
    const std::optional<bool> has_rowid = IsTable(item) ? has_rowid_(item) : std::nullopt;
    has_uncertain_rowid |= !has_rowid;
    if (has_rowid == true && std::exchange(table, &item) != nullptr)
      ThrowVersionDependentName(name.name);
  }
  if (has_uncertain_rowid &&
      (table == nullptr || scope.outer != nullptr || name.double_quoted ||
       (scope.aliases != Scope::kHidden && FindAlias(*scope.core, name.name))))
    ThrowVersionDependentName(name.name);
  return table;
}

Lookup::Match Lookup::MatchItems(std::span<const TableRef> items, const Expr& name, bool nested) {
  ConsumeSteps(1 + items.size());
  Match found;
  for (const TableRef& item : items) {
    const Match match = MatchItem(item, name, nested);
    if (match.count == 0) continue;
    if (found.count == 0 || !JoinsOn(item, name.name)) {
      found = {found.count + match.count, match.column, match.merged};
    } else if (item.join == TableRef::kRight || item.join == TableRef::kFull) {
      found = {std::max(found.count, match.count), match.column, /*merged=*/true};
    }
  }
  return found;
}

// Hidden columns are not visible outside the parentheses of a `nested` join.
Lookup::Match Lookup::MatchItem(const TableRef& item, const Expr& name, bool nested) {
  if (item.kind == TableRef::kJoin) {
    const Match match = MatchItems(item.items, name, /*nested=*/true);
    if (match.count > 0 || nested || name.table.empty() || !MatchesQualifier(item, name))
      return match;
    return MatchItems(item.items, MakeUnqualifiedName(name.name), /*nested=*/true);
  }
  if (!MatchesQualifier(item, name)) return {};
  const std::optional<LeafColumn> column = FindColumn(item, name.name);
  if (!column || (nested && item.columns[column->index].hidden)) return {};
  return {1, *column};
}

std::optional<int> Lookup::FindAlias(const SelectCore& core, const std::string& name) {
  return FindFirst(core.results, name, [](const ResultColumn& result) -> const std::string* {
    if (result.expr->span.empty()) return &result.expr->name;
    return result.alias ? &*result.alias : nullptr;
  });
}

const Cte* Lookup::FindCte(const Select& select, const TableRef& table) {
  if (!table.schema.empty()) return nullptr;
  for (const Select* owner = &select; owner != nullptr; owner = owner->parent) {
    const auto get_name = [](const Cte& cte) { return &cte.name; };
    if (const auto position = FindFirst(owner->ctes, table.name, get_name)) {
      return &owner->ctes[*position];
    }
  }
  return nullptr;
}

std::optional<LeafColumn> Lookup::FindColumn(const TableRef& item, const std::string& name) {
  if (item.kind == TableRef::kJoin) {
    const Match match = MatchItems(item.items, MakeUnqualifiedName(name), /*nested=*/true);
    if (match.count > 1 || match.merged) ThrowVersionDependentName(name);
    return match.count == 0 ? std::nullopt : std::optional(match.column);
  }
  const auto position =
      FindFirst(item.columns, name, [](const SourceColumn& column) { return &column.name; });
  return position ? std::optional(LeafColumn{&item, *position}) : std::nullopt;
}

bool Lookup::JoinsOn(const TableRef& item, const std::string& name) {
  const auto get_name = [](const auto& pair) { return &pair.second->name; };
  return !item.equated.empty() && FindFirst(item.equated, name, get_name);
}

std::vector<LeafColumn> Lookup::GetVisibleColumns(const TableRef& item) {
  std::vector<LeafColumn> columns;
  for (size_t i = 0; i < item.columns.size(); ++i) {
    if (!item.columns[i].hidden) columns.push_back({&item, static_cast<int>(i)});
  }
  // Versions differ in how they order and rename the repeated columns of a join in parentheses.
  HashSet<std::string> names;
  for (const TableRef& inner : item.items) {
    for (const LeafColumn& column : GetVisibleColumns(inner)) {
      if (!names.insert(FoldName(column.name())).second) ThrowVersionDependentName(column.name());
      columns.push_back(column);
    }
  }
  ConsumeSteps(item.columns.size() + columns.size());
  return columns;
}

}  // namespace hashagg
