#include "extension/sql/token_stream.h"

#include <absl/strings/str_cat.h>

#include "core/common/fallback.h"

namespace hashagg {
namespace {

constexpr size_t kTypicalTokenCount = 40;
constexpr size_t kMaxQuotedLength = 40;

}  // namespace

TokenStream::TokenStream(std::string_view text) : text_(text) {
  Tokenizer tokenizer(text);
  tokens_.reserve(kTypicalTokenCount);
  do {
    if (tokens_.size() > kMaxTokens) {
      ThrowFallback(FallbackCode::kQueryTooLarge, "The query has more than ", kMaxTokens,
                    " tokens.");
    }
    tokens_.push_back(tokenizer.Next());
  } while (tokens_.back().kind != Token::kEnd);
}

const Token& TokenStream::Take() {
  if (Peek().kind == Token::kEnd) ThrowSyntaxError();
  return tokens_[next_index_++];
}

std::string TokenStream::TakeName() {
  if (!Peek().IsName()) ThrowSyntaxError();
  return Unquote(Take().text);
}

std::vector<std::string> TokenStream::TakeNameList() {
  std::vector<std::string> names;
  if (!Accept("(")) return names;
  do {
    names.push_back(TakeName());
  } while (Accept(","));
  Expect(")");
  return names;
}

Span TokenStream::GetSpanFrom(size_t begin) const {
  const std::string_view last = tokens_[next_index_ - 1].text;
  return {begin, std::max<size_t>(begin, last.data() + last.size() - text_.data())};
}

void TokenStream::ThrowSyntaxError() const {
  if (Peek().kind == Token::kEnd)
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "The query is incomplete.");
  ThrowFallback(FallbackCode::kUnsupportedSyntax, "The query has syntax near \"",
                std::string(Peek().text.substr(0, kMaxQuotedLength)),
                "\" that hashagg does not support.");
}

}  // namespace hashagg
