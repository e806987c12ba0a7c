#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/common/hash_map.h"
#include "extension/sqlite/api.h"

namespace hashagg {

struct PreparedQuery;

// One connection's most recently used plans, including decisions to run natively. It holds no
// result. A plan that it returns is still checked against its fingerprint: see prepared_query.h.
//
// SQLite expires a connection's statements when a function, a collation, the authorizer or a flag
// changes. The cache holds one statement that reads nothing, and is emptied when that expires.
class PlanCache {
 public:
  static constexpr size_t kMaxEntryCount = 64;
  static constexpr size_t kMaxKeyBytes = size_t{64} << 10;

  explicit PlanCache(sqlite3* db) : db_(db) {}
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;

  // Returns null if there is no such entry. Call it only while one of hashagg's tables is
  // connected. Throws only fatal errors.
  std::shared_ptr<const PreparedQuery> Find(const std::string& key);

  // Does nothing if the cache was cleared since the latest Find().
  void Insert(const std::string& key, std::shared_ptr<const PreparedQuery> query);

  // Also finalizes the statement, which would keep the connection from closing.
  void Clear() noexcept;

 private:
  struct Entry {
    std::shared_ptr<const PreparedQuery> query;
    uint64_t last_use;
  };

  bool HasSentinel() const;
  bool IsSentinelCurrent();

  sqlite3* const db_;
  sqlite3_stmt* sentinel_ = nullptr;
  HashMap<std::string, Entry> entries_;
  uint64_t use_count_ = 0;
};

}  // namespace hashagg
