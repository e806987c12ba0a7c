#include "core/expressions/calendar.h"

#include <charconv>
#include <utility>

#include "core/expressions/timestamp.h"

namespace hashagg {
namespace {

namespace chrono = std::chrono;

// Such as "+3 days".
std::optional<DateModifier> ParseInterval(std::string_view text) {
  static constexpr std::pair<std::string_view, DateModifier> kUnits[] = {
      {" second", {DateModifier::kAddSeconds, 1}},
      {" minute", {DateModifier::kAddSeconds, 60}},
      {" hour", {DateModifier::kAddSeconds, 3600}},
      {" day", {DateModifier::kAddSeconds, kSecondsPerDay}},
      {" month", {DateModifier::kAddMonths, 1}},
      {" year", {DateModifier::kAddMonths, 12}},
  };
  const int64_t sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0 || text.starts_with('+')) text.remove_prefix(1);
  if (text.ends_with('s')) text.remove_suffix(1);
  uint32_t count = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(rest - text.data());
  for (const auto& [name, unit] : kUnits) {
    if (text == name) return DateModifier{unit.kind, sign * count * unit.amount};
  }
  return std::nullopt;
}

// A day past the end of the resulting month overflows into the next month.
int64_t AddMonths(const DateTime& date_time, int64_t months) {
  const int64_t year = static_cast<int>(date_time.date.year()) + months / 12;
  if (year < 1 || year > 9998) return kMaxUnixTime + 1;
  return DateTime{date_time.date + chrono::months(months), date_time.second}.ToUnixTime();
}

}  // namespace

std::optional<DateModifier> DateModifier::Parse(std::string_view text) {
  if (text == "localtime") return DateModifier{kToLocalTime};
  if (text == "utc") return DateModifier{kToUtc};
  if (text == "start of day") return DateModifier{kStartOfDay};
  if (text == "start of month") return DateModifier{kStartOfMonth};
  if (text == "start of year") return DateModifier{kStartOfYear};
  if (text.size() == 9 && text >= "weekday 0" && text <= "weekday 6") {
    return DateModifier{kWeekday, text.back() - '0'};
  }
  if (const std::optional<int> offset = timestamp::ParseOffset(text))
    return DateModifier{kAddSeconds, *offset};
  return ParseInterval(text);
}

int64_t DateModifier::Apply(int64_t unix_time) const {
  if (kind == kAddSeconds) return unix_time + amount;
  if (kind == kStartOfDay) return unix_time - GetSecondOfDay(unix_time);
  const DateTime date_time = DateTime::FromUnixTime(unix_time);
  if (kind == kAddMonths) return AddMonths(date_time, amount);
  if (kind == kWeekday)
    return unix_time + (amount + 7 - date_time.GetWeekday()) % 7 * kSecondsPerDay;
  const chrono::month month = kind == kStartOfMonth ? date_time.date.month() : chrono::January;
  return DateTime{date_time.date.year() / month / 1, 0}.ToUnixTime();
}

}  // namespace hashagg
