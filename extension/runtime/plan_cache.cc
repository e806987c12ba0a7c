#include "extension/runtime/plan_cache.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "extension/sqlite/error.h"

namespace hashagg {
namespace {

constexpr std::string_view kSentinelSql = "SELECT 'hashagg plan cache'";

// A statement that is refused only disables the cache.
void ThrowIfFatal(sqlite3* db) {
  if (SqlError::From(db).fatal()) throw SqlError::From(db);
}

}  // namespace

// An application may finalize every statement that sqlite3_next_stmt() lists, including this one.
bool PlanCache::HasSentinel() const {
  if (sentinel_ == nullptr) return false;
  sqlite3_stmt* statement = sqlite3_next_stmt(db_, nullptr);
  while (statement != nullptr && statement != sentinel_)
    statement = sqlite3_next_stmt(db_, statement);
  const char* sql = statement != nullptr ? sqlite3_sql(statement) : nullptr;
  return sql != nullptr && sql == kSentinelSql;
}

bool PlanCache::IsSentinelCurrent() {
  if (!HasSentinel()) return false;
  // Preparing it again may disconnect a table, and Clear() must not finalize it meanwhile.
  sqlite3_stmt* const sentinel = std::exchange(sentinel_, nullptr);
  sqlite3_step(sentinel);
  const int code = sqlite3_reset(sentinel);
  sentinel_ = sentinel;
  if (code != SQLITE_OK) {
    entries_.clear();
    ThrowIfFatal(db_);
  }
  return code == SQLITE_OK && sqlite3_stmt_status(sentinel_, SQLITE_STMTSTATUS_REPREPARE, 0) == 0;
}

std::shared_ptr<const PreparedQuery> PlanCache::Find(const std::string& key) {
  if (!IsSentinelCurrent()) {
    Clear();
    sqlite3_stmt* sentinel = nullptr;
    if (sqlite3_prepare_v2(db_, kSentinelSql.data(), kSentinelSql.size(), &sentinel, nullptr) !=
        SQLITE_OK)
      ThrowIfFatal(db_);
    sentinel_ = sentinel;
  }
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.last_use = ++use_count_;
  return found->second.query;
}

void PlanCache::Insert(const std::string& key, std::shared_ptr<const PreparedQuery> query) {
  if (sentinel_ == nullptr || key.size() > kMaxKeyBytes) return;
  if (entries_.size() == kMaxEntryCount && !entries_.contains(key)) {
    entries_.erase(
        std::min_element(entries_.begin(), entries_.end(), [](const auto& left, const auto& right) {
          return left.second.last_use < right.second.last_use;
        }));
  }
  entries_[key] = {std::move(query), ++use_count_};
}

void PlanCache::Clear() noexcept {
  entries_.clear();
  if (HasSentinel()) sqlite3_finalize(sentinel_);
  sentinel_ = nullptr;
}

}  // namespace hashagg
