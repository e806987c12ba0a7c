#include "extension/runtime/json_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <charconv>
#include <cmath>

namespace hashagg {
namespace {

void AppendReal(double real, std::string& out) {
  if (std::isinf(real)) {
    out += real < 0 ? "-9e999" : "9e999";
    return;
  }
  std::array<char, 32> buffer{};
  const std::string_view digits(
      buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), real).ptr);
  out += digits;
  if (digits.find_first_of(".e") == std::string_view::npos) out += ".0";
}

void AppendString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      absl::StrAppend(&out, "\\u", absl::Hex(c, absl::kZeroPad4));
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

}  // namespace

void AppendJson(const Value& value, std::string& out) {
  if (value.type == kInteger) {
    absl::StrAppend(&out, value.integer());
  } else if (value.type == kReal) {
    AppendReal(value.real(), out);
  } else if (value.type == kText) {
    AppendString(value.bytes(), out);
  } else if (value.type == kBlob) {
    // In upper case, as hex() writes it.
    AppendString(absl::AsciiStrToUpper(absl::BytesToHexString({value.data(), value.size})), out);
  } else {
    out += "null";
  }
}

}  // namespace hashagg
