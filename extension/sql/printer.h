// Converts syntax tree nodes back to SQL, by copying their source text with edits.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "extension/sql/tree.h"

namespace hashagg {

// A string that a hook returns replaces the span of its node, and no hook is called for the node's
// descendants. Replacements get a space on each side but no parentheses, and the span of an
// expression includes its parentheses. Any hook may be empty.
struct Hooks {
  std::function<std::optional<std::string>(const Expr&)> expr;
  std::function<std::optional<std::string>(const Select&)> select;
  std::function<std::optional<std::string>(const SelectCore&)> core;
  std::function<std::optional<std::string>(const TableRef&)> source;
};

// Calls the hook for each node in pre-order, starting with the node to be printed. A hook may call
// the printer. If it prints its own node, the hook is not called again for that node.
//
// What no hook replaces is copied verbatim, except that:
// - a parameter becomes ?N, so that it keeps its number in any fragment;
// - a name without a span is printed quoted and qualified;
// - a star is expanded if a hook replaces one of its columns;
// - `x IN t` becomes `x IN (SELECT * FROM t)`;
// - a result gets an alias if an edit would change the name that its text gives it.
class Printer {
 public:
  using Hooks = hashagg::Hooks;

  // Output longer than this plus a multiple of the query's length throws FallbackError.
  static constexpr size_t kMaxLength = size_t{1} << 24;

  // `query` must outlive the printer.
  explicit Printer(const Query& query, Hooks hooks = {});

  std::string Print(const Expr& expr) const;
  std::string Print(const Select& select) const;
  std::string Print(const SelectCore& core) const;
  std::string Print(const OrderTerm& term) const;

  // Each prints the corresponding span in tree.h, or returns "" if the clause is absent.
  std::string PrintFrom(const SelectCore& core) const;
  std::string PrintItem(const TableRef& source) const;
  std::string PrintWindows(const SelectCore& core) const;
  std::string PrintLimit(const Select& select) const;

  // The select's own `WITH ... `, or "".
  std::string PrintCtes(const Select& select) const;

  // Returns the `WITH ... ` clause, or "", needed to prepare resolved `core` as a standalone query.
  // It defines the CTEs of enclosing selects that the core uses, including in ORDER BY and LIMIT if
  // it is the only core. CTEs that the whole query uses more than once are MATERIALIZED unless they
  // have a hint. Throws FallbackError if a name would bind differently.
  std::string PrintVisibleCtes(const SelectCore& core) const;

  // Throws FallbackError if `length` exceeds the output limit described at kMaxLength.
  void CheckLength(size_t length) const;

 private:
  class Writer;

  const Query& query_;
  Hooks hooks_;
  mutable std::vector<const void*> active_hook_nodes_;  // The nodes whose hooks are running.
};

// `(a, b)` with each name quoted, or "" for no names.
std::string QuoteNameList(const std::vector<std::string>& names);

}  // namespace hashagg
