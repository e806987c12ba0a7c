// Quoting of identifiers and string literals for generated SQL.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <string>

namespace hashagg {

// Backticks, because SQLite may read an unknown name in double quotes as a string.
inline std::string QuoteName(const std::string& name) {
  return absl::StrCat("`", absl::StrReplaceAll(name, {{"`", "``"}}), "`");
}

inline std::string QuoteText(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

}  // namespace hashagg
