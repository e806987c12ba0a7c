// date, time, datetime, strftime, julianday and unixepoch, with a constant format and modifiers.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/common/literal.h"
#include "core/expressions/calendar.h"
#include "core/expressions/conversions.h"
#include "core/expressions/date_format.h"
#include "core/expressions/functions/functions.h"
#include "core/expressions/time_zone.h"
#include "core/expressions/timestamp.h"

namespace hashagg {
namespace {

// SQLite holds a time as a Julian day number in milliseconds.
constexpr int64_t kUnixEpochMilliseconds = 210'866'760'000'000;
constexpr double kMillisecondsPerDay = 1000.0 * kSecondsPerDay;

// The part of a time that a function's result shows.
enum class Precision {
  kSeconds,
  kMilliseconds,
  kPrintedMilliseconds,  // %f, which SQLite may print from the argument's own digits.
};

// An intermediate result: NULL, deferred, or Unix seconds with the milliseconds in `size`.
Value MakeTimeValue(int64_t unix_time, uint32_t millisecond) {
  if (!IsSupportedTime(unix_time)) return Value::Deferred();
  return {static_cast<uint64_t>(unix_time), millisecond, kInteger};
}

// Makes `compute(unix_time, millisecond)` the result of each row of `times` that has a time.
template <typename Compute>
Vector MapTimes(const Invocation& call, Vector times, Compute compute) {
  return MapRows(call, [&](size_t row) {
    const Value& time = times[row];
    return time.type == kInteger ? compute(time.integer(), time.size) : Value{0, 0, time.type};
  });
}

// Applies a call's modifiers to its time argument, one modifier at a time for the whole batch.
class DateTimeReader {
 public:
  // Returns nullopt if a modifier is unsupported. `index` is that of the time argument.
  static std::optional<DateTimeReader> Create(const CallSite& site, size_t index,
                                              Precision precision) {
    DateTimeReader reader(index, precision, site.host.millisecond_rounding);
    for (size_t i = index + 1; i < site.arguments.size(); ++i) {
      const std::string name =
          absl::AsciiStrToLower(std::string(GetConstantText(site, i).value_or("")));
      if (i == index + 1 && name == "unixepoch") {
        reader.is_unix_time_ = true;
        continue;
      }
      const auto modifier = DateModifier::Parse(Literal(Value::Text(name)).value().bytes());
      if (!modifier || !reader.AddModifier(*modifier, site)) return std::nullopt;
    }
    return reader;
  }

  // Returns values as MakeTimeValue() makes them. The milliseconds are unspecified for
  // Precision::kSeconds.
  Vector ReadTimes(const Invocation& call) const {
    timestamp::Parser parser;
    Vector times = MapRows(call, [&, values = call.arguments[index_]](size_t row) {
      const Value& value = values[row];
      if (value.type == kNull) return Value::Null();
      if (value.type == kText && !is_unix_time_) return ReadText(value.bytes(), parser);
      if (value.type == kInteger && is_unix_time_) return MakeTimeValue(value.integer(), 0);
      return ReadNumber(value);
    });
    for (const DateModifier& modifier : modifiers_) {
      if (modifier.kind == DateModifier::kToLocalTime || modifier.kind == DateModifier::kToUtc) {
        times = ConvertTimeZone(call, times, modifier.kind == DateModifier::kToUtc);
      } else {
        times = MapTimes(call, times, [&](int64_t unix_time, uint32_t millisecond) {
          return MakeModifiedTime(modifier.Apply(unix_time), millisecond);
        });
      }
    }
    return times;
  }

 private:
  DateTimeReader(size_t index, Precision precision, MillisecondRounding rounding)
      : index_(index), precision_(precision), rounding_(rounding) {}

