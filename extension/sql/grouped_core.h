// Finds the expressions of a grouping core whose meaning depends on the grouping set.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "core/common/hash_map.h"
#include "extension/sql/key_sets.h"
#include "extension/sql/tree.h"

namespace hashagg {

bool IsGroupingCall(const Expr& expr);

// Analyzes the clauses evaluated after grouping: result columns, HAVING, windows and ORDER BY.
class GroupedCore {
 public:
  struct Use {
    enum Kind { kKey, kAggregate, kGrouping };

    Kind kind = kKey;
    std::vector<int> keys;  // The key, or the arguments of grouping().
  };

  // `core` must be resolved. Throws std::invalid_argument if the query is invalid.
  GroupedCore(const Query& query, const SelectCore& core,
              absl::FunctionRef<bool(const Expr&)> is_aggregate);

  const SelectCore& core() const { return core_; }
  const KeySets& keys() const { return keys_; }
  const HashMap<const Expr*, Use>& uses() const { return uses_; }

  // Returns null unless `expr` is a key, an aggregate or a grouping() call outside any other Use.
  const Use* FindUse(const Expr& expr) const;

  // Whether `expr` is inside a subquery of the core.
  bool IsNested(const Expr& expr) const;

  // Returns the result expression that `expr` refers to, or null if `expr` is not an alias of this
  // core. Throws FallbackError if substituting that expression for `expr` would change its meaning.
  const Expr* FindAliasedResult(const Expr& expr) const;

 private:
  void AddSubqueries(const Select& select);
  void FindUses(const Expr& root, bool is_result,
                absl::FunctionRef<bool(const Expr&)> is_aggregate);
  bool OwnsCall(const Expr& call) const;
  Use MakeGroupingUse(const Expr& call);

  const Query& query_;
  const SelectCore& core_;
  KeySets keys_;
  HashMap<const Expr*, Use> uses_;
  std::vector<Span> subqueries_;       // The outermost ones, in order.
  HashSet<std::string> nested_names_;  // The names they define, case-folded.
};

}  // namespace hashagg
