// The shared memory of a WAL database, as https://sqlite.org/walformat.html describes it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "extension/sqlite/api.h"

namespace hashagg {

// Changes whenever the WAL starts again from its first frame.
using WalSalt = std::array<uint8_t, 8>;

// The state of the WAL after one commit.
struct WalHeader {
  bool operator==(const WalHeader&) const = default;
  bool valid() const;

  uint32_t version;
  uint32_t unused;
  uint32_t change_count;
  uint8_t initialized;
  uint8_t big_endian_checksums;
  uint16_t page_size;
  uint32_t last_frame;
  uint32_t page_count;
  std::array<uint32_t, 2> frame_checksum;
  WalSalt salt;
  std::array<uint32_t, 2> checksum;
};

// A view of the index, for the calling thread. Valid while the database stays attached and in WAL
// mode. Other connections may write to the index at any moment.
class WalIndex {
 public:
  // Nothing unless the database is in WAL mode. Starts no transaction. Throws FallbackError if the
  // index is out of reach.
  static std::optional<WalIndex> Of(sqlite3* db, const std::string& schema);

  // The latest commit. Nothing if the header is damaged, or a writer stalls halfway through it.
  std::optional<WalHeader> ReadHeader() const;
  WalSalt ReadSalt() const;
  // How many frames checkpoints have dealt with.
  uint32_t ReadBackfill() const;

  // The commit that the connection's open read transaction sees, on hosts where it can be found.
  std::optional<WalHeader> FindOwnHeader() const;

  // The page numbers of `frame` and the frames after it in the same region of the index. Frames
  // count from 1. Throws FallbackError.
  std::span<const volatile uint32_t> PagesFrom(uint32_t frame) const;

  sqlite3_file* wal() const { return wal_; }

 private:
  WalIndex(sqlite3_file* database, sqlite3_file* wal);

  const volatile uint32_t* MapRegion(uint32_t region) const;
  // Reads from the first region, after every earlier read and before every later one.
  template <typename T>
  T Load(size_t first_word) const;

  sqlite3_file* database_;
  sqlite3_file* wal_;
  const volatile uint32_t* words_;
};

}  // namespace hashagg
