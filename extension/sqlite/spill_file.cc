#include "extension/sqlite/spill_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

#include "extension/sql/names.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/file_header.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// The values of PRAGMA temp_store.
enum { kDefaultStore, kFileStore, kMemoryStore };

void Check(int code) {
  if (code != SQLITE_OK) throw SqlError(sqlite3_errstr(code), code);
}

class SpillFile : public TempFile {
 public:
  explicit SpillFile(sqlite3_vfs* vfs)
      : storage_(vfs->szOsFile / sizeof(std::max_align_t) + 1),
        file_(reinterpret_cast<sqlite3_file*>(storage_.data())) {
    int flags = SQLITE_OPEN_TEMP_JOURNAL | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE |
                SQLITE_OPEN_EXCLUSIVE | SQLITE_OPEN_DELETEONCLOSE;
    Check(vfs->xOpen(vfs, nullptr, file_.get(), flags, &flags));
  }

  uint64_t Append(std::span<const char> bytes) override {
    const ApiScope scope(api_);
    const std::lock_guard lock(mutex_);
    const uint64_t start = size_;
    for (size_t done = 0; done < bytes.size(); done += kMaxFileCallBytes) {
      const auto size = static_cast<int>(std::min(kMaxFileCallBytes, bytes.size() - done));
      Check(file_->pMethods->xWrite(file_.get(), &bytes[done], size, start + done));
    }
    size_ += bytes.size();
    return start;
  }

  void Read(uint64_t offset, std::span<char> out) override {
    const ApiScope scope(api_);
    const std::lock_guard lock(mutex_);
    Check(ReadFile(file_.get(), offset, {reinterpret_cast<uint8_t*>(out.data()), out.size()}));
  }

  uint64_t size() const override {
    const std::lock_guard lock(mutex_);
    return size_;
  }

 private:
  // A file that failed to open must be closed too, if it has methods.
  struct Closer {
    void operator()(sqlite3_file* file) const {
      if (file->pMethods != nullptr) file->pMethods->xClose(file);
    }
  };

  const sqlite3_api_routines* const api_ = sqlite3_api;  // For worker threads.
  std::vector<std::max_align_t> storage_;
  std::unique_ptr<sqlite3_file, Closer> file_;
  mutable std::mutex mutex_;
  uint64_t size_ = 0;
};

bool KeepsTempInMemory(sqlite3* db) {
  const int64_t store = RunMetadataQuery(
      "temp_store", [&] { return QueryFirstRow(db, "PRAGMA temp_store").Integer(0); });
  return store == kMemoryStore || MayBeBuiltWith("TEMP_STORE=3") ||
         (store == kDefaultStore && MayBeBuiltWith("TEMP_STORE=2"));
}

// A VFS that decrypts shows us a plain header. It can protect only what is written through it, and
// those that are named for a cipher leave temporary files as they are.
bool MayDecrypt(const sqlite3_vfs& vfs, const sqlite3_vfs& spill_vfs) {
  const std::string name = absl::AsciiStrToLower(vfs.zName);
  if (absl::StrContains(name, "cipher") || absl::StrContains(name, "crypt")) return true;
  return &vfs != &spill_vfs && !name.starts_with(kStandardVfs) && name != "memdb";
}

bool MayBeEncrypted(sqlite3* db, const std::string& schema, const sqlite3_vfs& spill_vfs) {
  // This also finds a key on a database that has no file yet.
  int reserved_bytes = -1;
  sqlite3_file_control(db, schema.c_str(), SQLITE_FCNTL_RESERVE_BYTES, &reserved_bytes);
  if (reserved_bytes != 0 || MayDecrypt(*GetVfs(db, schema), spill_vfs)) return true;
  sqlite3_file* file = GetDatabaseFile(db, schema);
  if (file == nullptr || IsSameName(schema, "temp")) return false;
  FileHeader header;
  const int code = ReadFile(file, 0, header.bytes);
  if (code != SQLITE_IOERR_SHORT_READ) Check(code);
  // Page 1 of a new database may not have reached the file.
  return header.bytes != FileHeader().bytes && header.may_be_encrypted();
}

}  // namespace

std::unique_ptr<TempFile> OpenSpillFile(sqlite3* db, bool* thread_safe) {
  // Both have the connection's VFS, except that sqlite3_deserialize changes that of main.
  sqlite3_vfs* vfs = GetVfs(db, "temp");
  if (vfs == nullptr) vfs = GetVfs(db, "main");
  if (IsSameName(vfs->zName, "memdb") || KeepsTempInMemory(db)) {
    ThrowFallback(FallbackCode::kSpillUnavailable,
                  "The query outgrows memory_limit, and temporary files are kept in memory.");
  }
  for (const std::string& schema : ListSchemaNames(db)) {
    if (MayBeEncrypted(db, schema, *vfs)) {
      ThrowFallback(FallbackCode::kSpillUnavailable,
                    "The query outgrows memory_limit, and a database may be encrypted.");
    }
  }
  *thread_safe = IsStandard(*vfs);
  return std::make_unique<SpillFile>(vfs);
}

}  // namespace hashagg
