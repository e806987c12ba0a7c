// Splits SQL into the same tokens as SQLite. Accepts arbitrary bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "extension/sql/names.h"

namespace hashagg {

struct Token {
  enum Kind {
    kEnd,
    kIllegal,
    kSymbol,
    kKeyword,     // Never a name.
    kJoinWord,    // LEFT, CROSS, INDEXED and the like: a name, but an alias only after AS.
    kWord,        // A name, or a non-reserved keyword.
    kQuotedName,  // "a", `a` or [a]
    kString,
    kNumber,
    kBlob,
    kParameter,
  };

  // Whether it is this symbol, or this word without quotes.
  bool Is(std::string_view token_text) const { return IsSameName(text, token_text); }

  // Whether the token is valid where the grammar allows only a name.
  bool IsName() const { return kind == kJoinWord || IsAlias(); }

  // Whether it can be an alias without AS, a collation or part of a type.
  bool IsAlias() const { return kind == kWord || kind == kQuotedName || kind == kString; }

  Kind kind = kEnd;
  std::string_view text;  // Points into the source, even for kEnd.
};

// Reads tokens from text that must outlive it, skipping white space and comments.
class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text);

  // Returns kEnd repeatedly at the end of the text. A NUL and all that follows is one kIllegal.
  Token Next();

 private:
  char GetChar(size_t offset) const { return offset < end_ ? text_[offset] : '\0'; }
  size_t SkipWhile(size_t offset, bool (*matches)(char)) const;
  size_t SkipPast(size_t offset, std::string_view terminator) const;
  void SkipWhitespaceAndComments();
  Token ConsumeToken(Token::Kind kind, size_t end);

  Token Scan();
  Token ScanWord();
  Token ScanQuoted();
  Token ScanNumber();
  Token ScanBlob();
  Token ScanNamedParameter();
  Token ScanSymbol();
  bool StartsWindowSyntax(const Token& word) const;

  std::string_view text_;
  size_t end_;  // At the first NUL, where SQLite stops reading.
  size_t position_ = 0;
  bool after_parenthesis_ = false;
};

// A name or a string without its quotes. `token` is the text of one token.
std::string Unquote(std::string_view token);

// Returns the unquoted contents if `text` is exactly one '...' or "..." token.
std::optional<std::string> ParseQuotedString(std::string_view text);

// Whether `text` has only white space, comments and semicolons.
bool IsBlank(std::string_view text);

// Whether the first token is SELECT, VALUES or WITH.
bool StartsWithQueryKeyword(std::string_view text);
bool StartsQuery(const Token& token);

}  // namespace hashagg
