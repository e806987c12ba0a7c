// Finds a value in JSON text. It covers strict JSON and the paths on which all versions of SQLite
// agree, and reports anything else as unsupported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/value.h"

namespace hashagg {

// A value in a document.
struct JsonMatch {
  enum Kind { kUnsupported, kMissing, kNull, kTrue, kFalse, kNumber, kString, kArray, kObject };

  // Each returns Value::Null() for kMissing, and may return Value::Deferred().
  Value ToSqlValue(Arena& arena) const;  // As json_extract() does.
  Value ToJsonText(Arena& arena) const;  // As -> does.

  Kind kind = kMissing;
  std::string_view text;     // As written, with any quotes.
  bool is_verbatim = true;   // A string has no escape; an array or an object has no whitespace.
  size_t element_count = 0;  // Of an array.
};

class JsonPath {
 public:
  struct Step {
    enum Kind { kKey, kIndex, kIndexFromEnd };

    Kind kind;
    std::string key;
    size_t index = 0;
  };

  // Each returns nullopt for an unsupported path. The default path is the root.
  static std::optional<JsonPath> Parse(std::string_view text);
  // The right operand of -> and ->>, which may also be a bare key or an index.
  static std::optional<JsonPath> ParseOperand(const Value& operand);

  // Validates all of `document`, which must have kStringPadding, in the same pass.
  JsonMatch Find(std::string_view document) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace hashagg
