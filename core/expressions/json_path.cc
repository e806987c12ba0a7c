#include "core/expressions/json_path.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "core/expressions/characters.h"
#include "core/expressions/conversions.h"

namespace hashagg {
namespace {

using Step = JsonPath::Step;

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedCharacters = "\"\\/\b\f\n\r\t";
constexpr size_t kUnicodeEscapeDigits = 4;

bool IsJsonSpace(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); }

// Its methods return false for input that is not strict JSON.
class JsonScanner {
 public:
  JsonScanner(std::string_view document, std::span<const Step> steps)
      : cursor_(document.data()), end_(cursor_ + document.size()), steps_(steps) {}

  JsonMatch Scan() {
    const bool is_valid = ReadValue(0, true) && Peek() == 0 && cursor_ == end_;
    return is_valid ? match_ : JsonMatch{JsonMatch::kUnsupported};
  }

 private:
  // Far below any host's limit, and small enough for a worker's stack.
  static constexpr size_t kMaxDepth = 64;
  static constexpr size_t kNoIndex = SIZE_MAX;

  char GetCurrentChar() const { return cursor_ < end_ ? *cursor_ : '\0'; }

  // The next character that is not a space.
  char Peek() {
    char c = GetCurrentChar();
    for (; IsJsonSpace(c); c = GetCurrentChar()) last_space_ = cursor_++;
    return c;
  }

  bool ConsumeImmediate(char c) {
    if (GetCurrentChar() != c) return false;
    ++cursor_;
    return true;
  }

  bool Consume(char c) { return Peek() == c && ConsumeImmediate(c); }

  // `is_on_path` says whether the first `depth` steps of the path lead here.
  [[gnu::always_inline]] bool ReadValue(size_t depth, bool is_on_path) {
    const bool is_target = is_on_path && depth == steps_.size();
    const char first = Peek();
    const char* const start = cursor_;
    JsonMatch value;
    if (ConsumeImmediate('"')) {
      value.kind = JsonMatch::kString;
      if (!ReadString(value.is_verbatim)) return false;
    } else if (first == '{' || first == '[') {
      if (depth == kMaxDepth) return false;
      const Step* step = is_on_path && !is_target ? &steps_[depth] : nullptr;
      ++cursor_;
      value.kind = first == '{' ? JsonMatch::kObject : JsonMatch::kArray;
      if (!(first == '{' ? ReadObject(depth, step) : ReadArray(depth, step))) return false;
      value.is_verbatim = last_space_ == nullptr || last_space_ < start;
      value.element_count = element_count_;
    } else {
      value.kind = ReadLiteral(first);
      if (value.kind == JsonMatch::kUnsupported) return false;
    }
    if (is_target) {
      match_ = value;
      match_.text = {start, cursor_};
    }
    return true;
  }

  // `step` is null unless the target may be inside this value.
  bool ReadObject(size_t depth, const Step* step) {
    if (Consume('}')) return true;
    bool is_searching = step != nullptr && step->kind == Step::kKey;
    do {
      if (!Consume('"')) return false;
      const char* const key = cursor_;
      bool is_verbatim = true;
      if (!ReadString(is_verbatim) || (is_searching && !is_verbatim)) return false;
      // Of repeated keys, only the first counts.
      const bool is_found = is_searching && std::string_view(key, cursor_ - 1) == step->key;
      is_searching &= !is_found;
      if (!Consume(':') || !ReadValue(depth + 1, is_found)) return false;
    } while (Consume(','));
    return Consume('}');
  }

  bool ReadArray(size_t depth, const Step* step) {
    if (step == nullptr || step->kind == Step::kKey) return ReadElements(depth, kNoIndex);
    if (step->kind == Step::kIndex) return ReadElements(depth, step->index);
    const char* const start = cursor_;
    if (!ReadElements(depth, kNoIndex)) return false;
    if (step->index > element_count_) return true;
    cursor_ = start;
    last_space_ = nullptr;
    return ReadElements(depth, element_count_ - step->index);
  }

