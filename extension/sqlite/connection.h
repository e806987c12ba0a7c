// A connection's databases and their files.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/common/platform/system.h"
#include "extension/sqlite/api.h"

namespace hashagg {

// SQLite's default VFS on this system.
inline constexpr const char* kStandardVfs = kIsWindows ? "win32" : "unix";

// The unix VFS mishandles writes of 128 KiB, and other VFSs expect no more than the largest page.
inline constexpr size_t kMaxFileCallBytes = size_t{64} << 10;

// The open databases: main, temp if it has been used, then those attached. Takes no lock.
std::vector<std::string> ListSchemaNames(sqlite3* db);

// `PRAGMA schema.name`, or `PRAGMA schema.name('argument')`.
std::string PrintPragma(const std::string& schema, const char* name);
std::string PrintPragma(const std::string& schema, const char* name, const std::string& argument);

// Null if the file is not open, as for a database in memory. The journal is the WAL in WAL mode.
sqlite3_file* GetDatabaseFile(sqlite3* db, const std::string& schema);
sqlite3_file* GetJournalFile(sqlite3* db, const std::string& schema);
// Changes with every commit that the connection sees, its own included.
unsigned GetDataVersion(sqlite3* db, const std::string& schema);

// Null if there is no such database.
sqlite3_vfs* GetVfs(sqlite3* db, const std::string& schema);

// Whether `vfs` is known to store bytes as it gets them, and to serve any thread.
bool IsStandard(const sqlite3_vfs& vfs);

// Fills `out` in calls that any VFS accepts. Returns SQLite's result code.
int ReadFile(sqlite3_file* file, uint64_t offset, std::span<uint8_t> out);

// Whether the host may have been built with `option`: true as well if it cannot say.
bool MayBeBuiltWith(const char* option);

}  // namespace hashagg
