#include "extension/snapshot/snapshot.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/common/platform/system.h"
#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sqlite/bytecode.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

int GetTransactionState(sqlite3* db, const std::string& schema) {
  return sqlite3_txn_state(db, schema.c_str());
}

std::string GetFilename(sqlite3* db, const std::string& schema) {
  const char* name = sqlite3_db_filename(db, schema.c_str());
  return name == nullptr ? "" : name;
}

// Returns nothing where Open() would fall back. Only Open() reports the reason.
std::optional<WalIndex> FindUsableIndex(sqlite3* db, const std::string& schema) {
  const sqlite3_vfs* vfs = GetVfs(db, schema);
  if (vfs == nullptr || !IsStandard(*vfs)) return std::nullopt;
  try {
    return WalIndex::Of(db, schema);
  } catch (const FallbackError&) {
    return std::nullopt;
  }
}

// A read that seeks first would race even with the calling thread's own queries. SQLite's do if it
// was built without pread, or with SQLITE_WIN32_NO_OVERLAPPED, which no API reports.
bool ReadsWithoutSeeking(sqlite3_vfs* vfs, sqlite3_file* file) {
  if (kIsWindows) {
    constexpr uint64_t kPastAnyDatabase = uint64_t{1} << 48;
    std::array<uint8_t, 1> byte;
    return UsesPositionedReads([&] { ReadFile(file, kPastAnyDatabase, byte); });
  }
  return vfs->iVersion >= 3 && vfs->xGetSystemCall != nullptr &&
         (vfs->xGetSystemCall(vfs, "pread64") != nullptr ||
          vfs->xGetSystemCall(vfs, "pread") != nullptr);
}

void RequireReadableFile(sqlite3* db, const std::string& schema) {
  if (IsSameName(schema, "temp"))
    ThrowFallback(FallbackCode::kNoDatabaseFile, "The table is temporary.");
  sqlite3_vfs* vfs = GetVfs(db, schema);
  sqlite3_file* file = GetDatabaseFile(db, schema);
  if (GetFilename(db, schema).empty() || file == nullptr || IsSameName(vfs->zName, "memdb")) {
    ThrowFallback(FallbackCode::kNoDatabaseFile, "The database is in memory or temporary.");
  }
  if (!IsStandard(*vfs)) {
    ThrowFallback(FallbackCode::kUnsupportedVfs, "The database uses the VFS '", vfs->zName,
                  "' and not '", kStandardVfs, "'.");
  }
  if (!ReadsWithoutSeeking(vfs, file))
    ThrowFallback(FallbackCode::kUnsupportedVfs, "This SQLite seeks before each read.");
  if (GetTransactionState(db, schema) != SQLITE_TXN_READ) {
    ThrowFallback(FallbackCode::kWriteTransaction,
                  "The connection is in a write transaction on the database ", schema, ".");
  }
}

}  // namespace

void WalHeaders::Record(sqlite3* db) {
  // sqlite3_snapshot_open starts a transaction at a commit older than any header that we saw.
  if (MayBeBuiltWith("ENABLE_SNAPSHOT")) return;
  std::vector<std::string> schemas;
  try {
    schemas = ListSchemaNames(db);
  } catch (const FallbackError&) {
    return;
  }
  for (const std::string& schema : schemas) {
    if (GetTransactionState(db, schema) != SQLITE_TXN_NONE) continue;
    std::erase_if(entries_, [&](const Entry& entry) { return entry.schema == schema; });
    const std::optional<WalIndex> index = FindUsableIndex(db, schema);
    const std::optional<WalHeader> header = index ? index->ReadHeader() : std::nullopt;
    if (header) entries_.push_back({schema, GetFilename(db, schema), *header});
  }
}

Snapshot::Snapshot(sqlite3* db, WalHeaders& headers) : db_(db) {
  // However old an entry is, the open transaction started after it was noted.
  for (const auto& [schema, filename, header] : headers.entries_) {
    if (GetTransactionState(db, schema) != SQLITE_TXN_READ || GetFilename(db, schema) != filename)
      continue;
    const std::optional<WalIndex> index = FindUsableIndex(db, schema);
    if (!index) continue;
    State& state = GetState(schema);
    state.position = Locate(*index, header);
    state.data_version = GetDataVersion(db, schema);
  }
}

