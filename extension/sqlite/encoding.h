// Text in the database's own encoding. BINARY compares those bytes, and converting UTF-16 is lossy,
// so the engine holds them as they are.
#pragma once

#include <string>

#include "core/common/fallback.h"
#include "extension/sqlite/metadata_query.h"
#include "extension/sqlite/values.h"

namespace hashagg {

// SQLITE_UTF8, SQLITE_UTF16LE or SQLITE_UTF16BE. Needs no pragma, so any authorizer allows it.
inline int GetEncoding(sqlite3* db) {
  const Statement probe = QueryFirstRow(db, "SELECT CAST('a' AS BLOB)");
  const std::string_view bytes = probe.Column(0).bytes();
  return bytes.size() == 1 ? SQLITE_UTF8 : bytes[0] == 'a' ? SQLITE_UTF16LE : SQLITE_UTF16BE;
}

// As ViewValue(), with text in `encoding`. Throws FallbackError if SetResult() could not give it
// back.
inline Value ViewValue(sqlite3_value* value, int encoding) {
  if (encoding == SQLITE_UTF8 || sqlite3_value_type(value) != SQLITE_TEXT) return ViewValue(value);
  // In this order, since asking for the size may change the byte order.
  const auto size = static_cast<size_t>(sqlite3_value_bytes16(value));
  const void* data =
      encoding == SQLITE_UTF16LE ? sqlite3_value_text16le(value) : sqlite3_value_text16be(value);
  if (data == nullptr) throw std::bad_alloc();
  const std::string_view text(static_cast<const char*>(data), size);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || size % 2 != 0) {
    ThrowFallback(FallbackCode::kUtf16Value,
                  "A UTF-16 value starts with a byte-order mark, or is cut short.");
  }
  return Value::Text(text);
}

}  // namespace hashagg
