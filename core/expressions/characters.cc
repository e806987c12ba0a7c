#include "core/expressions/characters.h"

#include <algorithm>
#include <array>

namespace hashagg {
namespace {

// The smallest code point for each UTF-8 sequence length.
constexpr std::array<char32_t, 5> kMinCodePointByLength = {0, 1, 0x80, 0x800, 0x10000};

bool IsValidCodePoint(char32_t character) {
  const bool surrogate = character >= 0xd800 && character <= 0xdfff;
  return !surrogate && character != 0xfffe && character != 0xffff && character <= 0x10ffff;
}

}  // namespace

bool IsWellFormed(std::string_view text) {
  if (IsPlainAscii(text)) return true;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const size_t marker = std::countl_one(static_cast<uint8_t>(text[at]));
    const char32_t character = ReadCharacter(text, at);
    const size_t length = at - start;
    if (marker != (length == 1 ? 0 : length) || length >= kMinCodePointByLength.size())
      return false;
    if (character < kMinCodePointByLength[length] || !IsValidCodePoint(character)) return false;
  }
  return true;
}

size_t CountCharacters(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), IsContinuation);
}

char32_t ReadCharacter(std::string_view text, size_t& at) {
  const auto first = static_cast<uint8_t>(text[at++]);
  char32_t character = first & (0xff >> std::countl_one(first));
  while (at < text.size() && IsContinuation(text[at])) {
    character = character << 6 | (text[at++] & 0x3f);
  }
  return character;
}

char* WriteCharacter(char* out, char32_t character) {
  constexpr uint8_t kLeadingBits[] = {0, 0xc0, 0xe0, 0xf0};
  const int continuation_count =
      (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  *out++ =
      static_cast<char>(kLeadingBits[continuation_count] | character >> (6 * continuation_count));
  for (int i = continuation_count - 1; i >= 0; --i)
    *out++ = static_cast<char>(0x80 | (character >> (6 * i) & 0x3f));
  return out;
}

}  // namespace hashagg
