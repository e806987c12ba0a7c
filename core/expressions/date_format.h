// The formats of strftime.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "core/common/host.h"
#include "core/expressions/calendar.h"

namespace hashagg {

class DateFormat {
 public:
  // Returns nullopt if `text` has a field that the engine or the host does not support.
  static std::optional<DateFormat> Parse(std::string_view text, const HostTraits& host);

  size_t max_size() const { return max_size_; }
  bool HasAnyField(std::string_view fields) const;
  bool IsDateOnly() const { return !HasAnyField("HMSsfIklpP"); }

  // Returns the end of the text, and may overwrite the byte there.
  char* Write(char* out, const DateTime& date_time, int millisecond) const {
    for (const Piece piece : pieces_) {
      out = WriteField(out, piece.field, date_time, millisecond);
      *out = piece.literal;
      out += piece.literal != '\0';
    }
    return out;
  }

 private:
  // A field, then a character. Either may be NUL, for none.
  struct Piece {
    char field = '\0';
    char literal = '\0';
  };

  bool AddPieces(std::string_view text, const HostTraits& host);
  void AddLiteral(char literal);

  static char* WriteTwoDigits(char* out, unsigned number) {
    static constexpr auto kPairs = [] {
      std::array<std::array<char, 2>, 100> pairs{};
      for (int i = 0; i < 100; ++i)
        pairs[i] = {static_cast<char>('0' + i / 10), static_cast<char>('0' + i % 10)};
      return pairs;
    }();
    std::memcpy(out, kPairs[number].data(), 2);
    return out + 2;
  }

  static char* WriteField(char* out, char field, const DateTime& date_time, int millisecond) {
    const unsigned year = static_cast<int>(date_time.date.year());
    const unsigned second = date_time.second;
    switch (field) {
      case 'Y':
        return WriteTwoDigits(WriteTwoDigits(out, year / 100), year % 100);
      case 'm':
        return WriteTwoDigits(out, static_cast<unsigned>(date_time.date.month()));
      case 'd':
        return WriteTwoDigits(out, static_cast<unsigned>(date_time.date.day()));
      case 'H':
        return WriteTwoDigits(out, second / 3600);
      case 'M':
        return WriteTwoDigits(out, second / 60 % 60);
      case 'S':
        return WriteTwoDigits(out, second % 60);
      default:
        return field == '\0' ? out : WriteDerivedField(out, field, date_time, millisecond);
    }
  }

  // Not inline, or the compiler computes these for every row before it knows that the format uses
  // them.
  static char* WriteDerivedField(char* out, char field, DateTime date_time, int millisecond);

  std::vector<Piece> pieces_;
  size_t max_size_ = 0;
};

}  // namespace hashagg
