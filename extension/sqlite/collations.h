// Whether a connection's BINARY, NOCASE and RTRIM are still SQLite's own. An application may
// replace any of them, and no API reports that.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/common/compare.h"
#include "extension/sqlite/api.h"

namespace hashagg {

// The comparison function of each Collation.
using CollationFunctions = std::array<const void*, 3>;

// For the thread that holds the connection. Must live until the connection closes.
class Collations {
 public:
  explicit Collations(sqlite3* db) : db_(db) {}
  Collations(const Collations&) = delete;
  Collations& operator=(const Collations&) = delete;

  // Returns the collation called `name`, which is BINARY if `name` is empty. Throws FallbackError
  // if the application defines or has replaced it.
  Collation RequireBuiltin(const std::string& name);

  // The same, but returns nothing instead of throwing FallbackError.
  std::optional<Collation> FindBuiltin(const std::string& name);

  // Returns the functions of a new connection, for HostBehaviour. An entry is null if an automatic
  // extension has replaced it, or if the library is newer than kNewestKnownLayout.
  CollationFunctions ProbeBuiltinFunctions();

 private:
  struct Record;
  struct ProbeTable;

  bool IsBuiltin(Collation collation);
  const Record* FindRecords(Collation collation);

  sqlite3* const db_;
  const sqlite3_api_routines* const api_ = sqlite3_api;
  bool is_module_registered_ = false;
  bool is_probing_ = false;
  // SQLite's own copy of each name. It keeps the address until the connection closes.
  std::array<const char*, 3> names_{};
};

}  // namespace hashagg
