#pragma once

#include "extension/sqlite/api.h"
#include "tests/support/database.h"

namespace hashagg::test {

// The default VFS under another name, for the lifetime of this object.
class ShimVfs {
 public:
  explicit ShimVfs(const char* name) : vfs_(*sqlite3_vfs_find(nullptr)) {
    vfs_.zName = name;
    sqlite3_vfs_register(&vfs_, /*makeDflt=*/0);
  }
  ShimVfs(const ShimVfs&) = delete;
  ShimVfs& operator=(const ShimVfs&) = delete;
  ~ShimVfs() { sqlite3_vfs_unregister(&vfs_); }

  sqlite3_vfs* operator->() { return &vfs_; }

 private:
  Database api_initializer_;
  sqlite3_vfs vfs_;
};

}  // namespace hashagg::test
