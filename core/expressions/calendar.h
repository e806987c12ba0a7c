// The common core of SQLite's dates, to the second.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hashagg {

inline constexpr int kSecondsPerDay = 86'400;

// The engine handles the years 1000 to 9999. Old versions of SQLite have a different calendar in
// the early centuries.
inline constexpr int64_t kMinUnixTime = -30'610'224'000;
inline constexpr int64_t kMaxUnixTime = 253'402'300'799;

inline bool IsSupportedTime(int64_t unix_time) {
  return unix_time >= kMinUnixTime && unix_time <= kMaxUnixTime;
}

// Requires IsSupportedTime().
inline int GetSecondOfDay(int64_t unix_time) {
  return static_cast<int>(static_cast<uint64_t>(unix_time - kMinUnixTime) % kSecondsPerDay);
}

// A time in UTC.
struct DateTime {
  // Requires IsSupportedTime().
  static DateTime FromUnixTime(int64_t unix_time) {
    const int second = GetSecondOfDay(unix_time);
    return {std::chrono::sys_days(std::chrono::days((unix_time - second) / kSecondsPerDay)),
            second};
  }

  int64_t ToUnixTime() const {
    return int64_t{std::chrono::sys_days(date).time_since_epoch().count()} * kSecondsPerDay +
           second;
  }
  // Each counts from 0: from Sunday, and from 1 January.
  int GetWeekday() const { return static_cast<int>(std::chrono::weekday(date).c_encoding()); }
  int GetDayOfYear() const {
    return static_cast<int>(
        (std::chrono::sys_days(date) - std::chrono::sys_days(date.year() / 1 / 1)).count());
  }

  std::chrono::year_month_day date;
  int second;  // Since midnight.
};

// One of the modifiers that follow the time in a call of a date function.
struct DateModifier {
  enum Kind {
    kAddSeconds,
    kAddMonths,
    kStartOfDay,
    kStartOfMonth,
    kStartOfYear,
    kWeekday,
    kToLocalTime,
    kToUtc
  };

  // Returns nullopt if `text` is not a modifier of a supported Kind. `text` is in lower case, and
  // has kStringPadding.
  static std::optional<DateModifier> Parse(std::string_view text);

  // For any kind but kToLocalTime and kToUtc. `unix_time` is supported, but the result need not be.
  int64_t Apply(int64_t unix_time) const;

  Kind kind;
  int64_t amount = 0;
};

}  // namespace hashagg
