#include "extension/sqlite/table_definition.h"

#include "core/common/fallback.h"
#include "extension/sql/tokenizer.h"

namespace hashagg {
namespace {

// Call it after an opening parenthesis. Returns the text of the tokens up to its match.
std::string_view TakeGroup(Tokenizer& tokens) {
  Token token = tokens.Next();
  const char* begin = token.text.data();
  const char* end = begin;
  for (int depth = 0; token.kind != Token::kEnd; token = tokens.Next()) {
    if (token.Is("(")) ++depth;
    if (token.Is(")") && --depth < 0) break;
    end = token.text.data() + token.text.size();
  }
  return {begin, static_cast<size_t>(end - begin)};
}

// Returns whether there was such a token.
bool SkipPast(Tokenizer& tokens, std::string_view text) {
  for (Token token = tokens.Next(); token.kind != Token::kEnd; token = tokens.Next()) {
    if (token.Is(text)) return true;
  }
  return false;
}

}  // namespace

bool IsStrictTable(std::string_view create_sql) {
  Tokenizer tokens(create_sql);
  SkipPast(tokens, "(");
  TakeGroup(tokens);
  return SkipPast(tokens, "STRICT");
}

std::string ParseGeneratedExpression(std::string_view create_sql, size_t column) {
  Tokenizer tokens(create_sql);
  SkipPast(tokens, "(");
  size_t position = 0;
  bool after_as = false;
  for (Token token = tokens.Next(); token.kind != Token::kEnd; token = tokens.Next()) {
    if (token.Is(",")) ++position;
    if (token.Is("(")) {
      const std::string_view group = TakeGroup(tokens);
      if (after_as && position == column) return std::string(group);
    }
    after_as = token.Is("AS");
  }
  ThrowFallback(FallbackCode::kUnsupportedSyntax,
                "The definition of a generated column could not be read.");
}

}  // namespace hashagg
