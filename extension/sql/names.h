// Identifier utilities. SQLite compares identifiers ignoring the case of ASCII letters.
#pragma once

#include <absl/strings/match.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace hashagg {

inline bool IsSameName(std::string_view a, std::string_view b) {
  return a.size() == b.size() && absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

// Returns `name` with ASCII letters in lower case.
std::string FoldName(std::string_view name);

bool IsRowidName(std::string_view name);
bool IsBooleanName(std::string_view name);

// Returns a subquery's default name for an unnamed column: `column1` for index 0.
std::string MakeNumberedName(size_t index);

// Returns an identifier that needs no quotes and is not a prefix of any identifier in `sql`.
std::string MakeUnusedName(std::string_view sql);

// Appends `:1`, `:2` and so on to duplicate names, as a subquery does. SQLite uses random suffixes
// after `:4`, whereas this function continues the sequence.
std::vector<std::string> DeduplicateNames(std::vector<std::string> names);

}  // namespace hashagg