  bool AddModifier(const DateModifier& modifier, const CallSite& site) {
    if (modifier.kind == DateModifier::kToLocalTime || modifier.kind == DateModifier::kToUtc) {
      // Whether a repeated conversion has any effect depends on the version.
      if (site.time_zone == nullptr ||
          std::ranges::contains(modifiers_, modifier.kind, &DateModifier::kind))
        return false;
      if (*site.time_zone == nullptr) *site.time_zone = std::make_shared<TimeZone>();
      time_zone_ = *site.time_zone;
    }
    converts_to_utc_ |= modifier.kind == DateModifier::kToUtc;
    clears_time_ |= modifier.kind == DateModifier::kStartOfDay ||
                    modifier.kind == DateModifier::kStartOfMonth ||
                    modifier.kind == DateModifier::kStartOfYear;
    modifiers_.push_back(modifier);
    return true;
  }

  Value ReadText(std::string_view text, timestamp::Parser& parser) const {
    timestamp::Details details;
    const std::optional<int64_t> unix_time = parser.Parse(text, details);
    // Whether 'utc' converts a time that has a zone depends on the version.
    if (!unix_time || (converts_to_utc_ && details.has_zone)) return Value::Deferred();
    if (precision_ == Precision::kSeconds || details.fraction == 0)
      return MakeTimeValue(*unix_time, 0);
    const int millisecond = RoundFraction(details.fraction, details.fraction_digit_count,
                                          GetSecondOfDay(*unix_time) % 60);
    return millisecond >= 0 ? MakeTimeValue(*unix_time, millisecond) : Value::Deferred();
  }

  // Returns -1 if the result depends on how the host was compiled.
  [[gnu::noinline]] int RoundFraction(int64_t digits, int digit_count, int second) const {
    const int64_t scale = GetPowerOfTen(digit_count);
    if (rounding_ == MillisecondRounding::kNearest) {
      const int64_t remainder = digits * 1000 % scale;
      if (2 * remainder == scale || (remainder != 0 && precision_ != Precision::kMilliseconds))
        return -1;
      return static_cast<int>(digits * 1000 / scale) + (2 * remainder > scale);
    }
    if (rounding_ == MillisecondRounding::kUnknown || precision_ != Precision::kMilliseconds)
      return -1;
    const double fraction = static_cast<double>(digits) / static_cast<double>(scale);
    return static_cast<int>((second + fraction) * 1000) - second * 1000;
  }

  // Reads Unix seconds or a Julian day number.
  [[gnu::noinline]] Value ReadNumber(const Value& time) const {
    const Value number = ApplyNumericAffinity(time);
    if (!number.is(kNumbers)) return Value::Deferred();
    const double scaled = is_unix_time_ ? number.number() * 1000 + kUnixEpochMilliseconds
                                        : number.number() * kMillisecondsPerDay;
    if (!(scaled > 0 && scaled < 0x1p50)) return Value::Deferred();
    const auto milliseconds = static_cast<int64_t>(std::floor(scaled + 0.5));
    const auto millisecond = static_cast<uint32_t>(milliseconds % 1000);
    // Near a tie, a host that fuses the multiplication and the addition may round the other way.
    const bool is_near_tie = std::abs(scaled - static_cast<double>(milliseconds)) > 0.4;
    if (is_near_tie && (precision_ != Precision::kSeconds || millisecond % 999 == 0))
      return Value::Deferred();
    return MakeTimeValue(milliseconds / 1000 - kUnixEpochMilliseconds / 1000, millisecond);
  }

  Value MakeModifiedTime(int64_t unix_time, uint32_t millisecond) const {
    if (clears_time_ || precision_ == Precision::kSeconds) return MakeTimeValue(unix_time, 0);
    // A host that truncates may lose a millisecond in each modifier.
    if (millisecond != 0 && rounding_ != MillisecondRounding::kNearest) return Value::Deferred();
    return MakeTimeValue(unix_time, millisecond);
  }

  Vector ConvertTimeZone(const Invocation& call, Vector times, bool to_utc) const {
    TimeZone::SampleIndexes missing_samples;
    const auto convert = [&](int64_t unix_time, uint32_t millisecond) {
      const std::optional<int> offset = time_zone_->FindOffset(unix_time, missing_samples);
      if (!offset) return Value::Deferred();
      // Every version of SQLite starts with this estimate of UTC, and keeps it if it converts back.
      if (to_utc && time_zone_->FindOffset(unix_time - *offset, missing_samples) != offset)
        return Value::Deferred();
      return MakeModifiedTime(to_utc ? unix_time - *offset : unix_time + *offset, millisecond);
    };
    Invocation conversion = call;
    conversion.results = call.arena.AllocateArray<Value>(call.row_count);
    const Vector converted = MapTimes(conversion, times, convert);
    if (missing_samples.empty() || call.host == nullptr) return converted;
    time_zone_->LearnOffsets(std::exchange(missing_samples, {}), call.row_count, *call.host);
    return MapTimes(conversion, times, convert);
  }

