#include "core/expressions/pattern.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "core/expressions/characters.h"

namespace hashagg {
namespace {

constexpr size_t kNoMatch = std::string_view::npos;
constexpr uint8_t kCaseBit = 'a' - 'A';

}  // namespace

void Pattern::Run::Append(char byte, bool ignore_case) {
  const size_t shift = 8 * (size++ % kWordBytes);
  if (shift == 0) words.emplace_back();
  const uint8_t ignored = ignore_case && absl::ascii_isalpha(byte) ? kCaseBit : 0;
  words.back().bits ^= uint64_t{static_cast<uint8_t>(~(byte | ignored))} << shift;
  words.back().ignored ^= uint64_t{static_cast<uint8_t>(~ignored)} << shift;
}

inline size_t Pattern::Run::Match(std::string_view text, size_t at) const {
  if (text.size() - at < size) return kNoMatch;
  const char* next = text.data() + at;
  for (const Word& word : words) {
    if ((Load<uint64_t>(next) | word.ignored) != word.bits) return kNoMatch;
    next += kWordBytes;
  }
  return at + size;
}

// A word that tests eight bytes of text against byte `index` of the run.
inline Pattern::Run::Word Pattern::Run::BroadcastRunByte(size_t index) const {
  const Word& word = words[index / kWordBytes];
  const size_t shift = 8 * (index % kWordBytes);
  return {BroadcastByte(word.bits >> shift), BroadcastByte(word.ignored >> shift)};
}

// Tests eight offsets at once against the run's first and last bytes.
inline size_t Pattern::Run::Find(std::string_view text, size_t at) const {
  const Word first = BroadcastRunByte(0);
  const Word last = BroadcastRunByte(size - 1);
  for (; at + size <= text.size(); at += kWordBytes) {
    const char* next = text.data() + at;
    const uint64_t differences = ((Load<uint64_t>(next) | first.ignored) ^ first.bits) |
                                 ((Load<uint64_t>(next + size - 1) | last.ignored) ^ last.bits);
    for (uint64_t marks = MarkBytesBelow(differences, 1); marks != 0; marks &= marks - 1) {
      const size_t start = at + FindFirstMarkedByte(marks);
      if (start < text.size() && Match(text, start) != kNoMatch) return start;
    }
  }
  return kNoMatch;
}

// `at` is just past the opening bracket.
std::optional<Pattern::Set> Pattern::Set::Parse(std::string_view pattern, size_t& at) {
  const auto take = [&](char c) { return at < pattern.size() && pattern[at] == c && ++at > 0; };
  Set set{.inverted = take('^')};
  if (take(']')) set.ranges.emplace_back(']', ']');
  char32_t low = 0;  // The previous character, if it can start a range.
  while (!take(']')) {
    if (at == pattern.size()) return std::nullopt;
    const char32_t character = ReadCharacter(pattern, at);
    if (character == '-' && low != 0 && at < pattern.size() && pattern[at] != ']') {
      set.ranges.emplace_back(std::exchange(low, 0), ReadCharacter(pattern, at));
    } else {
      set.ranges.emplace_back(character, character);
      low = character;
    }
  }
  return set;
}

size_t Pattern::Set::Match(std::string_view text, size_t at) const {
  if (at == text.size()) return kNoMatch;
  const char32_t character = ReadCharacter(text, at);
  const bool listed = std::any_of(ranges.begin(), ranges.end(), [=](const auto& range) {
    return range.first <= character && character <= range.second;
  });
  return listed != inverted ? at : kNoMatch;
}

inline size_t Pattern::Segment::Match(std::string_view text, size_t at) const {
  for (const auto& piece : pieces) {
    at = std::visit([&](const auto& part) { return part.Match(text, at); }, piece);
    if (at == kNoMatch) break;
  }
  return at;
}

inline size_t Pattern::Segment::Find(std::string_view text, size_t at) const {
  if (pieces.empty()) return at;
  const Run* run = std::get_if<Run>(&pieces.front());
  for (; at < text.size(); at = SkipCharacters(text, at, 1)) {
    if (run != nullptr) {
      at = run->Find(text, at);
      if (at == kNoMatch) break;
      if (pieces.size() == 1) return at + run->size;
    }
    const size_t end = Match(text, at);
    if (end != kNoMatch) return end;
  }
  return kNoMatch;
}

std::optional<Pattern> Pattern::Like(std::string_view pattern, char escape, bool ignores_case) {
  if (!IsWellFormed(pattern)) return std::nullopt;
  Pattern compiled;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == escape) {
      if (++at == pattern.size()) return std::nullopt;
      compiled.AddByte(pattern[at], ignores_case);
    } else if (pattern[at] == '%') {
      compiled.segments_.emplace_back();
    } else if (pattern[at] == '_') {
      compiled.AddSet({});
    } else {
      compiled.AddByte(pattern[at], ignores_case);
    }
  }
  return compiled;
}

std::optional<Pattern> Pattern::Glob(std::string_view pattern) {
  if (!IsWellFormed(pattern)) return std::nullopt;
  Pattern compiled;
  for (size_t at = 0; at < pattern.size();) {
    const char byte = pattern[at++];
    if (byte == '*') {
      compiled.segments_.emplace_back();
    } else if (byte == '?' || byte == '[') {
      std::optional<Set> set = byte == '?' ? Set() : Set::Parse(pattern, at);
      if (!set) return std::nullopt;
      compiled.AddSet(std::move(*set));
    } else {
      compiled.AddByte(byte, false);
    }
  }
  return compiled;
}

void Pattern::AddByte(char byte, bool ignore_case) {
  Segment& segment = segments_.back();
  if (segment.pieces.empty() || !std::holds_alternative<Run>(segment.pieces.back())) {
    segment.pieces.emplace_back(Run());
  }
  std::get<Run>(segment.pieces.back()).Append(byte, ignore_case);
  segment.characters += !IsContinuation(byte);
  bytewise_ &= absl::ascii_isascii(byte);
}

void Pattern::AddSet(Set set) {
  segments_.back().pieces.emplace_back(std::move(set));
  ++segments_.back().characters;
  bytewise_ = false;
}

inline bool Pattern::MatchesSegments(std::string_view text) const {
  size_t at = segments_.front().Match(text, 0);
  if (segments_.size() == 1) return at == text.size();
  for (size_t i = 1; i + 1 < segments_.size() && at != kNoMatch; ++i) {
    at = segments_[i].Find(text, at);
  }
  if (at == kNoMatch) return false;

  // The last segment must end with the text.
  size_t start = text.size();
  for (size_t left = segments_.back().characters; left > 0; left -= !IsContinuation(text[start])) {
    if (start-- == at) return false;
  }
  return segments_.back().Match(text, start) == text.size();
}

std::optional<bool> Pattern::Matches(std::string_view text) const {
  if (!bytewise_ && !IsWellFormed(text)) return std::nullopt;
  const bool matches = MatchesSegments(text);
  // SQLite stops at a NUL. If the pattern ends with a wildcard, a NUL can only turn a match into a
  // mismatch, and cannot affect a prefix pattern.
  const bool open_end = segments_.size() > 1 && segments_.back().pieces.empty();
  if (open_end && (!matches || segments_.size() == 2)) return matches;
  if (text.find('\0') != kNoMatch) return std::nullopt;
  return matches;
}

}  // namespace hashagg
