#include "extension/snapshot/wal_index.h"

#include <bit>
#include <cstring>

#include "extension/sqlite/connection.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

constexpr uint32_t kFormatVersion = 3'007'000;
constexpr int kRegionBytes = 32768;
constexpr size_t kIndexWordBytes = 4;

// Positions in the first region, in words. Each region starts with 4096 words that hold the page
// numbers of frames, but the first gives some of them to its headers.
constexpr size_t kHeaderWords = 12;
constexpr size_t kSaltWord = 8;
constexpr size_t kBackfillWord = 24;
constexpr size_t kFirstFrameWord = 34;
constexpr size_t kFrameWordsPerRegion = 4096;
static_assert(sizeof(WalHeader) == kHeaderWords * kIndexWordBytes);

// A writer stores the header's two copies within nanoseconds of each other.
constexpr int kHeaderAttempts = 100;

// Up to kNewestKnownLayout, SQLite allocates the WAL's sqlite3_file directly after a private
// struct, which is larger than kOwnHeaderReach and has the transaction's header within that
// distance of its end.
constexpr size_t kOwnHeaderReach = 112;

std::string Mode(sqlite3* db, const std::string& schema, const char* pragma) {
  return RunMetadataQuery("the journal and locking modes", [&] {
    return std::string(QueryFirstRow(db, PrintPragma(schema, pragma)).Text(0));
  });
}

}  // namespace

bool WalHeader::valid() const {
  if (version != kFormatVersion || initialized != 1) return false;
  const auto words = std::bit_cast<std::array<uint32_t, kHeaderWords>>(*this);
  std::array<uint32_t, 2> sum{};
  for (size_t i = 0; i < kHeaderWords - sum.size(); i += 2) {
    sum[0] += words[i] + sum[1];
    sum[1] += words[i + 1] + sum[0];
  }
  return sum == checksum;
}

std::optional<WalIndex> WalIndex::Of(sqlite3* db, const std::string& schema) {
  // An open journal may also be a rollback journal that is kept between transactions.
  sqlite3_file* wal = GetJournalFile(db, schema);
  if (wal == nullptr) return std::nullopt;
  const std::string journal = Mode(db, schema, "journal_mode");
  if (!journal.starts_with("wal")) return std::nullopt;
  // Some builds of SQLite have a wal2, with two files.
  if (journal != "wal")
    ThrowFallback(FallbackCode::kWalUnavailable, "The database uses journal_mode=" + journal + ".");
  // The index may then be on the heap, and mapping it would create a stray file.
  if (Mode(db, schema, "locking_mode") != "normal") {
    ThrowFallback(FallbackCode::kWalUnavailable,
                  "The database is in WAL mode with locking_mode=EXCLUSIVE.");
  }
  return WalIndex(GetDatabaseFile(db, schema), wal);
}

WalIndex::WalIndex(sqlite3_file* database, sqlite3_file* wal)
    : database_(database), wal_(wal), words_(MapRegion(0)) {}

const volatile uint32_t* WalIndex::MapRegion(uint32_t region) const {
  volatile void* memory = nullptr;
  const int code = database_->pMethods->xShmMap(database_, static_cast<int>(region), kRegionBytes,
                                                /*extend=*/0, &memory);
  // With a read-only index, SQLite may be using a private one that it built from the WAL.
  if (code != SQLITE_OK || memory == nullptr) {
    ThrowFallback(FallbackCode::kWalUnavailable,
                  "The database's -shm file is read-only or cannot be mapped.");
  }
  return static_cast<const volatile uint32_t*>(memory);
}

template <typename T>
T WalIndex::Load(size_t first_word) const {
  std::array<uint32_t, sizeof(T) / kIndexWordBytes> copy;
  database_->pMethods->xShmBarrier(database_);
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = words_[first_word + i];
  database_->pMethods->xShmBarrier(database_);
  return std::bit_cast<T>(copy);
}

std::optional<WalHeader> WalIndex::ReadHeader() const {
  for (int attempt = 0; attempt < kHeaderAttempts; ++attempt) {
    const auto header = Load<WalHeader>(0);
    if (header == Load<WalHeader>(kHeaderWords) && header.valid()) return header;
  }
  return std::nullopt;
}

WalSalt WalIndex::ReadSalt() const { return Load<WalSalt>(kSaltWord); }

uint32_t WalIndex::ReadBackfill() const { return Load<uint32_t>(kBackfillWord); }

// No API reports this header. The search assumes no offset, and accepts only 48 bytes that carry
// the format's version and their own checksum.
std::optional<WalHeader> WalIndex::FindOwnHeader() const {
  if (sqlite3_libversion_number() > kNewestKnownLayout) return std::nullopt;
  for (size_t back = sizeof(WalHeader); back <= kOwnHeaderReach; back += alignof(WalHeader)) {
    WalHeader header;
    std::memcpy(&header, reinterpret_cast<const char*>(wal_) - back, sizeof header);
    if (header.valid()) return header;
  }
  return std::nullopt;
}

std::span<const volatile uint32_t> WalIndex::PagesFrom(uint32_t frame) const {
  const uint64_t position = uint64_t{frame} - 1 + kFirstFrameWord;
  const size_t word = position % kFrameWordsPerRegion;
  return {MapRegion(position / kFrameWordsPerRegion) + word, kFrameWordsPerRegion - word};
}

}  // namespace hashagg
