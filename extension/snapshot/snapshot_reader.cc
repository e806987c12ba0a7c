#include "extension/snapshot/snapshot_reader.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/common/fallback.h"
#include "core/storage/format.h"
#include "extension/sqlite/connection.h"

namespace hashagg {
namespace {

constexpr uint32_t kMinPageBytes = 512;

// A short read fails too: its zeros could pass for the content of an overflow page.
void ReadOrThrow(sqlite3_file* file, uint64_t offset, std::span<uint8_t> out) {
  if (ReadFile(file, offset, out) != SQLITE_OK) {
    ThrowFallback(FallbackCode::kUnreadablePage,
                  "A page could not be read from the database file.");
  }
}

}  // namespace

SnapshotReader::SnapshotReader(sqlite3* db, std::string schema, uint32_t page_count,
                               std::optional<WalOverlay> overlay)
    : db_(db),
      schema_(std::move(schema)),
      data_version_(GetDataVersion(db, schema_)),
      file_(GetDatabaseFile(db, schema_)),
      overlay_(std::move(overlay)),
      page_count_(page_count),
      mapping_(file_) {
  const FileHeader header = ReadHeader();
  if (header.may_be_encrypted()) {
    ThrowFallback(FallbackCode::kReservedBytes,
                  "The database is encrypted, or reserves bytes in each page.");
  }
  if (!header.is_utf8())
    ThrowFallback(FallbackCode::kUtf16Database, "The database's text encoding is not UTF-8.");
  page_size_ = header.page_size();
  if (page_size_ < kMinPageBytes || !std::has_single_bit(page_size_) ||
      (overlay_ && overlay_->page_size() != page_size_)) {
    ThrowFallback(FallbackCode::kUnreadablePage, "The database has a damaged header.");
  }
}

FileHeader SnapshotReader::ReadHeader() const {
  FileHeader header;
  if (overlay_ && InWal(1)) {
    std::vector<uint8_t> page(std::max(overlay_->page_size(), kMinPageBytes));
    overlay_->Patch(1, 1, page.data());
    std::copy_n(page.begin(), header.bytes.size(), header.bytes.begin());
  } else {
    ReadOrThrow(file_, 0, header.bytes);
  }
  return header;
}

void SnapshotReader::Read(uint32_t first, uint32_t count, uint8_t* out) const {
  // Reading over a changed page costs less than a second call. Those at the ends are left out, as
  // they may lie beyond the end of the file.
  size_t begin = 0;
  size_t end = count;
  while (begin < end && InWal(first + begin)) ++begin;
  while (begin < end && InWal(first + end - 1)) --end;
  ReadOrThrow(file_, (uint64_t{first} - 1 + begin) * page_size_,
              {out + begin * page_size_, (end - begin) * page_size_});
  if (overlay_) overlay_->Patch(first, count, out);
}

const uint8_t* SnapshotReader::FindMappedPage(uint32_t number) const {
  const std::span<const uint8_t> bytes = mapping_.bytes();
  const uint64_t end = uint64_t{number} * page_size_;
  if (end + kPagePadding > bytes.size() || number == 0 || number > page_count_ || InWal(number))
    return nullptr;
  return &bytes[end - page_size_];
}

void SnapshotReader::Verify() const {
  if (sqlite3_txn_state(db_, schema_.c_str()) != SQLITE_TXN_READ ||
      GetDataVersion(db_, schema_) != data_version_) {
    ThrowFallback(FallbackCode::kDatabaseChanged,
                  "The connection wrote to the database while the query was running.");
  }
  if (overlay_) overlay_->Verify();
}

}  // namespace hashagg
