// Values on their way between SQLite and the engine.
#pragma once

#include <memory>
#include <new>
#include <vector>

#include "core/common/value.h"
#include "extension/sqlite/api.h"

namespace hashagg {

// Any value but NULL, as UTF-8 text.
inline std::string_view GetText(sqlite3_value* value) {
  const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
  if (text == nullptr) throw std::bad_alloc();
  return {text, static_cast<size_t>(sqlite3_value_bytes(value))};
}

// A view of `value`, valid until that changes, with text as UTF-8. Its bytes are not padded.
inline Value ViewValue(sqlite3_value* value) {
  switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
      return Value::Integer(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
      return Value::Real(sqlite3_value_double(value));
    case SQLITE_TEXT:
      return Value::Text(GetText(value));
    case SQLITE_BLOB: {
      const auto size = static_cast<size_t>(sqlite3_value_bytes(value));
      const auto* blob = size == 0 ? "" : static_cast<const char*>(sqlite3_value_blob(value));
      if (blob == nullptr) throw std::bad_alloc();
      return Value::Blob({blob, size});
    }
    default:
      return Value::Null();
  }
}

// Makes a copy of `value` the result of a function or of a virtual table's column.
inline void SetResult(sqlite3_context* context, const Value& value, int encoding = SQLITE_UTF8) {
  if (value.type == kInteger) {
    sqlite3_result_int64(context, value.integer());
  } else if (value.type == kReal) {
    sqlite3_result_double(context, value.real());
  } else if (value.type == kText) {
    sqlite3_result_text64(context, value.data(), value.size, SQLITE_TRANSIENT, encoding);
  } else if (value.type == kBlob) {
    sqlite3_result_blob64(context, value.data(), value.size, SQLITE_TRANSIENT);
  } else {
    sqlite3_result_null(context);
  }
}

struct ValueDeleter {
  void operator()(sqlite3_value* value) const { sqlite3_value_free(value); }
};
using OwnedValue = std::unique_ptr<sqlite3_value, ValueDeleter>;

inline OwnedValue CopyHostValue(sqlite3_value* value) {
  OwnedValue copy(sqlite3_value_dup(value));
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

// The values of a query's parameters: element 0 is ?1. An index that the query skips is null.
using Arguments = std::vector<OwnedValue>;

}  // namespace hashagg
