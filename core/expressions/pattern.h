#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace hashagg {

// A compiled LIKE or GLOB pattern. The wildcards for "any text" cut it into segments, each of a
// fixed number of characters. Taking the leftmost match of each never needs to backtrack.
// All text must have kStringPadding.
class Pattern {
 public:
  // Each returns nullopt for a malformed pattern. `escape` is an ASCII character, or NUL for none.
  static std::optional<Pattern> Like(std::string_view pattern, char escape, bool ignores_case);
  static std::optional<Pattern> Glob(std::string_view pattern);

  // Returns nullopt if the result depends on how SQLite reads malformed text.
  std::optional<bool> Matches(std::string_view text) const;

 private:
  // Literal bytes. A word of text matches if it equals `bits` once the `ignored` bits are set.
  struct Run {
    struct Word {
      uint64_t bits = UINT64_MAX;
      uint64_t ignored = UINT64_MAX;
    };

    void Append(char byte, bool ignore_case);
    // Each of these takes an offset in `text`, and returns one or npos.
    size_t Match(std::string_view text, size_t at) const;  // The end of a match at `at`.
    size_t Find(std::string_view text, size_t at) const;   // The start of the next match.
    Word BroadcastRunByte(size_t index) const;

    std::vector<Word> words;
    size_t size = 0;
  };

  // One character. Inverted and without ranges, it is any character.
  struct Set {
    static std::optional<Set> Parse(std::string_view pattern, size_t& at);
    size_t Match(std::string_view text, size_t at) const;

    bool inverted = true;
    std::vector<std::pair<char32_t, char32_t>> ranges;
  };

  struct Segment {
    // Each returns the end of the match, or npos.
    size_t Match(std::string_view text, size_t at) const;
    size_t Find(std::string_view text, size_t at) const;

    std::vector<std::variant<Run, Set>> pieces;
    size_t characters = 0;
  };

  Pattern() : segments_(1) {}

  void AddByte(char byte, bool ignore_case);
  void AddSet(Set set);
  bool MatchesSegments(std::string_view text) const;

  std::vector<Segment> segments_;
  bool bytewise_ = true;  // Whether it has only ASCII runs, so that the text need not be decoded.
};

}  // namespace hashagg
