#include "extension/sqlite/affinity.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

namespace hashagg {

Affinity GetDeclaredAffinity(std::string_view declared_type) {
  const std::string type = absl::AsciiStrToLower(std::string(declared_type));
  const auto has = [&](const char* part) { return absl::StrContains(type, part); };
  if (has("int")) return Affinity::kInteger;
  if (has("char") || has("clob") || has("text")) return Affinity::kText;
  if (has("blob") || type.empty()) return Affinity::kBlob;
  if (has("real") || has("floa") || has("doub")) return Affinity::kReal;
  return Affinity::kNumeric;
}

const char* GetTypeName(Affinity affinity) {
  switch (affinity) {
    case Affinity::kBlob:
      return "BLOB";
    case Affinity::kText:
      return "TEXT";
    case Affinity::kNumeric:
      return "NUMERIC";
    case Affinity::kInteger:
      return "INTEGER";
    case Affinity::kReal:
      return "REAL";
    default:
      return "";
  }
}

const char* GetCollationName(Collation collation) {
  return collation == Collation::kBinary   ? "BINARY"
         : collation == Collation::kNoCase ? "NOCASE"
                                           : "RTRIM";
}

std::optional<Collation> FindBuiltinCollation(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  if (lower.empty() || lower == "binary") return Collation::kBinary;
  if (lower == "nocase") return Collation::kNoCase;
  if (lower == "rtrim") return Collation::kRTrim;
  return std::nullopt;
}

}  // namespace hashagg
