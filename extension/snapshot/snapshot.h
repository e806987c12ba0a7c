// Access to exactly the pages that the connection's read transaction sees.
//
// With a rollback journal those are the file's, since a reader's lock keeps writers out. In WAL
// mode they are those of one commit, which is found in one of three ways:
//
//   1. Checkpoints have dealt with every frame. They never pass a reader, so ours is at the latest
//      commit, and the file holds it.
//   2. The index's header was the same before and after the transaction started.
//   3. The host keeps a copy of the header for its transaction: see WalIndex::FindOwnHeader.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "extension/snapshot/snapshot_reader.h"
#include "extension/snapshot/wal_index.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/statement.h"

namespace hashagg {

// WAL headers from before a statement starts its transactions. One per connection.
class WalHeaders {
 public:
  // Saves the header of each WAL database that is outside a transaction. The later this is called,
  // the likelier that no commit comes between. Throws only fatal errors.
  void Record(sqlite3* db);

 private:
  friend class Snapshot;

  struct Entry {
    std::string schema;
    std::string filename;  // The schema's name may pass to another file.
    WalHeader header;
  };

  std::vector<Entry> entries_;
};

// The read transactions of one run. For the calling thread.
class Snapshot {
 public:
  // Compares the WAL with what `headers` noted, so construct it as early in the run as possible.
  Snapshot(sqlite3* db, WalHeaders& headers);

  // Starts reading `schema` and keeps reading until destruction. SQLite reloads its definitions if
  // they are stale. Throws FallbackError.
  void Pin(const std::string& schema);

  // Spares Open() the test for a shared cache.
  void MarkPrivateCache(const std::string& schema) { GetState(schema).has_private_cache = true; }

  // Whether a call of Pin() has made SQLite reload a schema since the last call of this.
  bool TakeSchemaReloaded() { return std::exchange(is_schema_reloaded_, false); }

  // Whether the connection is known to have written since the run began. ROLLBACK TO, blob I/O and
  // a statement that is still running leave no trace within a write transaction.
  bool HasChanged() const;

  bool IsInWriteTransaction() const;

  // Pins `schema`. Throws FallbackError unless its pages can be read directly.
  std::unique_ptr<SnapshotReader> Open(const std::string& schema);

 private:
  // A commit, and how many of its frames may be left to the file.
  struct WalPosition {
    WalHeader commit;
    uint32_t backfilled;
  };

  struct Version {
    bool operator==(const Version&) const = default;

    int transaction = SQLITE_TXN_NONE;
    unsigned data_version = 0;
    int64_t schema_version = 0;  // Read only in a write transaction.
  };

  struct State {
    std::string schema;
    std::optional<Statement> pin;  // Left on its row, which keeps the transaction open.
    uint32_t page_count = 0;
    std::optional<WalPosition> position;
    bool has_private_cache = false;
    unsigned data_version = 0;  // For which `page_count` and `position` hold.
    Version first_version;
  };

  // Where the open transaction stands. `before` is a header from before it started.
  static std::optional<WalPosition> Locate(const WalIndex& index,
                                           const std::optional<WalHeader>& before);

  Version ReadVersion(const std::string& schema) const;
  State& GetState(const std::string& schema);
  std::optional<WalOverlay> GetOverlay(State& state);

  sqlite3* db_;
  const int change_count_ = sqlite3_total_changes(db_);
  std::list<State> states_;
  bool is_schema_reloaded_ = false;
};

}  // namespace hashagg
