// Reading text by the word and by the character. All text here must have kStringPadding.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/common/bytes.h"

namespace hashagg {

inline size_t FindFirstMarkedByte(uint64_t marks) { return std::countr_zero(marks) / 8; }

// Marks the bytes that a JSON string must escape, and perhaps some after the first such.
inline uint64_t MarkJsonSpecialBytes(uint64_t word) {
  return MarkBytesBelow(word ^ BroadcastByte('"'), 1) |
         MarkBytesBelow(word ^ BroadcastByte('\\'), 1) | MarkBytesBelow(word, ' ');
}

// Whether each byte is a character, and none is NUL.
inline bool IsPlainAscii(std::string_view text) {
  uint64_t marks = 0;
  for (size_t at = 0; at < text.size(); at += kWordBytes) {
    const uint64_t word = Load<uint64_t>(text.data() + at);
    marks |= (word | MarkBytesBelow(word, 1)) & MaskFirstBytes(text.size() - at);
  }
  return (marks & kHighBitOfEachByte) == 0;
}

// Whether `text` is valid UTF-8 without NUL, U+FFFE or U+FFFF, for which SQLite's decoding is
// nonstandard.
// The functions below need such text.
bool IsWellFormed(std::string_view text);

inline bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

size_t CountCharacters(std::string_view text);

// The offset that is `count` characters after `at`, or the end of the text.
inline size_t SkipCharacters(std::string_view text, size_t at, size_t count) {
  for (; count > 0 && at < text.size(); --count) {
    do ++at;
    while (at < text.size() && IsContinuation(text[at]));
  }
  return at;
}

// Decodes the character at offset `at`, and advances `at` past it.
char32_t ReadCharacter(std::string_view text, size_t& at);

// Encodes `character` as UTF-8, and returns the end of its bytes.
char* WriteCharacter(char* out, char32_t character);

}  // namespace hashagg
