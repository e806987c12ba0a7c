// The JSON functions that read one value at a constant path, and json_quote.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/expressions/characters.h"
#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"
#include "core/expressions/json_path.h"

namespace hashagg {
namespace {

std::optional<JsonPath> GetPath(const CallSite& site) {
  if (site.arguments.size() == 1) return JsonPath();
  if (site.name.starts_with("->")) return site.arguments[1].and_then(JsonPath::ParseOperand);
  return GetConstantText(site, 1).and_then(JsonPath::Parse);
}

// A function whose result is `convert(match, arena)`, for a match that is not kUnsupported.
template <typename Convert>
FunctionPtr MakePathFunction(const CallSite& site, Convert convert,
                             Value null_result = Value::Null()) {
  std::optional<JsonPath> path = GetPath(site);
  if (!path) return nullptr;
  return MakeFunction([=, path = *std::move(path)](const Invocation& call) {
    return MapValues<1>(call, [&](const Value& document) {
      if (document.type != kText) return document.type == kNull ? null_result : Value::Deferred();
      const JsonMatch match = path.Find(document.bytes());
      return match.kind == JsonMatch::kUnsupported ? Value::Deferred() : convert(match, call.arena);
    });
  });
}

Value GetTypeName(const JsonMatch& match) {
  // In the order of JsonMatch::Kind. The empty last entry provides padding for "real".
  static constexpr char kNames[][kStringPadding] = {"null",  "true",   "false", "integer", "text",
                                                    "array", "object", "real",  ""};
  constexpr size_t kRealIndex = 7;
  if (match.kind == JsonMatch::kMissing) return Value::Null();
  const bool is_real =
      match.kind == JsonMatch::kNumber && match.text.find_first_of(".eE") != std::string_view::npos;
  return Value::Text(kNames[is_real ? kRealIndex : match.kind - JsonMatch::kNull]);
}

// Defers text with an unusual control character.
Value QuoteJsonString(std::string_view text, size_t max_length, Arena& arena) {
  constexpr std::string_view kSpecialCharacters = "\"\\\n\r\t";
  constexpr std::string_view kEscapeLetters = "\"\\nrt";
  uint64_t marks = 0;
  for (size_t at = 0; at < text.size(); at += kWordBytes)
    marks |= MarkJsonSpecialBytes(Load<uint64_t>(&text[at])) & MaskFirstBytes(text.size() - at);
  const size_t max_size = (marks != 0 ? 2 : 1) * text.size() + 2;
  if (max_size >= max_length) return Value::Deferred();
  char* const start = arena.Allocate(max_size);
  char* out = start;
  *out++ = '"';
  if (marks == 0) {
    CopyPadded(text, out);
    out += text.size();
  } else {
    for (char c : text) {
      if (MarkJsonSpecialBytes(BroadcastByte(c)) != 0) {
        const size_t index = kSpecialCharacters.find(c);
        if (index == std::string_view::npos) return Value::Deferred();
        *out++ = '\\';
        c = kEscapeLetters[index];
      }
      *out++ = c;
    }
  }
  *out++ = '"';
  return Value::Text({start, out});
}

}  // namespace

FunctionPtr MakeJsonExtract(const CallSite& site) {
  return MakePathFunction(
      site, [](const JsonMatch& match, Arena& arena) { return match.ToSqlValue(arena); });
}

FunctionPtr MakeJsonArrow(const CallSite& site) {
  return MakePathFunction(
      site, [](const JsonMatch& match, Arena& arena) { return match.ToJsonText(arena); });
}

FunctionPtr MakeJsonType(const CallSite& site) {
  return MakePathFunction(site, [](const JsonMatch& match, Arena&) { return GetTypeName(match); });
}

FunctionPtr MakeJsonArrayLength(const CallSite& site) {
  return MakePathFunction(site, [](const JsonMatch& match, Arena&) {
    const size_t count = match.kind == JsonMatch::kArray ? match.element_count : 0;
    return MakeIntegerOrNull(match.kind != JsonMatch::kMissing, static_cast<int64_t>(count));
  });
}

// json_valid(NULL) is 0 or NULL, depending on the version and the build.
FunctionPtr MakeJsonValid(const CallSite& site) {
  return MakePathFunction(
      site, [](const JsonMatch&, Arena&) { return Value::Integer(1); }, Value::Deferred());
}

FunctionPtr MakeMayBeJsonContainer(const CallSite&) {
  return MakeRowFunction<1>([](const Value& value) {
    const bool is_bracketed = value.bytes().starts_with('[') || value.bytes().starts_with('{');
    return Value::Integer(is_bracketed || value.type == kBlob);
  });
}

FunctionPtr MakeToJsonKey(const CallSite& site) {
  return MakeFunction([host = site.host](const Invocation& call) {
    static constexpr char kEmptyText[kStringPadding] = "";
    const Value unknown = Value::Blob(kEmptyText);
    return MapValues<1>(call, [&](const Value& value) {
      if (value.type == kNull) {
        if (host.null_json_key == NullJsonKey::kSkipsRow) return value;
        return host.null_json_key == NullJsonKey::kWritesNothing ? Value::Text(kEmptyText)
                                                                 : unknown;
      }
      const Value text = ToText(value, call.arena);
      if (text.type == kDeferred) return text;
      const Value quoted = QuoteJsonString(text.bytes(), host.max_length, call.arena);
      // Some versions end the key at a NUL.
      return quoted.type == kDeferred && text.bytes().contains('\0') ? unknown : quoted;
    });
  });
}

FunctionPtr MakeToJson(const CallSite& site) {
  return MakeFunction([max_length = site.host.max_length](const Invocation& call) {
    return MapValues<1>(call, [=, &arena = call.arena](const Value& value) {
      static constexpr char kNullText[4 + kStringPadding] = "null";
      if (value.type == kNull) return Value::Text(kNullText);
      if (value.is(kNumbers)) return NumberToText(value, arena);
      return value.type == kText ? QuoteJsonString(value.bytes(), max_length, arena)
                                 : Value::Deferred();
    });
  });
}

}  // namespace hashagg
