#include "core/expressions/conversions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace hashagg {
namespace {

constexpr int kMaxIntegerDigits = 19;
constexpr int kMantissaBits = 52;
constexpr int kExponentBias = 1023;
constexpr int64_t kMaxExactWholeReal = int64_t{1} << (kMantissaBits + 1);

constexpr auto kPowersOfTen = [] {
  std::array<int64_t, kMaxDecimalDigits + 1> powers = {1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// Reads a number's parts from left to right.
class NumberScanner {
 public:
  explicit NumberScanner(std::string_view text)
      : cursor_(text.data()), end_(cursor_ + text.size()) {}

  bool Consume(char c) {
    if (cursor_ == end_ || *cursor_ != c) return false;
    ++cursor_;
    return true;
  }

  // Returns whether the sign was a minus.
  bool ConsumeSign() { return !Consume('+') && Consume('-'); }

  // Appends digits to `number`, which may wrap around, and returns how many there were.
  ptrdiff_t ConsumeDigits(uint64_t& number) {
    const char* start = cursor_;
    for (; cursor_ != end_ && *cursor_ >= '0' && *cursor_ <= '9'; ++cursor_)
      number = 10 * number + (*cursor_ - '0');
    return cursor_ - start;
  }

  void SkipSpaces() {
    while (cursor_ != end_ && (*cursor_ == ' ' || (*cursor_ >= '\t' && *cursor_ <= '\r')))
      ++cursor_;
  }

  bool done() const { return cursor_ == end_; }

 private:
  const char* cursor_;
  const char* end_;
};

// Every version of SQLite writes a real below this in full if it has at most 13 significant digits.
constexpr double kMaxFormattedReal = 1e12;

// Formats a real that is not whole. Up to 3.51, SQLite rounds it to 15 digits. Later versions write
// 17, unless digits 14 to 16 are 000 or 999 and the shorter text converts back to the same real.
Value FractionToText(double real, Arena& arena) {
  constexpr double kMinFormattedReal = 1e-3;
  constexpr double kMaxError = 0.9e-3;  // In units of the 13th digit.
  const double magnitude = std::abs(real);
  if (magnitude < kMinFormattedReal) return Value::Deferred();
  int places = 1;
  for (int i = 1; i < kMaxDecimalDigits; ++i)
    places += magnitude * static_cast<double>(kPowersOfTen[i]) < kMaxFormattedReal;
  const auto scale = static_cast<double>(kPowersOfTen[places]);
  const auto digits = static_cast<int64_t>(std::floor(magnitude * scale + 0.5));
  if (static_cast<double>(digits) / scale != magnitude ||
      std::abs(std::fma(magnitude, scale, -static_cast<double>(digits))) > kMaxError)
    return Value::Deferred();

  constexpr size_t kMaxTextLength = kMaxDecimalDigits + 3;
  char* const start = arena.Allocate(kMaxTextLength);
  *start = '-';
  const auto whole = static_cast<int64_t>(magnitude);
  char* const point = std::to_chars(start + (real < 0), start + kMaxTextLength, whole).ptr;
  // A leading 1 keeps the fraction's leading zeros, and the point overwrites it.
  char* end =
      std::to_chars(point, start + kMaxTextLength, digits - (whole - 1) * kPowersOfTen[places]).ptr;
  *point = '.';
  while (end[-1] == '0') --end;
  return Value::Text({start, end});
}

}  // namespace

NumericPrefix ParseNumber(std::string_view text) {
  NumberScanner scanner(text);
  scanner.SkipSpaces();
  const bool negative = scanner.ConsumeSign();
  uint64_t digits = 0;
  ptrdiff_t length = scanner.ConsumeDigits(digits);
  NumericPrefix prefix = {Value::Deferred(), Value::Deferred(), false};
  if (length <= kMaxIntegerDigits && digits <= INT64_MAX) {
    prefix.integer = prefix.number = Value::Integer(negative ? -digits : digits);
  }
  if (scanner.Consume('.')) {
    const ptrdiff_t places = scanner.ConsumeDigits(digits);
    length += places;
    prefix.number = length > 0 && length <= kMaxDecimalDigits
                        ? DecimalToReal(digits, static_cast<int>(places))
                        : Value::Deferred();
    if (negative && prefix.number.type == kReal) prefix.number = Value::Real(-prefix.number.real());
  }
  // Versions disagree on the sign of some zeros.
  if (negative && digits == 0) prefix.number = Value::Deferred();
  if (length == 0) return prefix;
  if (scanner.Consume('e') || scanner.Consume('E')) {
    prefix.number = Value::Deferred();
    scanner.ConsumeSign();
    if (scanner.ConsumeDigits(digits) == 0) return prefix;
  }
  scanner.SkipSpaces();
  // Some versions treat a NUL as the end of the text.
  if (scanner.Consume('\0')) return {prefix.integer, Value::Deferred(), true};
  prefix.complete = scanner.done();
  return prefix;
}

int64_t GetPowerOfTen(int exponent) { return kPowersOfTen[exponent]; }

// Division rounds correctly. Every version of SQLite works with at least 11 extra bits, and so errs
// by under 1/1024 of the last bit for each decimal place. It therefore agrees unless the true
// quotient is that close to halfway between two reals, which takes at least four places.
Value DecimalToReal(uint64_t digits, int places) {
  const int64_t divisor = GetPowerOfTen(places);
  const Value quotient = Value::Real(static_cast<double>(digits) / static_cast<double>(divisor));
  if (places < 4 || digits == 0) return quotient;

  // The quotient is mantissa / 2^shift. The remainder is small, so wrapping around does no harm.
  constexpr uint64_t kLeadingBit = uint64_t{1} << kMantissaBits;
  const uint64_t mantissa = kLeadingBit | (quotient.bits & (kLeadingBit - 1));
  const uint64_t shift = kExponentBias + kMantissaBits - (quotient.bits >> kMantissaBits);
  const auto remainder =
      static_cast<int64_t>((shift < 64 ? digits << shift : 0) - mantissa * divisor);
  return 1024 * std::abs(remainder) < (512 - places) * divisor ? quotient : Value::Deferred();
}

Value ToInteger(const Value& value) {
  if (value.is(kStrings)) return ParseNumber(value.bytes()).integer;
  if (value.type != kReal) return value;
  if (value.real() >= 0x1p63) return Value::Integer(INT64_MAX);
  return Value::Integer(static_cast<int64_t>(std::max(value.real(), -0x1p63)));
}

Value ToReal(const Value& value) {
  const Value number = ToNumber(value);
  if (number.type != kInteger) return number;
  if (value.is(kStrings) && std::abs(number.integer()) > kMaxExactWholeReal)
    return Value::Deferred();
  return Value::Real(number.number());
}

Value NumberToText(const Value& number, Arena& arena) {
  const bool real = number.type == kReal;
  if (real &&
      (std::abs(number.real()) >= kMaxFormattedReal || number.bits == Value::Real(-0.0).bits))
    return Value::Deferred();
  const Value integer = PreferInteger(number);
  if (integer.type == kReal) return FractionToText(number.real(), arena);
  constexpr size_t kMaxTextLength = kMaxIntegerDigits + 1;
  char* start = arena.Allocate(kMaxTextLength);
  char* end = std::to_chars(start, start + kMaxTextLength, integer.integer()).ptr;
  if (real) end = std::copy_n(".0", 2, end);
  return Value::Text({start, static_cast<size_t>(end - start)});
}

// Flattened, so that text such as a date is rejected without computing its prefix.
[[gnu::flatten]] Value ApplyNumericAffinity(const Value& value) {
  if (value.type != kText) return value;
  const NumericPrefix prefix = ParseNumber(value.bytes());
  return prefix.complete ? prefix.number : value;
}

Value PreferInteger(const Value& value) {
  if (value.type != kReal || std::abs(value.real()) >= 0x1p63) return value;
  const auto integer = static_cast<int64_t>(value.real());
  return static_cast<double>(integer) == value.real() ? Value::Integer(integer) : value;
}

}  // namespace hashagg
