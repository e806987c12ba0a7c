#include "extension/snapshot/file_mapping.h"

#include <bit>

#include "core/common/fallback.h"

namespace hashagg {

// SQLite makes the map on its first fetch, and xRead then copies from it. If a fetch leaves no map,
// as on Windows for a very small file, any later one may make it.
FileMapping::FileMapping(sqlite3_file* file) : file_(file) {
  if (file->pMethods->iVersion < 3) return;
  const int code = file->pMethods->xFetch(file, 0, 1, &start_);
  sqlite3_int64 limit = -1;  // Asks without setting.
  file->pMethods->xFileControl(file, SQLITE_FCNTL_MMAP_SIZE, &limit);
  if (start_ == nullptr) {
    if (code != SQLITE_OK || limit > 0)
      ThrowFallback(FallbackCode::kUnsupportedVfs, "The database file could not be mapped.");
    return;
  }
  // The VFS does not report the map's size, so this is a binary search for its last byte.
  for (uint64_t step = limit > 0 ? std::bit_floor<uint64_t>(limit) : 0; step > 0; step /= 2) {
    if (IsMapped(static_cast<sqlite3_int64>(size_ + step - 1))) size_ += step;
  }
}

FileMapping::~FileMapping() {
  if (start_ != nullptr) file_->pMethods->xUnfetch(file_, 0, start_);
}

bool FileMapping::IsMapped(sqlite3_int64 offset) const {
  void* byte = nullptr;
  file_->pMethods->xFetch(file_, offset, 1, &byte);
  if (byte == nullptr) return false;
  file_->pMethods->xUnfetch(file_, offset, byte);
  return reinterpret_cast<uintptr_t>(byte) == reinterpret_cast<uintptr_t>(start_) + offset;
}

}  // namespace hashagg
