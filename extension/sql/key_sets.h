// Expands a GROUP BY clause to its grouping sets.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/common/hash_map.h"
#include "extension/sql/tree.h"

namespace hashagg {

inline constexpr size_t kMaxGroupingSets = 4096;

// Whether the GROUP BY clause of `core` has syntax that SQLite lacks.
bool UsesGroupingSets(const SelectCore& core);

// For `GROUP BY a, ROLLUP(b COLLATE nocase, 3)`, the terms are a, b with its collation, and the
// third result. The sets are {0, 1, 2}, {0, 1} and {0}.
class KeySets {
 public:
  struct Term {
    const Expr* value = nullptr;  // Without a top-level ordinal, alias or COLLATE.
    std::string collation;
    int key = 0;  // Shared by terms that differ only in collation.
  };
  using Set = std::vector<int>;  // Indexes into terms(), without duplicates.

  // `core` must be resolved. Throws std::invalid_argument if GROUP BY is invalid.
  explicit KeySets(const SelectCore& core);

  const std::vector<Term>& terms() const { return terms_; }
  const std::vector<Set>& sets() const { return sets_; }

  // Returns a vector whose element i is true if `set` contains key i.
  std::vector<bool> GetKeyMask(const Set& set) const;

  // Returns the index of the key equal to `expr`, if any. Throws FallbackError if the total bytes
  // compared by all calls exceed a limit that is linear in the length of the core.
  std::optional<int> FindKey(const Expr& expr);

 private:
  std::vector<Set> EnumerateSets(const Expr& element);
  std::vector<Set> EnumerateSubsets(const Expr& call);
  void AddUnit(const Expr& unit, Set& set);
  int AddTerm(const Expr& original);
  void AppendTerms(const Set& from, Set& to);
  void RemoveDuplicates();

  const SelectCore& core_;
  std::vector<Term> terms_;
  std::vector<Set> sets_;
  HashMap<std::string, int> keys_;  // By EncodeCanonical().
  HashMap<const Expr*, int> value_keys_;
  HashMap<std::string, int> term_indexes_;
  size_t copied_term_count_ = 0;
  size_t compared_bytes_ = 0;
};

}  // namespace hashagg
