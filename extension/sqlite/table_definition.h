// What only the text of a CREATE TABLE statement reveals. The text is from sqlite_master.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hashagg {

bool IsStrictTable(std::string_view create_sql);

// The expression of the generated column at position `column`. Throws FallbackError if there is
// none.
std::string ParseGeneratedExpression(std::string_view create_sql, size_t column);

}  // namespace hashagg
