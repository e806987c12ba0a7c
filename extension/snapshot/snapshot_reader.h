#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/storage/page_reader.h"
#include "extension/snapshot/file_mapping.h"
#include "extension/snapshot/wal_overlay.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/file_header.h"

namespace hashagg {

// Reads pages through the connection's own file handles. It must not outlive the Snapshot that
// opened it. The calling thread may run other queries while workers read.
class SnapshotReader : public PageReader {
 public:
  // Throws FallbackError unless the file is plain UTF-8.
  SnapshotReader(sqlite3* db, std::string schema, uint32_t page_count,
                 std::optional<WalOverlay> overlay);

  uint32_t page_size() const override { return page_size_; }
  uint32_t page_count() const override { return page_count_; }
  void Read(uint32_t first, uint32_t count, uint8_t* out) const override;
  const uint8_t* FindMappedPage(uint32_t number) const override;

  // Call it on the calling thread after the last read. Throws FallbackError if the pages may have
  // come from different commits, as when the application writes between two rows of a result.
  void Verify() const;

 private:
  bool InWal(uint32_t page) const { return overlay_ && overlay_->FindFrame(page) != 0; }
  FileHeader ReadHeader() const;

  sqlite3* db_;
  std::string schema_;
  unsigned data_version_;
  sqlite3_file* file_;
  std::optional<WalOverlay> overlay_;
  uint32_t page_count_;
  uint32_t page_size_ = 0;
  FileMapping mapping_;
};

}  // namespace hashagg
