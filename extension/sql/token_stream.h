// A cursor over tokens, for parsers. An unexpected token throws FallbackError.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "extension/sql/tokenizer.h"
#include "extension/sql/tree.h"

namespace hashagg {

// Bounds the memory used by a syntax tree.
inline constexpr size_t kMaxTokens = 500'000;

class TokenStream {
 public:
  // `text` must outlive the stream.
  explicit TokenStream(std::string_view text);

  const Token& Peek(size_t lookahead = 0) const {
    return tokens_[std::min(next_index_ + lookahead, tokens_.size() - 1)];
  }
  bool IsAt(std::string_view token_text) const { return Peek().Is(token_text); }
  const Token& Take();

  // Each consumes the next token if it matches `token_text`.
  bool Accept(std::string_view token_text) {
    if (!IsAt(token_text)) return false;
    ++next_index_;
    return true;
  }
  bool AcceptKeyword(std::string_view token_text) {
    return Peek().kind == Token::kKeyword && Accept(token_text);
  }
  void Expect(std::string_view token_text) {
    if (!Accept(token_text)) ThrowSyntaxError();
  }

  std::string TakeName();
  // Consumes a list such as `(a, b, c)`, if one is next.
  std::vector<std::string> TakeNameList();

  // The byte offset of the next token.
  size_t offset() const { return Peek().text.data() - text_.data(); }
  // Returns the span from `begin` to the end of the last consumed token.
  Span GetSpanFrom(size_t begin) const;
  std::string_view Text(Span span) const { return text_.substr(span.begin, span.end - span.begin); }

  [[noreturn]] void ThrowSyntaxError() const;

 private:
  std::string_view text_;
  std::vector<Token> tokens_;  // The last is kEnd, and is never consumed.
  size_t next_index_ = 0;
};

}  // namespace hashagg
