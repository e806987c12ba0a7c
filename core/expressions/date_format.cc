#include "core/expressions/date_format.h"

#include <algorithm>
#include <charconv>
#include <chrono>

namespace hashagg {
namespace {

// The fields that every version of SQLite has, apart from %J, whose digits depend on the version.
constexpr std::string_view kCommonFields = "YmdHMSjwWsf";
constexpr size_t kUnixTimeWidth = 12;

size_t GetMaxWidth(char field) {
  if (field == 's' || field == 'f') return kUnixTimeWidth;
  return field == 'Y' || field == 'G' || field == 'j' ? 4 : 2;
}

// The Thursday of the same ISO 8601 week, which determines the week's year.
DateTime GetThursday(const DateTime& date_time) {
  const int days_after_monday = (date_time.GetWeekday() + 6) % 7;
  return {std::chrono::sys_days(date_time.date) + std::chrono::days(3 - days_after_monday), 0};
}

}  // namespace

std::optional<DateFormat> DateFormat::Parse(std::string_view text, const HostTraits& host) {
  DateFormat format;
  return format.AddPieces(text, host) ? std::optional(format) : std::nullopt;
}

bool DateFormat::HasAnyField(std::string_view fields) const {
  return std::ranges::any_of(pieces_, [&](Piece piece) { return fields.contains(piece.field); });
}

bool DateFormat::AddPieces(std::string_view text, const HostTraits& host) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\0' || (text[at] == '%' && at + 1 == text.size())) return false;
    if (text[at] != '%' || text[++at] == '%') {
      AddLiteral(text[at]);
      continue;
    }
    const char field = text[at];
    const size_t index = kOptionalStrftimeFields.find(field);
    if (index != std::string_view::npos ? (host.strftime_field_mask >> index & 1) == 0
                                        : !kCommonFields.contains(field))
      return false;
    if (field == 'F' || field == 'R' || field == 'T') {
      AddPieces(field == 'F' ? "%Y-%m-%d" : field == 'R' ? "%H:%M" : "%H:%M:%S", host);
    } else {
      pieces_.push_back({.field = field});
      max_size_ += GetMaxWidth(field);
    }
  }
  return true;
}

void DateFormat::AddLiteral(char literal) {
  if (pieces_.empty() || pieces_.back().literal != '\0') pieces_.emplace_back();
  pieces_.back().literal = literal;
  ++max_size_;
}

char* DateFormat::WriteDerivedField(char* out, char field, DateTime date_time, int millisecond) {
  const auto write_digit = [](char* at, int digit) {
    *at = static_cast<char>('0' + digit);
    return at + 1;
  };
  const auto write_three_digits = [&](char* at, int number) {
    return WriteTwoDigits(write_digit(at, number / 100), number % 100);
  };
  const auto write_space_padded = [&](unsigned number) {
    WriteTwoDigits(out, number);
    if (number < 10) *out = ' ';
    return out + 2;
  };
  const int hour = date_time.second / 3600;
  switch (field) {
    case 'e':
      return write_space_padded(static_cast<unsigned>(date_time.date.day()));
    case 'f':
      *WriteTwoDigits(out, date_time.second % 60) = '.';
      return write_three_digits(out + 3, millisecond);
    case 'G':
    case 'g': {
      const int year = static_cast<int>(GetThursday(date_time).date.year());
      return WriteTwoDigits(field == 'G' ? WriteTwoDigits(out, year / 100) : out, year % 100);
    }
    case 'I':
      return WriteTwoDigits(out, (hour + 11) % 12 + 1);
    case 'j':
      return write_three_digits(out, date_time.GetDayOfYear() + 1);
    case 'k':
      return write_space_padded(hour);
    case 'l':
      return write_space_padded((hour + 11) % 12 + 1);
    case 'p':
      return std::copy_n(hour < 12 ? "AM" : "PM", 2, out);
    case 'P':
      return std::copy_n(hour < 12 ? "am" : "pm", 2, out);
    case 'u':
      return write_digit(out, (date_time.GetWeekday() + 6) % 7 + 1);
    case 'w':
      return write_digit(out, date_time.GetWeekday());
    case 'U':  // Week 1 starts on the first Sunday.
      return WriteTwoDigits(out, (date_time.GetDayOfYear() + 7 - date_time.GetWeekday()) / 7);
    case 'V':
      return WriteTwoDigits(out, GetThursday(date_time).GetDayOfYear() / 7 + 1);
    case 'W':  // Week 1 starts on the first Monday.
      return WriteTwoDigits(out,
                            (date_time.GetDayOfYear() + 7 - (date_time.GetWeekday() + 6) % 7) / 7);
    default:
      return std::to_chars(out, out + kUnixTimeWidth, date_time.ToUnixTime()).ptr;
  }
}

}  // namespace hashagg
