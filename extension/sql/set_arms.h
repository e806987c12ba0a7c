// Generates one plain SELECT, an arm of a UNION ALL, for each grouping set of a core.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "extension/sql/grouped_core.h"
#include "extension/sql/printer.h"

namespace hashagg {

using ExprHook = std::function<std::optional<std::string>(const Expr&)>;
// Creates a printer that calls the given hook first, and then the hooks of the enclosing queries.
using PrinterFactory = std::function<Printer(ExprHook)>;

// Prints `mask`, a value of grouping(), in a form that SQLite cannot interpret as an ordinal.
std::string PrintMask(int64_t mask);

struct ArmColumn {
  const Expr* expr = nullptr;  // Null for a column of NULLs.
  std::string name;
};

// Every arm has the same FROM and WHERE. Aliases are inlined at each use, because an arm may
// replace the result column with NULL. No name in the query may start with `unused_prefix`.
std::vector<std::string> PrintArms(const GroupedCore& grouped,
                                   const std::vector<ArmColumn>& columns,
                                   const std::string& unused_prefix,
                                   const PrinterFactory& make_printer);

}  // namespace hashagg