// A reader holds either lock 0, which stops checkpoints but lets a fully copied WAL restart, or
// another lock, which stops restarts and keeps checkpoints at or before its commit.
std::optional<Snapshot::WalPosition> Snapshot::Locate(const WalIndex& index,
                                                      const std::optional<WalHeader>& before) {
  // The order matters. A checkpoint skips a page that has a newer frame, yet counts its older
  // frames as dealt with, so the count holds only for a header that is read after it.
  const uint32_t backfilled = index.ReadBackfill();
  const std::optional<WalHeader> latest = index.ReadHeader();
  if (!latest || backfilled > latest->last_frame) return std::nullopt;
  if (backfilled == latest->last_frame || before == latest) return WalPosition{*latest, backfilled};

  const std::optional<WalHeader> own = index.FindOwnHeader();
  if (!own) return std::nullopt;
  if (own == latest) return WalPosition{*own, backfilled};
  // The WAL has restarted under us, so we hold lock 0 and the file is our commit.
  if (own->salt != latest->salt) return WalPosition{*own, own->last_frame};
  // No checkpoint can reach the newer frames, so the WAL cannot restart under either lock.
  if (own->last_frame < latest->last_frame) return WalPosition{*own, 0};
  return std::nullopt;
}

Snapshot::State& Snapshot::GetState(const std::string& schema) {
  const auto found = std::find_if(states_.begin(), states_.end(), [&](const State& state) {
    return IsSameName(state.schema, schema);
  });
  return found != states_.end() ? *found : states_.emplace_back(State{schema});
}

Snapshot::Version Snapshot::ReadVersion(const std::string& schema) const {
  Version version{GetTransactionState(db_, schema), GetDataVersion(db_, schema)};
  if (version.transaction == SQLITE_TXN_WRITE) {
    version.schema_version = RunMetadataQuery("the schema's version", [&] {
      return QueryFirstRow(db_, PrintPragma(schema, "schema_version")).Integer(0);
    });
  }
  return version;
}

bool Snapshot::HasChanged() const {
  return sqlite3_total_changes(db_) != change_count_ ||
         std::ranges::any_of(states_, [&](const State& state) {
           return state.pin && ReadVersion(state.schema) != state.first_version;
         });
}

bool Snapshot::IsInWriteTransaction() const {
  return std::ranges::any_of(states_, [&](const State& state) {
    return state.pin && GetTransactionState(db_, state.schema) == SQLITE_TXN_WRITE;
  });
}

void Snapshot::Pin(const std::string& schema) {
  State& state = GetState(schema);
  if (state.pin) return;
  RunMetadataQuery("the size of the database", [&] {
    Statement pin = PrepareQuery(db_, PrintPragma(schema, "page_count"));
    const bool starts = GetTransactionState(db_, schema) == SQLITE_TXN_NONE;
    const std::optional<WalIndex> index = starts ? FindUsableIndex(db_, schema) : std::nullopt;
    const std::optional<WalHeader> before = index ? index->ReadHeader() : std::nullopt;
    if (!pin.Step()) throw SqlError("the statement gave no row");
    is_schema_reloaded_ |= sqlite3_stmt_status(pin.get(), SQLITE_STMTSTATUS_REPREPARE, 0) > 0;
    state.first_version = ReadVersion(schema);
    if (starts || state.data_version != state.first_version.data_version)
      state.position = index ? Locate(*index, before) : std::nullopt;
    state.data_version = state.first_version.data_version;
    state.page_count = static_cast<uint32_t>(pin.Integer(0));
    state.pin = std::move(pin);
  });
}

std::optional<WalOverlay> Snapshot::GetOverlay(State& state) {
  const std::optional<WalIndex> index = WalIndex::Of(db_, state.schema);
  if (!index) return std::nullopt;
  if (!state.position) state.position = Locate(*index, std::nullopt);
  if (!state.position) {
    ThrowFallback(FallbackCode::kWalUnavailable,
                  "The WAL has commits that may be newer than this connection's transaction.");
  }
  const auto& [commit, backfilled] = *state.position;
  if (backfilled == commit.last_frame) return std::nullopt;
  return WalOverlay(*index, commit, backfilled);
}

std::unique_ptr<SnapshotReader> Snapshot::Open(const std::string& schema) {
  Pin(schema);
  RequireReadableFile(db_, schema);
  State& state = GetState(schema);
  if (!state.has_private_cache && MayShareCache(db_, schema))
    ThrowFallback(FallbackCode::kSharedCache, "The database ", schema, " uses a shared cache.");
  if (const unsigned version = GetDataVersion(db_, schema); version != state.data_version) {
    // The connection has committed since Pin(), and its read transaction has moved to that commit.
    state.page_count = RunMetadataQuery("the size of the database", [&] {
      return static_cast<uint32_t>(
          QueryFirstRow(db_, PrintPragma(schema, "page_count")).Integer(0));
    });
    state.position.reset();
    state.data_version = version;
  }
  if (state.page_count == 0) ThrowFallback(FallbackCode::kNoDatabaseFile, "The database is empty.");
  return std::make_unique<SnapshotReader>(db_, schema, state.page_count, GetOverlay(state));
}

}  // namespace hashagg