  bool ReadElements(size_t depth, size_t index_on_path) {
    size_t count = 0;
    if (Peek() != ']') {
      do {
        if (!ReadValue(depth + 1, count++ == index_on_path)) return false;
      } while (Consume(','));
    }
    element_count_ = count;
    return Consume(']');
  }

  JsonMatch::Kind ReadLiteral(char first) {
    if (first == 'n') return ReadWord("null") ? JsonMatch::kNull : JsonMatch::kUnsupported;
    if (first == 't') return ReadWord("true") ? JsonMatch::kTrue : JsonMatch::kUnsupported;
    if (first == 'f') return ReadWord("false") ? JsonMatch::kFalse : JsonMatch::kUnsupported;
    return ReadNumber() ? JsonMatch::kNumber : JsonMatch::kUnsupported;
  }

  bool ReadWord(std::string_view word) {
    return std::ranges::all_of(word, [this](char c) { return ConsumeImmediate(c); });
  }

  bool ReadDigits() {
    const char* start = cursor_;
    while (absl::ascii_isdigit(GetCurrentChar())) ++cursor_;
    return cursor_ > start;
  }

  bool ReadNumber() {
    ConsumeImmediate('-');
    if (!ConsumeImmediate('0') && !ReadDigits()) return false;
    if (ConsumeImmediate('.') && !ReadDigits()) return false;
    if (!ConsumeImmediate('e') && !ConsumeImmediate('E')) return true;
    if (!ConsumeImmediate('+')) ConsumeImmediate('-');
    return ReadDigits();
  }

  // Starts after the opening quote. Clears `is_verbatim` if there is an escape.
  bool ReadString(bool& is_verbatim) {
    for (SkipPlainBytes(); ConsumeImmediate('\\'); SkipPlainBytes()) {
      if (!ReadEscape()) return false;
      is_verbatim = false;
    }
    return ConsumeImmediate('"');
  }

  void SkipPlainBytes() {
    const char* cursor = cursor_;
    uint64_t marks = 0;
    while (marks == 0 && cursor < end_) {
      marks = MarkJsonSpecialBytes(Load<uint64_t>(cursor));
      cursor += FindFirstMarkedByte(marks);
    }
    cursor_ = std::min(cursor, end_);
  }

  bool ReadEscape() {
    if (!ConsumeImmediate('u'))
      return std::ranges::any_of(kEscapeLetters, [this](char c) { return ConsumeImmediate(c); });
    for (size_t i = 0; i < kUnicodeEscapeDigits; ++i, ++cursor_) {
      if (!absl::ascii_isxdigit(GetCurrentChar())) return false;
    }
    return true;
  }

  const char* cursor_;
  const char* const end_;
  const std::span<const Step> steps_;
  const char* last_space_ = nullptr;
  size_t element_count_ = 0;  // Of the array that ended last.
  JsonMatch match_;
};

// Removes the four digits of a \u escape from `text`.
uint32_t ConsumeCodeUnit(std::string_view& text) {
  uint32_t unit = 0;
  const std::string_view digits = text.substr(0, kUnicodeEscapeDigits);
  std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
  text.remove_prefix(kUnicodeEscapeDigits);
  return unit;
}

// `text` is a valid string without its quotes. Versions differ on NUL and on a lone surrogate.
Value Unescape(std::string_view text, Arena& arena) {
  const auto is_surrogate = [](uint32_t unit, uint32_t first) { return (unit & 0xfc00) == first; };
  char* const start = arena.Allocate(text.size());
  char* out = start;
  while (!text.empty()) {
    if (text.front() != '\\') {
      *out++ = text.front();
      text.remove_prefix(1);
      continue;
    }
    const char letter = text[1];
    text.remove_prefix(2);
    if (letter != 'u') {
      *out++ = kEscapedCharacters[kEscapeLetters.find(letter)];
      continue;
    }
    uint32_t character = ConsumeCodeUnit(text);
    if (character == 0 || is_surrogate(character, 0xdc00)) return Value::Deferred();
    if (is_surrogate(character, 0xd800)) {
      if (!text.starts_with("\\u")) return Value::Deferred();
      text.remove_prefix(2);
      const uint32_t low = ConsumeCodeUnit(text);
      if (!is_surrogate(low, 0xdc00)) return Value::Deferred();
      character = 0x10000 + ((character & 0x3ff) << 10) + (low & 0x3ff);
    }
    out = WriteCharacter(out, character);
  }
  return Value::Text({start, out});
}

Value RemoveWhitespace(std::string_view text, Arena& arena) {
  char* const start = arena.Allocate(text.size());
  char* out = start;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_in_string && IsJsonSpace(text[at])) continue;
    *out++ = text[at];
    is_in_string ^= text[at] == '"';
    if (text[at] == '\\') *out++ = text[++at];
  }
  return Value::Text({start, out});
}

