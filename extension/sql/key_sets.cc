#include "extension/sql/key_sets.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "core/common/fallback.h"
#include "extension/sql/canonical.h"
#include "extension/sql/names.h"
#include "extension/sql/parser.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// Bounds the time and memory for the sets. With more terms, their SQL would be too long anyway.
constexpr size_t kMaxCopiedTerms = size_t{1} << 23;
// FindKey()'s limit allows comparing each node of the deepest tree, but not expanding a long alias
// at each of many uses.
constexpr size_t kBaseComparedBytes = size_t{1} << 20;
constexpr size_t kComparedBytesPerByte = 1024;

bool IsCall(const Expr& expr, const char* name) {
  return expr.kind == Expr::kCall && expr.name == name && !expr.distinct && !expr.filter &&
         !expr.over && expr.order_by.empty();
}

size_t ClampSetCount(size_t count) { return std::min(count, kMaxGroupingSets + 1); }

size_t CountSets(const Expr& element) {
  if (IsCall(element, "rollup")) return ClampSetCount(element.operands.size() + 1);
  const bool is_list = IsCall(element, kGroupingSets);
  if (!is_list && !IsCall(element, "cube")) return 1;
  size_t count = is_list ? 0 : 1;
  for (const ExprPtr& operand : element.operands) {
    count = ClampSetCount(is_list ? count + CountSets(*operand) : count * 2);
  }
  return count;
}

// Strips aliases and COLLATE operators. The outermost collation takes precedence.
KeySets::Term UnwrapTerm(const Expr& original) {
  const Expr& expr = SkipAlias(original);
  if (expr.kind != Expr::kCollate) return {&expr};
  return {UnwrapTerm(*expr.operands[0]).value, expr.name};
}

}  // namespace

bool UsesGroupingSets(const SelectCore& core) {
  const auto is_grouping_set_syntax = [](const ExprPtr& term) {
    return term->kind == Expr::kRow || IsCall(*term, "rollup") || IsCall(*term, "cube") ||
           IsCall(*term, kGroupingSets);
  };
  return core.distinct_sets || core.all_sets ||
         std::ranges::any_of(core.group_by, is_grouping_set_syntax);
}

KeySets::KeySets(const SelectCore& core) : core_(core), sets_(1) {
  size_t count = 1;
  for (const ExprPtr& element : core.group_by) count = ClampSetCount(count * CountSets(*element));
  if (count > kMaxGroupingSets) {
    throw std::invalid_argument(
        absl::StrCat("GROUP BY has more than ", kMaxGroupingSets, " grouping sets"));
  }
  for (const ExprPtr& element : core.group_by) {
    const std::vector<Set> suffixes = EnumerateSets(*element);
    for (const Set& prefix : std::exchange(sets_, {})) {
      for (const Set& suffix : suffixes) {
        AppendTerms(prefix, sets_.emplace_back());
        AppendTerms(suffix, sets_.back());
      }
    }
  }
  RemoveDuplicates();
}

std::vector<KeySets::Set> KeySets::EnumerateSets(const Expr& element) {
  if (IsCall(element, "rollup") || IsCall(element, "cube")) return EnumerateSubsets(element);
  std::vector<Set> sets;
  if (!IsCall(element, kGroupingSets)) {
    AddUnit(element, sets.emplace_back());
    return sets;
  }
  for (const ExprPtr& operand : element.operands) {
    for (Set& set : EnumerateSets(*operand)) sets.push_back(std::move(set));
  }
  return sets;
}

// Returns the sets of a ROLLUP or CUBE `call`, in ascending order of grouping().
std::vector<KeySets::Set> KeySets::EnumerateSubsets(const Expr& call) {
  const size_t unit_count = call.operands.size();
  if (unit_count == 0) throw std::invalid_argument("ROLLUP and CUBE need at least one key");
  std::vector<Set> units(unit_count);
  for (size_t i = 0; i < unit_count; ++i) AddUnit(*call.operands[i], units[i]);
  const bool is_cube = call.name == "cube";
  std::vector<Set> sets(CountSets(call));
  for (size_t set_index = 0; set_index < sets.size(); ++set_index) {
    for (size_t i = 0; i < unit_count; ++i) {
      const size_t from_last = unit_count - 1 - i;
      const bool absent = is_cube ? (set_index >> from_last & 1) != 0 : from_last < set_index;
      if (!absent) AppendTerms(units[i], sets[set_index]);
    }
  }
  return sets;
}

// A unit is one term, or a parenthesized list of terms that are included or omitted together.
void KeySets::AddUnit(const Expr& unit, Set& set) {
  if (unit.kind != Expr::kRow) return set.push_back(AddTerm(unit));
  for (const ExprPtr& operand : unit.operands) AddUnit(*operand, set);
}

int KeySets::AddTerm(const Expr& original) {
  Term term = UnwrapTerm(original);
  if (const std::optional<int32_t> ordinal = TryGetOrdinal(SkipCollate(original))) {
    if (*ordinal < 1 || static_cast<size_t>(*ordinal) > core_.results.size()) {
      throw std::invalid_argument(
          absl::StrCat("GROUP BY position ", *ordinal, " is not in the result list"));
    }
    const Term result = UnwrapTerm(*core_.results[*ordinal - 1].expr);
    term = {result.value, term.collation.empty() ? result.collation : term.collation};
  }
  // Cache the key by node, because many terms may refer to the same long result expression.
  const auto [value_entry, is_new_value] = value_keys_.try_emplace(term.value);
  if (is_new_value) {
    value_entry->second =
        keys_.try_emplace(EncodeCanonical(*term.value), keys_.size()).first->second;
  }
  term.key = value_entry->second;
  const auto [entry, is_new] = term_indexes_.try_emplace(
      absl::StrCat(term.key, " ", FoldName(term.collation)), terms_.size());
  if (is_new) terms_.push_back(std::move(term));
  return entry->second;
}

void KeySets::AppendTerms(const Set& from, Set& to) {
  copied_term_count_ += 1 + from.size();
  if (copied_term_count_ > kMaxCopiedTerms)
    ThrowFallback(FallbackCode::kQueryTooLarge, "Expanding the grouping sets exceeds the limit of ",
                  kMaxCopiedTerms, " terms.");
  to.insert(to.end(), from.begin(), from.end());
}

void KeySets::RemoveDuplicates() {
  std::set<std::vector<bool>> seen;
  for (const Set& original : std::exchange(sets_, {})) {
    std::vector<bool> members(terms_.size());
    Set set;
    for (const int term : original) {
      if (!members[term]) set.push_back(term);
      members[term] = true;
    }
    if (!core_.distinct_sets || seen.insert(std::move(members)).second) {
      sets_.push_back(std::move(set));
    }
  }
}

std::vector<bool> KeySets::GetKeyMask(const Set& set) const {
  std::vector<bool> present(keys_.size());
  for (const int term : set) present[terms_[term].key] = true;
  return present;
}

std::optional<int> KeySets::FindKey(const Expr& expr) {
  const std::string canonical = EncodeCanonical(*UnwrapTerm(expr).value);
  const Span span = core_.parent->cores.size() == 1 ? core_.parent->span : core_.span;
  compared_bytes_ += canonical.size();
  const size_t max_bytes = kBaseComparedBytes + kComparedBytesPerByte * (span.end - span.begin);
  if (compared_bytes_ > max_bytes) {
    ThrowFallback(FallbackCode::kQueryTooLarge,
                  "Matching expressions to grouping keys exceeds the limit of ", max_bytes,
                  " bytes after aliases are expanded.");
  }
  const auto found = keys_.find(canonical);
  return found == keys_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hashagg