  size_t index_;
  Precision precision_;
  MillisecondRounding rounding_;
  bool is_unix_time_ = false;
  bool converts_to_utc_ = false;
  bool clears_time_ = false;
  std::vector<DateModifier> modifiers_;
  std::shared_ptr<TimeZone> time_zone_;
};

FunctionPtr MakeFormatter(const CallSite& site, size_t time_index, std::string_view text) {
  // Bounds the space that a batch takes.
  constexpr size_t kMaxFormattedBytes = 200;
  std::optional<DateFormat> format = DateFormat::Parse(text, site.host);
  if (!format || text.empty() ||
      format->max_size() >= std::min(kMaxFormattedBytes, site.host.max_length / 2))
    return nullptr;
  std::optional<DateTimeReader> reader = DateTimeReader::Create(
      site, time_index,
      format->HasAnyField("f") ? Precision::kPrintedMilliseconds : Precision::kSeconds);
  if (!reader) return nullptr;
  const bool is_date = format->IsDateOnly();
  return MakeFunction(
      [reader = *std::move(reader), format = *std::move(format), is_date](const Invocation& call) {
        const Vector times = reader.ReadTimes(call);
        char* out = call.arena.Allocate(call.row_count * format.max_size());
        // Rows mostly come in order of time, so a date is usually that of the row before.
        int64_t midnight = INT64_MIN;
        std::chrono::year_month_day date{};
        Value text = Value::Null();
        return MapTimes(call, times, [&](int64_t unix_time, uint32_t millisecond) {
          const int second = GetSecondOfDay(unix_time);
          if (std::exchange(midnight, unix_time - second) != unix_time - second) {
            date = DateTime::FromUnixTime(unix_time).date;
          } else if (is_date) {
            return text;
          }
          const char* start =
              std::exchange(out, format.Write(out, {date, second}, static_cast<int>(millisecond)));
          text = Value::Text({start, static_cast<size_t>(out - start)});
          return text;
        });
      });
}

// A function whose result is `compute(unix_time, millisecond)`.
template <typename Compute>
FunctionPtr MakeNumericDateFunction(const CallSite& site, Precision precision, Compute compute) {
  std::optional<DateTimeReader> reader = DateTimeReader::Create(site, 0, precision);
  if (!reader) return nullptr;
  return MakeFunction([reader = *std::move(reader), compute](const Invocation& call) {
    return MapTimes(call, reader.ReadTimes(call), compute);
  });
}

}  // namespace

FunctionPtr MakeDate(const CallSite& site) { return MakeFormatter(site, 0, "%Y-%m-%d"); }
FunctionPtr MakeTime(const CallSite& site) { return MakeFormatter(site, 0, "%H:%M:%S"); }

FunctionPtr MakeDateTime(const CallSite& site) {
  return MakeFormatter(site, 0, "%Y-%m-%d %H:%M:%S");
}

FunctionPtr MakeStrftime(const CallSite& site) {
  return MakeFormatter(site, 1, GetConstantText(site, 0).value_or(""));
}

FunctionPtr MakeUnixEpoch(const CallSite& site) {
  return MakeNumericDateFunction(site, Precision::kSeconds, [](int64_t unix_time, uint32_t) {
    return Value::Integer(unix_time);
  });
}

FunctionPtr MakeJulianDay(const CallSite& site) {
  return MakeNumericDateFunction(
      site, Precision::kMilliseconds, [](int64_t unix_time, uint32_t millisecond) {
        const int64_t total = unix_time * 1000 + millisecond + kUnixEpochMilliseconds;
        return Value::Real(static_cast<double>(total) / kMillisecondsPerDay);
      });
}

}  // namespace hashagg
