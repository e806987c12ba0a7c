// || and the functions on text.
#include <algorithm>
#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/expressions/characters.h"
#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

using std::string_view;

// A function that reads its `kCount` arguments as text, for `compute(arena, texts...)`, and is NULL
// if one of them is.
template <size_t kCount, typename Compute>
FunctionPtr MakeTextFunction(Compute compute) {
  return MakeFunction([=](const Invocation& call) {
    const auto on_texts = [=, &arena = call.arena](const auto&... texts) {
      if ((texts.type | ...) == kText) return compute(arena, texts.bytes()...);
      return AreAllNonNull(texts...) ? Value::Deferred() : Value::Null();
    };
    return MapValues<kCount>(call, [=, &arena = call.arena](const auto&... values) {
      return on_texts(ToText(values, arena)...);
    });
  });
}

// Copies `text` and returns the end of the copy. May overwrite kStringPadding bytes after that,
// which is safe in an arena's latest allocation.
char* Append(char* out, string_view text) {
  if (text.size() <= kStringPadding) {
    std::memmove(out, text.data(), kStringPadding);
  } else {
    std::memcpy(out, text.data(), text.size());
  }
  return out + text.size();
}

Value ComputeTextLength(string_view text) {
  if (IsPlainAscii(text)) return Value::Integer(static_cast<int64_t>(text.size()));
  if (!IsWellFormed(text)) return Value::Deferred();
  return Value::Integer(static_cast<int64_t>(CountCharacters(text)));
}

// The part of `size` units that substr() takes, as the units to skip and to keep.
std::pair<size_t, size_t> ComputeSubstringRange(int64_t size, int64_t start, int64_t count) {
  const int64_t from = start > 0 ? start - 1 : size + start;
  const int64_t begin = std::clamp<int64_t>(std::min(from, from + count), 0, size);
  const int64_t end = std::clamp<int64_t>(std::max(from, from + count), 0, size);
  return {begin, end - begin};
}

// Old SQLite versions compute offsets in 32 bits.
bool IsSmallOffset(const Value& offset) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  return offset.type == kInteger && offset.integer() > -kLimit && offset.integer() < kLimit;
}

Value ExtractSubstring(const Value& value, const Value& start, const Value& count, Arena& arena) {
  if (!AreAllNonNull(value, start, count)) return Value::Null();
  const Value string = value.type == kBlob ? value : ToText(value, arena);
  // What a start of 0 means depends on the build, and an empty blob gives NULL.
  if (string.type == kDeferred || !IsSmallOffset(start) || !IsSmallOffset(count) ||
      start.integer() == 0 || (string.type == kBlob && string.size == 0)) {
    return Value::Deferred();
  }
  const string_view bytes = string.bytes();
  auto [skip, keep] = ComputeSubstringRange(string.size, start.integer(), count.integer());
  const bool from_front = start.integer() > 0 && count.integer() >= 0;
  if (string.type == kText && !IsPlainAscii(from_front ? bytes.substr(0, skip + keep) : bytes)) {
    const Value length = ComputeTextLength(bytes);
    if (length.type == kDeferred) return length;
    std::tie(skip, keep) =
        ComputeSubstringRange(length.integer(), start.integer(), count.integer());
    skip = SkipCharacters(bytes, 0, skip);
    keep = SkipCharacters(bytes, skip, keep) - skip;
  }
  return Value::String(string.type, {bytes.data() + skip, keep});
}

Value FindPosition(const Value& haystack, const Value& needle, Arena& arena) {
  if (!AreAllNonNull(haystack, needle)) return Value::Null();
  const Value text = ToText(haystack, arena);
  const Value part = ToText(needle, arena);
  if (text.type != kText || part.type != kText || haystack.type == kBlob) return Value::Deferred();
  const size_t offset = text.bytes().find(part.bytes());
  if (offset == string_view::npos) return Value::Integer(0);
  const Value before = ComputeTextLength(text.bytes().substr(0, offset));
  if (before.type == kDeferred || (part.size > 0 && IsContinuation(*part.data()))) {
    return Value::Deferred();
  }
  return Value::Integer(before.integer() + 1);
}

// Flips the case of the bytes from `first` to 25 after it, a word at a time.
Value FlipCase(string_view text, char first, Arena& arena) {
  char* out = arena.Allocate(text.size());
  for (size_t at = 0; at < text.size(); at += kWordBytes) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, kWordBytes);
    const uint64_t from_first = (word & ~kHighBitOfEachByte) + BroadcastByte(0x80 - first);
    const uint64_t past_last = (word & ~kHighBitOfEachByte) + BroadcastByte(0x80 - first - 26);
    const uint64_t letters = from_first & ~past_last & ~word & kHighBitOfEachByte;
    word ^= letters >> 2;
    std::memcpy(out + at, &word, kWordBytes);
  }
  return Value::Text({out, text.size()});
}

Value Replace(string_view text, string_view from, string_view to, size_t max_length, Arena& arena) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(from, at)) != string_view::npos; at += from.size()) ++count;
  const size_t growth = to.size() - std::min(to.size(), from.size());
  if (text.size() + uint64_t{count} * growth >= max_length) return Value::Deferred();
  if (count == 0) return Value::Text(text);
  const size_t size = text.size() + count * to.size() - count * from.size();
  char* const start = arena.Allocate(size);
  char* out = start;
  for (; count > 0; --count) {
    const size_t at = text.find(from);
    out = Append(Append(out, text.substr(0, at)), to);
    text.remove_prefix(at + from.size());
  }
  Append(out, text);
  return Value::Text({start, size});
}

}  // namespace

