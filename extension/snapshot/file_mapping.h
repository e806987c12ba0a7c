#pragma once

#include <cstdint>
#include <span>

#include "extension/sqlite/api.h"

namespace hashagg {

// A reference to the memory map that SQLite keeps of a database file if mmap_size is set. SQLite
// does not move the map while the reference exists. Create and destroy it on the calling thread,
// within one read transaction.
class FileMapping {
 public:
  // Throws FallbackError if SQLite has no map yet, but could make one while workers read.
  explicit FileMapping(sqlite3_file* file);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  // The start of the file. Empty if there is no map.
  std::span<const uint8_t> bytes() const { return {static_cast<const uint8_t*>(start_), size_}; }

 private:
  bool IsMapped(sqlite3_int64 offset) const;

  sqlite3_file* const file_;
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hashagg
