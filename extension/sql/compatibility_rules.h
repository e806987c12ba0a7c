// The behaviours of SQLite that hashagg does not reproduce, and so leaves to SQLite.
#pragma once

#include <span>
#include <string_view>

#include "core/common/fallback.h"

namespace hashagg {

struct CompatibilityRule {
  FallbackCode code;
  // What SQLite does. A message is this, followed by the name or expression involved.
  std::string_view behaviour;
  // The versions of SQLite on which the reproducer takes the fallback. Once the oldest supported
  // version is past `last_version`, the rule can be retired.
  int first_version;
  int last_version;
  // The reproducer: statements for an empty database file, and a query.
  std::string_view setup_sql;
  std::string_view query_sql;
};

// Returns one rule for each code in the category kCompatibility.
std::span<const CompatibilityRule> GetCompatibilityRules();

// `subject` is the table, column, function or expression to which the rule applies.
[[noreturn]] void ThrowCompatibilityFallback(FallbackCode code, std::string_view subject);

}  // namespace hashagg
