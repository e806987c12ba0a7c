// Affinities and collations, as SQLite derives them from names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/common/compare.h"

namespace hashagg {

// A column has at least kBlob. Most other expressions have kNone.
enum class Affinity { kNone, kBlob, kText, kNumeric, kInteger, kReal };

// The affinity of a column with this declared type.
Affinity GetDeclaredAffinity(std::string_view declared_type);

inline bool IsNumeric(Affinity affinity) { return affinity >= Affinity::kNumeric; }

// A declared type that has `affinity`. Empty for kNone and kBlob.
const char* GetTypeName(Affinity affinity);

// BINARY, NOCASE or RTRIM, in any case. An empty name means BINARY.
std::optional<Collation> FindBuiltinCollation(std::string_view name);

const char* GetCollationName(Collation collation);

// What an expression brings to a comparison besides its value.
struct ExprType {
  Affinity affinity = Affinity::kNone;
  std::string collation;            // Empty if it has none.
  bool explicit_collation = false;  // From a COLLATE operator, which outranks a column's.
};

}  // namespace hashagg