FunctionPtr MakeConcatenate(const CallSite& site) {
  return MakeTextFunction<2>(
      [max_length = site.host.max_length](Arena& arena, string_view a, string_view b) {
        const size_t size = a.size() + b.size();
        if (size >= max_length) return Value::Deferred();
        char* out = arena.Allocate(size);
        Append(Append(out, a), b);
        return Value::Text({out, size});
      });
}

FunctionPtr MakeConcat(const CallSite& site) {
  return MakeFunction([has_separator = site.name == "concat_ws",
                       max_length = site.host.max_length](const Invocation& call) {
    static constexpr char kEmptyText[kStringPadding] = "";
    const std::span<const Vector> columns = call.arguments.subspan(has_separator ? 1 : 0);
    auto* const parts = call.arena.AllocateArray<Value>(columns.size());
    return MapRows(call, [&](size_t row) {
      const Value separator =
          has_separator ? ToText(call.arguments[0][row], call.arena) : Value::Text(kEmptyText);
      if (separator.type != kText) return separator;
      size_t part_count = 0;
      size_t max_size = 0;
      for (const Vector& column : columns) {
        const Value part = ToText(column[row], call.arena);
        if (part.type == kNull) continue;
        // Whether an empty part has a separator depends on the version.
        if (part.type == kDeferred || (has_separator && part.size == 0)) return Value::Deferred();
        parts[part_count++] = part;
        max_size += size_t{part.size} + separator.size;
      }
      if (max_size >= max_length) return Value::Deferred();
      char* const start = call.arena.Allocate(max_size);
      char* out = start;
      for (size_t i = 0; i < part_count; ++i)
        out = Append(i > 0 ? Append(out, separator.bytes()) : out, parts[i].bytes());
      return Value::Text({start, out});
    });
  });
}

FunctionPtr MakeOctetLength(const CallSite&) {
  return MakeTextFunction<1>(
      [](Arena&, string_view text) { return Value::Integer(static_cast<int64_t>(text.size())); });
}

FunctionPtr MakeLength(const CallSite&) {
  return MakeFunction([](const Invocation& call) {
    return MapValues<1>(call, [&arena = call.arena](const Value& value) {
      if (value.type == kBlob) return Value::Integer(value.size);
      const Value text = ToText(value, arena);
      return text.type == kText ? ComputeTextLength(text.bytes()) : text;
    });
  });
}

FunctionPtr MakeSubstring(const CallSite& site) {
  const Value rest = Value::Integer(static_cast<int64_t>(site.host.max_length));
  return MakeFunction([rest](const Invocation& call) {
    const auto substring = [&arena = call.arena](auto& value, auto& start, auto& count) {
      return ExtractSubstring(value, start, count, arena);
    };
    if (call.arguments.size() == 3) return MapValues<3>(call, substring);
    return MapValues<2>(call, [=](auto& value, auto& start) {
      // Before 3.54 the default count is the length limit, which a lower start would exhaust.
      if (start.type == kInteger && start.integer() < -rest.integer()) return Value::Deferred();
      return substring(value, start, rest);
    });
  });
}

FunctionPtr MakeInstr(const CallSite&) {
  return MakeFunction([](const Invocation& call) {
    return MapValues<2>(call, [&arena = call.arena](const Value& haystack, const Value& needle) {
      return FindPosition(haystack, needle, arena);
    });
  });
}

FunctionPtr MakeChangeCase(const CallSite& site) {
  return MakeTextFunction<1>([first = site.name == "lower" ? 'A' : 'a',
                              max_length = site.host.max_length](Arena& arena, string_view text) {
    return text.size() < max_length ? FlipCase(text, first, arena) : Value::Deferred();
  });
}

FunctionPtr MakeTrim(const CallSite& site) {
  const auto trim = [left = site.name != "rtrim", right = site.name != "ltrim"](
                        string_view text, auto trim_characters) {
    if (left) text.remove_prefix(std::min(text.size(), text.find_first_not_of(trim_characters)));
    if (right) text = text.substr(0, text.find_last_not_of(trim_characters) + 1);
    return Value::Text(text);
  };
  if (site.arguments.size() == 1) {
    return MakeTextFunction<1>([=](Arena&, string_view text) { return trim(text, ' '); });
  }
  // SQLite's table of the characters counts against the length limit.
  const size_t max_character_count = site.host.max_length / (2 * sizeof(void*));
  return MakeTextFunction<2>([=](Arena&, string_view text, string_view trim_characters) {
    const bool simple =
        trim_characters.size() <= max_character_count && IsPlainAscii(trim_characters);
    return simple ? trim(text, trim_characters) : Value::Deferred();
  });
}

FunctionPtr MakeReplace(const CallSite& site) {
  return MakeFunction([max_length = site.host.max_length](const Invocation& call) {
    return MapValues<3>(
        call, [=, &arena = call.arena](auto& value, auto& pattern, auto& replacement) {
          if (!AreAllNonNull(value, pattern)) return Value::Null();
          const Value text = ToText(value, arena);
          const Value from = ToText(pattern, arena);
          const Value to = ToText(replacement, arena);
          // If the search string is empty, the result's type depends on the version.
          if ((text.type | from.type | to.type) != kText || from.size == 0 || *from.data() == 0) {
            return Value::Deferred();
          }
          return Replace(text.bytes(), from.bytes(), to.bytes(), max_length, arena);
        });
  });
}

}  // namespace hashagg
