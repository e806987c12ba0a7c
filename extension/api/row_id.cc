#include "extension/api/row_id.h"

#include <functional>
#include <string>

#include "extension/runtime/json_text.h"

namespace hashagg {

int64_t RowId(std::string_view sql, const Arguments& arguments, int64_t row) {
  std::string call(sql);
  for (const OwnedValue& argument : arguments) {
    const Value value = argument != nullptr ? ViewValue(argument.get()) : Value::Null();
    call += value.type == kBlob ? ",x" : ",";
    AppendJson(value, call);
  }
  const uint64_t first = call.empty() ? 1 : std::hash<std::string>()(call);
  return static_cast<int64_t>(first + row);
}

}  // namespace hashagg
