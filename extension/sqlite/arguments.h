// Lists of values for a query's parameters. A null pointer stands for one that was not given.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/common/compare.h"
#include "extension/sqlite/values.h"

namespace hashagg {

inline Arguments CopyAll(std::span<sqlite3_value* const> values) {
  Arguments copies;
  for (sqlite3_value* value : values)
    copies.push_back(value != nullptr ? CopyHostValue(value) : nullptr);
  return copies;
}

inline std::vector<sqlite3_value*> ViewValues(const Arguments& arguments) {
  std::vector<sqlite3_value*> values;
  for (const OwnedValue& argument : arguments) values.push_back(argument.get());
  return values;
}

inline bool AreSameValues(std::span<const OwnedValue> kept,
                          std::span<sqlite3_value* const> values) {
  const auto same = [](const OwnedValue& a, sqlite3_value* b) {
    if (a == nullptr || b == nullptr) return a.get() == b;
    // Reading text may convert it, so that is done to copies.
    return AreIdentical(ViewValue(CopyHostValue(a.get()).get()), ViewValue(CopyHostValue(b).get()));
  };
  return std::equal(kept.begin(), kept.end(), values.begin(), values.end(), same);
}

}  // namespace hashagg
