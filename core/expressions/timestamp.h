// Reading ISO-8601 text, which must have kStringPadding. It is all inline because a call
// costs as much as the parsing.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/expressions/calendar.h"
#include "core/expressions/characters.h"

namespace hashagg::timestamp {

// Up to eight characters, in which 0 stands for any digit, that can be tested in one step.
class Layout {
 public:
  constexpr explicit Layout(std::string_view layout) : size_(layout.size()) {
    for (size_t i = 0; i < size_; ++i) {
      characters_ |= uint64_t{static_cast<uint8_t>(layout[i])} << (8 * i);
      // Adding this sets a byte's high bit if its difference from the layout is out of range.
      headroom_ |= uint64_t{layout[i] == '0' ? 0x80U - 10 : 0x80U - 1} << (8 * i);
    }
  }

  // Whether `text` starts with this layout, which is then removed.
  bool Consume(std::string_view& text) const {
    const uint64_t differences = Load<uint64_t>(text.data()) ^ characters_;
    const uint64_t mismatches = (differences | (differences + headroom_)) & MaskFirstBytes(size_);
    if (text.size() < size_ || (mismatches & kHighBitOfEachByte) != 0) return false;
    text.remove_prefix(size_);
    return true;
  }

 private:
  size_t size_;
  uint64_t characters_ = 0;
  uint64_t headroom_ = 0;
};

inline constexpr Layout kYearAndMonth("0000-00-");
inline constexpr Layout kDay("00");
inline constexpr Layout kHoursAndMinutes("00:00");
inline constexpr Layout kSeconds(":00");

// The parts of a timestamp that its Unix time does not hold.
struct Details {
  int64_t fraction = 0;  // The digits after the seconds' decimal point.
  int fraction_digit_count = 0;
  bool has_zone = false;
};

inline int ParseTwoDigits(const char* digits) { return 10 * (digits[0] - '0') + (digits[1] - '0'); }

// Removes HH:MM from `text`, and returns it as seconds.
inline std::optional<int> ConsumeHoursAndMinutes(std::string_view& text, int max_hours) {
  const char* start = text.data();
  if (!kHoursAndMinutes.Consume(text)) return std::nullopt;
  const int hours = ParseTwoDigits(start);
  const int minutes = ParseTwoDigits(start + 3);
  if (hours > max_hours || minutes > 59) return std::nullopt;
  return 3600 * hours + 60 * minutes;
}

// Removes any :SS.SSS from `text`, and returns its whole seconds.
inline std::optional<int> ConsumeSeconds(std::string_view& text, Details& details) {
  const char* start = text.data();
  if (!kSeconds.Consume(text)) return 0;
  const int seconds = ParseTwoDigits(start + 1);
  if (seconds > 59) return std::nullopt;
  if (!text.starts_with('.')) return seconds;
  constexpr size_t kMaxDigits = 9;
  size_t digits = 0;
  while (digits + 1 < text.size() && text[digits + 1] >= '0' && text[digits + 1] <= '9' &&
         digits <= kMaxDigits)
    details.fraction = 10 * details.fraction + (text[++digits] - '0');
  details.fraction_digit_count = static_cast<int>(digits);
  // Some versions round the last millisecond up to the next second.
  if (digits == 0 || digits > kMaxDigits || (digits > 3 && text.starts_with(".999"))) {
    return std::nullopt;
  }
  text.remove_prefix(digits + 1);
  return seconds;
}

// ±HH:MM and nothing more, as seconds.
inline std::optional<int> ParseOffset(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const int sign = text.front() == '-' ? -1 : 1;
  text.remove_prefix(1);
  const std::optional<int> seconds = ConsumeHoursAndMinutes(text, 14);
  if (!seconds || !text.empty()) return std::nullopt;
  return sign * *seconds;
}

// Parses a series of timestamps, in which a date is often that of the one before.
class Parser {
 public:
  // Returns the Unix time of YYYY-MM-DD[ HH:MM[:SS[.SSS]][Z or ±HH:MM]], for a day and a time that
  // exist.
  std::optional<int64_t> Parse(std::string_view text, Details& details) {
    if (!ConsumeDate(text)) return std::nullopt;
    if (text.empty()) return midnight_;

    if (text.front() != ' ' && text.front() != 'T') return std::nullopt;
    text.remove_prefix(1);
    const std::optional<int> clock = ConsumeHoursAndMinutes(text, 23);
    const std::optional<int> seconds = ConsumeSeconds(text, details);
    if (!clock || !seconds) return std::nullopt;
    const int64_t unix_time = midnight_ + *clock + *seconds;
    details.has_zone = !text.empty();
    if (text.empty() || text == "Z") return unix_time;

    if (text.front() == ' ') text.remove_prefix(1);
    const std::optional<int> offset = ParseOffset(text);
    return offset ? std::optional(unix_time - *offset) : std::nullopt;
  }

 private:
  bool ConsumeDate(std::string_view& text) {
    const char* start = text.data();
    if (!kYearAndMonth.Consume(text) || !kDay.Consume(text)) return false;
    const auto year_and_month = Load<uint64_t>(start);
    const auto day = Load<uint16_t>(start + 8);
    if (((year_and_month ^ year_and_month_) | (day ^ day_)) == 0) return true;
    const std::chrono::year year(100 * ParseTwoDigits(start) + ParseTwoDigits(start + 2));
    const DateTime date_time = {year / ParseTwoDigits(start + 5) / ParseTwoDigits(start + 8), 0};
    if (*start == '0' || !date_time.date.ok()) return false;
    year_and_month_ = year_and_month;
    day_ = day;
    midnight_ = date_time.ToUnixTime();
    return true;
  }

  // The text of the latest valid date, and its Unix time.
  uint64_t year_and_month_ = 0;
  uint16_t day_ = 0;
  int64_t midnight_ = 0;
};

}  // namespace hashagg::timestamp
