// The first bytes of a database, as https://sqlite.org/fileformat2.html describes them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace hashagg {

inline uint32_t ReadBigEndianWord(const uint8_t* bytes) {
  return uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
}

// A 16-bit page size, in which 1 stands for 65536.
inline uint32_t DecodePageSize(uint32_t stored) { return stored == 1 ? 65536 : stored; }

struct FileHeader {
  // Encryption hides the magic string, or reserves room in each page for a nonce, or both.
  bool may_be_encrypted() const {
    return std::memcmp(bytes.data(), "SQLite format 3", 16) != 0 || bytes[20] != 0;
  }
  uint32_t page_size() const { return DecodePageSize(bytes[16] << 8 | bytes[17]); }
  bool is_utf8() const { return ReadBigEndianWord(&bytes[56]) == 1; }

  std::array<uint8_t, 100> bytes{};
};

}  // namespace hashagg
