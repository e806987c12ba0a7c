// SQLite's name resolution rules for a single name. Resolve() applies them to a whole query.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/common/hash_map.h"
#include "extension/sql/tree.h"

namespace hashagg {

// The names visible to an expression. A default Scope has none, as in LIMIT.
struct Scope {
  // kUncertain means that visibility depends on the SQLite version or on where a window is used.
  enum Visibility { kHidden, kVisible, kUncertain };

  const SelectCore* core = nullptr;
  std::span<const TableRef> sources;
  Visibility aliases = kHidden;
  const Scope* outer = nullptr;
  bool outer_is_uncertain = false;
};

// A column of a source that is not a kJoin.
struct LeafColumn {
  const std::string& name() const { return source->columns[index].name; }

  const TableRef* source = nullptr;
  int index = 0;
};

// The name that qualifies the columns of `source`, which is empty for a subquery with no alias.
const std::string& GetQualifier(const TableRef& source);

// Returns whether a kTable source that is not a CTE has a rowid. Returns nullopt for a view, which
// has one in some builds of SQLite.
using RowidPredicate = absl::FunctionRef<std::optional<bool>(const TableRef&)>;

inline std::optional<bool> AssumeRowid(const TableRef& /*table*/) { return true; }

// Caches a hash index for each long list, so a list must not change after it has been searched. Any
// method may throw FallbackError.
class Lookup {
 public:
  // The step limit is linear in `text_size`, which keeps resolution time near linear.
  explicit Lookup(size_t text_size, RowidPredicate has_rowid = AssumeRowid);

  // Deducts `step_count` from the remaining steps. Throws FallbackError if too few remain.
  void ConsumeSteps(size_t step_count);

  // Returns a kUnresolved binding if `name` is undefined or ambiguous.
  Binding Find(const Expr& name, const Scope* scope);

  // Returns the index of the first result column with the alias `name`. A column expanded from `*`
  // has its column name as its alias.
  std::optional<int> FindAlias(const SelectCore& core, const std::string& name);

  // The CTE, if any, that `table` names in a FROM clause of `select`.
  const Cte* FindCte(const Select& select, const TableRef& table);

  // The column of one item of a FROM clause that has this name.
  std::optional<LeafColumn> FindColumn(const TableRef& item, const std::string& name);

  // Whether `item` joins the items before it on this name, by USING or NATURAL.
  bool JoinsOn(const TableRef& item, const std::string& name);

  // The columns of one item of a FROM clause that are not hidden.
  std::vector<LeafColumn> GetVisibleColumns(const TableRef& item);

 private:
  struct Match {
    int count = 0;
    LeafColumn column;
    bool merged = false;
  };

  template <typename Item, typename NameGetter>
  std::optional<int> FindFirst(const std::vector<Item>& items, const std::string& name,
                               NameGetter get_name);

  std::optional<Binding> FindInScope(const Expr& name, const Scope& scope);
  const TableRef* FindRowid(const Expr& name, const Scope& scope);
  Match MatchItems(std::span<const TableRef> items, const Expr& name, bool nested);
  Match MatchItem(const TableRef& item, const Expr& name, bool nested);

  const RowidPredicate has_rowid_;
  const size_t max_steps_;
  size_t remaining_steps_;
  HashMap<const void*, HashMap<std::string, int>> indexes_;
};

}  // namespace hashagg