// Whether every SQLite version parses `key` identically, both in a path and as a bare key.
bool IsPlainKey(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || !absl::ascii_isascii(c);
  });
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes `text` up to the first of `terminators` or the end, and returns that part.
std::string_view ConsumeUntil(std::string_view& text, std::string_view terminators) {
  const std::string_view part = text.substr(0, text.find_first_of(terminators));
  text.remove_prefix(part.size());
  return part;
}

std::optional<Step> ConsumeStep(std::string_view& text) {
  if (ConsumePrefix(text, ".\"")) {
    const std::string_view key = ConsumeUntil(text, {"\"\\\0", 3});
    if (key.empty() || !ConsumePrefix(text, "\"")) return std::nullopt;
    return Step{Step::kKey, std::string(key)};
  }
  if (ConsumePrefix(text, ".")) {
    const std::string_view key = ConsumeUntil(text, ".[");
    return IsPlainKey(key) ? std::optional(Step{Step::kKey, std::string(key)}) : std::nullopt;
  }
  if (!ConsumePrefix(text, "[")) return std::nullopt;
  Step step{ConsumePrefix(text, "#-") ? Step::kIndexFromEnd : Step::kIndex};
  const std::string_view digits = ConsumeUntil(text, "]");
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), step.index);
  if (error != std::errc() || end != digits.data() + digits.size() || step.index > INT32_MAX ||
      !ConsumePrefix(text, "]"))
    return std::nullopt;
  return step;
}

}  // namespace

Value JsonMatch::ToSqlValue(Arena& arena) const {
  switch (kind) {
    case kNull:
      return Value::Null();
    case kTrue:
    case kFalse:
      return Value::Integer(kind == kTrue);
    case kNumber:
      return ParseNumber(text).number;
    case kString: {
      const std::string_view content(text.data() + 1, text.size() - 2);
      return is_verbatim ? Value::Text(content) : Unescape(content, arena);
    }
    default:
      return ToJsonText(arena);
  }
}

Value JsonMatch::ToJsonText(Arena& arena) const {
  if (kind == kUnsupported) return Value::Deferred();
  if (kind == kMissing) return Value::Null();
  return is_verbatim || kind == kString ? Value::Text(text) : RemoveWhitespace(text, arena);
}

std::optional<JsonPath> JsonPath::Parse(std::string_view text) {
  if (!ConsumePrefix(text, "$")) return std::nullopt;
  JsonPath path;
  while (!text.empty()) {
    std::optional<Step> step = ConsumeStep(text);
    if (!step) return std::nullopt;
    path.steps_.push_back(*std::move(step));
  }
  return path;
}

std::optional<JsonPath> JsonPath::ParseOperand(const Value& operand) {
  if (operand.type == kInteger) return Parse("$[" + std::to_string(operand.integer()) + "]");
  if (operand.type != kText) return std::nullopt;
  const std::string text(operand.bytes());
  return Parse(IsPlainKey(text) && absl::ascii_isalpha(text.front()) ? "$." + text : text);
}

JsonMatch JsonPath::Find(std::string_view document) const {
  return JsonScanner(document, steps_).Scan();
}

}  // namespace hashagg
