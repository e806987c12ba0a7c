#include "extension/sql/embedded_query.h"

#include <algorithm>
#include <format>
#include <initializer_list>
#include <span>
#include <vector>

#include "extension/sql/tokenizer.h"

namespace hashagg {
namespace {

using Tokens = std::span<const Token>;

// Returns the text from the start of `first` to the end of `last`.
std::string_view GetTextBetween(const Token& first, const Token& last) {
  return {first.text.begin(), last.text.end()};
}

// Returns the tokens up to the first semicolon, with each group in parentheses as one token.
std::vector<Token> ReadTopLevelTokens(std::string_view sql) {
  std::vector<Token> tokens;
  Tokenizer tokenizer(sql);
  int depth = 0;
  for (Token token = tokenizer.Next(); token.kind != Token::kEnd; token = tokenizer.Next()) {
    if (token.Is(";") && tokens.empty()) continue;
    if (token.Is(";")) break;
    if (depth == 0) {
      tokens.push_back(token);
    } else {
      tokens.back().text = GetTextBetween(tokens.back(), token);
    }
    depth += token.Is("(") ? 1 : token.Is(")") ? -1 : 0;
  }
  return tokens;
}

// Removes and returns the tokens before the first of `words`.
Tokens TakeUntil(Tokens& tokens, std::initializer_list<std::string_view> words) {
  size_t count = 0;
  const auto is_boundary = [&](std::string_view word) {
    // FROM also occurs in IS DISTINCT FROM.
    return tokens[count].Is(word) &&
           (word != "from" || count == 0 || !tokens[count - 1].Is("distinct"));
  };
  while (count < tokens.size() && std::ranges::none_of(words, is_boundary)) ++count;
  const Tokens taken = tokens.first(count);
  tokens = tokens.subspan(count);
  return taken;
}

bool Accept(Tokens& tokens, std::string_view word) {
  if (tokens.empty() || !tokens[0].Is(word)) return false;
  tokens = tokens.subspan(1);
  return true;
}

std::string_view GetText(Tokens tokens) {
  if (tokens.empty()) return {};
  return GetTextBetween(tokens.front(), tokens.back());
}

// `tokens` follow UPDATE or DELETE FROM.
std::string ConvertModification(std::string_view with, Tokens tokens) {
  if (Accept(tokens, "or")) tokens = tokens.subspan(1);
  std::string sources(GetText(TakeUntil(tokens, {"set", "where", "returning", "order", "limit"})));
  std::string results = "1";
  while (Accept(tokens, "set") || Accept(tokens, ",")) {
    TakeUntil(tokens, {"=", "=="});
    tokens = tokens.subspan(std::min<size_t>(tokens.size(), 1));
    results += std::format(
        ", {}", GetText(TakeUntil(tokens, {",", "from", "where", "returning", "order", "limit"})));
  }
  if (Accept(tokens, "from"))
    sources +=
        std::format(", {}", GetText(TakeUntil(tokens, {"where", "returning", "order", "limit"})));
  return std::format("{} SELECT {} FROM {} {}", with, results, sources,
                     GetText(TakeUntil(tokens, {"returning", "order", "limit"})));
}

}  // namespace

std::optional<std::string> ExtractQuery(std::string_view statement) {
  const std::vector<Token> top_level_tokens = ReadTopLevelTokens(statement);
  Tokens tokens = top_level_tokens;
  const std::string_view with = GetText(
      TakeUntil(tokens, {"select", "values", "insert", "replace", "update", "delete", "create"}));
  if (Accept(tokens, "update") || (Accept(tokens, "delete") && Accept(tokens, "from")))
    return ConvertModification(with, tokens);

  TakeUntil(tokens, {"with", "select", "values"});
  if (tokens.empty()) return std::nullopt;
  tokens = TakeUntil(tokens, {"returning"});
  const auto upsert = std::ranges::adjacent_find(
      tokens, [](const Token& a, const Token& b) { return a.Is("on") && b.Is("conflict"); });
  const std::string_view query = GetText({tokens.begin(), upsert});
  return with.empty() ? std::string(query) : std::format("{} SELECT * FROM ({})", with, query);
}

}  // namespace hashagg
