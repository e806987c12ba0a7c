#include "extension/runtime/module.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "extension/sql/quote.h"

namespace hashagg {

void DeclareColumns(sqlite3* db, const std::string& columns) {
  const int code = sqlite3_declare_vtab(db, absl::StrCat("CREATE TABLE x(", columns, ")").c_str());
  if (code != SQLITE_OK) throw SqlError(sqlite3_errmsg(db), code);
}

std::string PrintColumnDefinition(const std::string& name, const ExprType& type) {
  return absl::StrCat(name, " ", type.affinity == Affinity::kBlob ? "" : GetTypeName(type.affinity),
                      FindBuiltinCollation(type.collation) == Collation::kBinary
                          ? ""
                          : " COLLATE " + QuoteName(type.collation));
}

bool ClaimArguments(sqlite3_index_info& info, int first, int count, std::vector<int>& given) {
  std::map<int, int> constraint_of;  // -1 while none is usable.
  for (int i = 0; i < info.nConstraint; ++i) {
    const auto& constraint = info.aConstraint[i];
    const int column = constraint.iColumn - first;
    if (column < 0 || column >= count || constraint.op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
    int& chosen = constraint_of.try_emplace(column, -1).first->second;
    if (constraint.usable != 0 && chosen < 0) chosen = i;
  }
  for (const auto& [column, constraint] : constraint_of) {
    if (constraint < 0) return false;
    given.push_back(column);
    info.aConstraintUsage[constraint].argvIndex = static_cast<int>(given.size());
    info.aConstraintUsage[constraint].omit = 1;
  }
  return true;
}

int CountNullable(const sqlite3_index_info& info, int claimed) {
  constexpr int kTrustedConstraints = 16;
  for (int i = kTrustedConstraints; i < info.nConstraint; ++i) {
    const int position = info.aConstraintUsage[i].argvIndex;
    if (position > 0) claimed = std::min(claimed, position - 1);
  }
  return claimed;
}

void RequireNotNull(std::span<sqlite3_value*> arguments, int nullable) {
  for (sqlite3_value* argument : arguments.subspan(nullable)) {
    if (sqlite3_value_type(argument) != SQLITE_NULL) continue;
    throw SqlError(
        "hashagg: SQLite cannot pass NULL to a table beyond its first 16 arguments and WHERE "
        "terms; "
        "write this NULL in the query itself");
  }
}

void SetPlanText(sqlite3_index_info& info, const std::string& text) {
  info.idxStr = sqlite3_mprintf("%s", text.c_str());
  if (info.idxStr == nullptr) throw std::bad_alloc();
  info.needToFreeIdxStr = 1;
}

}  // namespace hashagg
