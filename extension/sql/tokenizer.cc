#include "extension/sql/tokenizer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

namespace hashagg {
namespace {

// The keywords that are never names, in sorted order.
constexpr auto kKeywords = std::to_array<std::string_view>({
    "add",     "all",        "alter",       "and",     "as",       "autoincrement",
    "between", "case",       "check",       "collate", "commit",   "constraint",
    "create",  "default",    "deferrable",  "delete",  "distinct", "drop",
    "else",    "escape",     "except",      "exists",  "foreign",  "from",
    "group",   "having",     "in",          "index",   "insert",   "intersect",
    "into",    "is",         "isnull",      "join",    "limit",    "not",
    "nothing", "notnull",    "null",        "on",      "or",       "order",
    "primary", "references", "returning",   "select",  "set",      "table",
    "then",    "to",         "transaction", "union",   "unique",   "update",
    "using",   "values",     "when",        "where",
});
constexpr auto kJoinWords = std::to_array<std::string_view>(
    {"cross", "full", "indexed", "inner", "left", "natural", "outer", "right"});
constexpr size_t kMaxKeywordLength = 13;

// Longest first, so that the first match is the right one.
constexpr auto kLongSymbols =
    std::to_array<std::string_view>({"->>", "->", "==", "!=", "<>", "<=", ">=", "<<", ">>", "||"});
constexpr std::string_view kShortSymbols = "(),.;+-*/%=<>&|~";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsSpace(char c) { return absl::ascii_isspace(c); }
bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool IsHexDigit(char c) { return absl::ascii_isxdigit(c); }
bool IsDecimalPart(char c) { return IsDigit(c) || c == '_'; }
bool IsHexPart(char c) { return IsHexDigit(c) || c == '_'; }
bool IsWordStart(char c) { return absl::ascii_isalpha(c) || c == '_' || !absl::ascii_isascii(c); }
bool IsWordPart(char c) { return IsWordStart(c) || IsDigit(c) || c == '$'; }
bool IsSubscriptPart(char c) { return c != '\0' && c != ')' && !IsSpace(c); }

Token::Kind ClassifyWord(std::string_view word) {
  if (word.size() > kMaxKeywordLength) return Token::kWord;
  std::array<char, kMaxKeywordLength> buffer{};
  std::transform(word.begin(), word.end(), buffer.begin(), absl::ascii_tolower);
  const std::string_view folded(buffer.data(), word.size());
  const auto is_among = [&](const auto& words) {
    const auto [first, last] = std::equal_range(words.begin(), words.end(), folded,
                                                [](auto a, auto b) { return a[0] < b[0]; });
    return std::find(first, last, folded) != last;
  };
  if (is_among(kKeywords)) return Token::kKeyword;
  return is_among(kJoinWords) ? Token::kJoinWord : Token::kWord;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view text)
    : text_(text), end_(std::min(text.find('\0'), text.size())) {}

Token Tokenizer::Next() {
  Token token = Scan();
  if (token.kind == Token::kWord && StartsWindowSyntax(token)) token.kind = Token::kKeyword;
  after_parenthesis_ = token.text == ")";
  return token;
}

// WINDOW, OVER and FILTER are contextual keywords: the adjacent tokens determine their kind.
bool Tokenizer::StartsWindowSyntax(const Token& word) const {
  Tokenizer lookahead = *this;
  const auto is_name = [](const Token& token) { return token.IsName() && !token.Is("indexed"); };
  if (word.Is("window")) return is_name(lookahead.Scan()) && lookahead.Scan().Is("as");
  if (!after_parenthesis_) return false;
  if (word.Is("filter")) return lookahead.Scan().Is("(");
  if (!word.Is("over")) return false;
  const Token next = lookahead.Scan();
  return next.Is("(") || is_name(next);
}

size_t Tokenizer::SkipWhile(size_t offset, bool (*matches)(char)) const {
  while (matches(GetChar(offset))) ++offset;
  return offset;
}

// Returns npos if `terminator` is not found.
size_t Tokenizer::SkipPast(size_t offset, std::string_view terminator) const {
  const size_t found = text_.substr(0, end_).find(terminator, offset);
  return found == std::string_view::npos ? found : found + terminator.size();
}

void Tokenizer::SkipWhitespaceAndComments() {
  while (position_ < end_) {
    const std::string_view rest = text_.substr(position_, end_ - position_);
    // A vertical tab can continue white space, but cannot start it.
    if (IsSpace(rest[0]) && rest[0] != '\v') {
      position_ = SkipWhile(position_, IsSpace);
    } else if (rest.starts_with("--")) {
      position_ += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*") && rest.size() > 2) {
      position_ = std::min(SkipPast(position_ + 2, "*/"), end_);
    } else if (rest.starts_with(kByteOrderMark)) {
      position_ += kByteOrderMark.size();
    } else {
      return;
    }
  }
}

// `end` is npos for an unterminated token.
Token Tokenizer::ConsumeToken(Token::Kind kind, size_t end) {
  const Token token{end == std::string_view::npos ? Token::kIllegal : kind,
                    text_.substr(position_, end - position_)};
  position_ += token.text.size();
  return token;
}

Token Tokenizer::Scan() {
  SkipWhitespaceAndComments();
  if (position_ == text_.size()) return ConsumeToken(Token::kEnd, position_);
  const char first = GetChar(position_);
  const char second = GetChar(position_ + 1);
  if ((first == 'x' || first == 'X') && second == '\'') return ScanBlob();
  if (IsWordStart(first)) return ScanWord();
  if (IsDigit(first) || (first == '.' && IsDigit(second))) return ScanNumber();
  switch (first) {
    case '\0':
      return ConsumeToken(Token::kIllegal, text_.size());
    case '\'':
    case '"':
    case '`':
      return ScanQuoted();
    case '[':
      return ConsumeToken(Token::kQuotedName, SkipPast(position_, "]"));
    case '?':
      return ConsumeToken(Token::kParameter, SkipWhile(position_ + 1, IsDigit));
    case ':':
    case '@':
    case '$':
    case '#':
      return ScanNamedParameter();
    default:
      return ScanSymbol();
  }
}

Token Tokenizer::ScanWord() {
  const size_t end = SkipWhile(position_, IsWordPart);
  return ConsumeToken(ClassifyWord(text_.substr(position_, end - position_)), end);
}

Token Tokenizer::ScanQuoted() {
  const std::string_view quote = text_.substr(position_, 1);
  size_t end = position_;
  while (GetChar(end) == quote[0]) end = SkipPast(end + 1, quote);
  return ConsumeToken(quote == "'" ? Token::kString : Token::kQuotedName, end);
}

Token Tokenizer::ScanNumber() {
  size_t end = position_;
  if (GetChar(end) == '0' && absl::ascii_tolower(GetChar(end + 1)) == 'x' &&
      IsHexDigit(GetChar(end + 2))) {
    end = SkipWhile(end + 2, IsHexPart);
  } else {
    end = SkipWhile(end, IsDecimalPart);
    if (GetChar(end) == '.') end = SkipWhile(end + 1, IsDecimalPart);
    if (absl::ascii_tolower(GetChar(end)) == 'e') {
      const size_t digits = end + (GetChar(end + 1) == '+' || GetChar(end + 1) == '-' ? 2 : 1);
      if (IsDigit(GetChar(digits))) end = SkipWhile(digits, IsDecimalPart);
    }
  }
  return ConsumeToken(IsWordPart(GetChar(end)) ? Token::kIllegal : Token::kNumber,
                      SkipWhile(end, IsWordPart));
}

Token Tokenizer::ScanBlob() {
  const size_t begin = position_ + 2;
  const size_t end = SkipWhile(begin, IsHexDigit);
  const bool valid = GetChar(end) == '\'' && (end - begin) % 2 == 0;
  return ConsumeToken(valid ? Token::kBlob : Token::kIllegal, SkipPast(end, "'"));
}

// Includes Tcl's forms, such as $a::b(c).
Token Tokenizer::ScanNamedParameter() {
  size_t end = position_ + 1;
  bool valid = false;
  while (IsWordPart(GetChar(end)) || (GetChar(end) == ':' && GetChar(end + 1) == ':')) {
    valid = valid || GetChar(end) != ':';
    end += GetChar(end) == ':' ? 2 : 1;
  }
  if (valid && GetChar(end) == '(') {
    end = SkipWhile(end, IsSubscriptPart);
    valid = GetChar(end) == ')';
    if (valid) ++end;
  }
  if (GetChar(position_) == '#' && IsDigit(GetChar(position_ + 1))) valid = false;
  return ConsumeToken(valid ? Token::kParameter : Token::kIllegal, end);
}

Token Tokenizer::ScanSymbol() {
  const std::string_view rest = text_.substr(position_);
  for (const std::string_view symbol : kLongSymbols) {
    if (rest[0] == symbol[0] && rest.starts_with(symbol)) {
      return ConsumeToken(Token::kSymbol, position_ + symbol.size());
    }
  }
  const bool known = kShortSymbols.find(rest[0]) != std::string_view::npos;
  return ConsumeToken(known ? Token::kSymbol : Token::kIllegal, position_ + 1);
}

std::string Unquote(std::string_view token) {
  if (token.size() < 2 || IsWordStart(token[0])) return std::string(token);
  std::string contents;
  for (size_t i = 1; i + 1 < token.size(); ++i) {
    contents += token[i];
    if (token[i] == token.back()) ++i;
  }
  return contents;
}

std::optional<std::string> ParseQuotedString(std::string_view text) {
  Tokenizer tokenizer(text);
  const Token token = tokenizer.Next();
  const bool quoted =
      token.kind == Token::kString || (token.kind == Token::kQuotedName && token.text[0] == '"');
  if (!quoted || tokenizer.Next().kind != Token::kEnd) return std::nullopt;
  return Unquote(token.text);
}

bool IsBlank(std::string_view text) {
  Tokenizer tokenizer(text);
  Token token = tokenizer.Next();
  while (token.Is(";")) token = tokenizer.Next();
  return token.kind == Token::kEnd;
}

bool StartsQuery(const Token& token) {
  return token.Is("select") || token.Is("values") || token.Is("with");
}

bool StartsWithQueryKeyword(std::string_view text) { return StartsQuery(Tokenizer(text).Next()); }

}  // namespace hashagg
