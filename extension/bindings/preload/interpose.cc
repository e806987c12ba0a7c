// The functions of SQLite that hashagg-run replaces. Each has a name of its own here, since
// sqlite3ext.h makes the real names macros that call the library's version.
#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "extension/bindings/c/prepare.h"
#include "extension/bindings/preload/libraries.h"

namespace hashagg {
namespace {

// The application's text for each rewritten statement that it has not finalized. Thread-safe.
class OriginalTexts {
 public:
  // Never destroyed, since the application may finalize statements while the process exits.
  static OriginalTexts& Get() {
    static auto& texts = *new OriginalTexts();
    return texts;
  }

  // Returns false if memory is exhausted.
  bool Insert(sqlite3_stmt* statement, std::string_view sql) try {
    const std::lock_guard lock(mutex_);
    texts_.insert_or_assign(statement, std::string(sql));
    is_empty_ = false;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  const char* Find(sqlite3_stmt* statement) {
    if (is_empty_) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto found = texts_.find(statement);
    return found != texts_.end() ? found->second.c_str() : nullptr;
  }

  void Erase(sqlite3_stmt* statement) {
    if (is_empty_) return;
    const std::lock_guard lock(mutex_);
    texts_.erase(statement);
    is_empty_ = texts_.empty();
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_empty_ = true;
  std::unordered_map<sqlite3_stmt*, std::string> texts_;
};

// The text that the application passed to this thread's innermost sqlite3_exec().
constinit thread_local std::string_view executing_script;

// SQLite prepares statements of its own, as when it loads a schema. The only ones that it prepares
// for the application are those of sqlite3_exec().
bool IsApplicationSql(const CallTarget& target, const char* sql) {
  return !target.is_internal ||
         (std::less_equal()(executing_script.data(), sql) &&
          std::less()(sql, executing_script.data() + executing_script.size()));
}

int Prepare(void* return_address, const PrepareRequest& request) {
  const CallTarget target = FindCallTarget(return_address);
  if (target.api == nullptr) return SQLITE_MISUSE;
  const ApiScope scope(target.api);
  const auto& [db, sql, sql_size, flags, statement, tail] = request;
  // sqlite3_prepare_v3() was added in SQLite 3.20.
  if (sqlite3_prepare_v3 == nullptr) return sqlite3_prepare_v2(db, sql, sql_size, statement, tail);
  if (!IsApplicationSql(target, sql))
    return sqlite3_prepare_v3(db, sql, sql_size, flags, statement, tail);

  const PrepareResult result = PrepareWithRewrite(request, LoadExtension);
  // sqlite3_exec() frees its statements without calling sqlite3_finalize().
  if (result.original_sql.empty() || target.is_internal ||
      OriginalTexts::Get().Insert(*statement, result.original_sql))
    return result.code;
  sqlite3_finalize(std::exchange(*statement, nullptr));
  return SQLITE_NOMEM;
}

}  // namespace

using RowCallback = int (*)(void*, int, char**, char**);

#pragma GCC visibility push(default)
int InterposePrepareV2(sqlite3*, const char*, int, sqlite3_stmt**,
                       const char**) asm("sqlite3_prepare_v2");
int InterposePrepareV3(sqlite3*, const char*, int, unsigned, sqlite3_stmt**,
                       const char**) asm("sqlite3_prepare_v3");
int InterposeExec(sqlite3*, const char*, RowCallback, void*, char**) asm("sqlite3_exec");
const char* InterposeSql(sqlite3_stmt*) asm("sqlite3_sql");
int InterposeFinalize(sqlite3_stmt*) asm("sqlite3_finalize");
#pragma GCC visibility pop

int InterposePrepareV2(sqlite3* db, const char* sql, int sql_size, sqlite3_stmt** statement,
                       const char** tail) {
  return Prepare(__builtin_return_address(0), {db, sql, sql_size, 0, statement, tail});
}

int InterposePrepareV3(sqlite3* db, const char* sql, int sql_size, unsigned flags,
                       sqlite3_stmt** statement, const char** tail) {
  return Prepare(__builtin_return_address(0), {db, sql, sql_size, flags, statement, tail});
}

int InterposeExec(sqlite3* db, const char* sql, RowCallback callback, void* user_data,
                  char** message) {
  const CallTarget target = FindCallTarget(__builtin_return_address(0));
  if (target.api == nullptr) return SQLITE_MISUSE;
  const std::string_view outer_script =
      std::exchange(executing_script, target.is_internal || sql == nullptr ? "" : sql);
  const int code = target.api->exec(db, sql, callback, user_data, message);
  executing_script = outer_script;
  return code;
}

// SQLite calls this to prepare a statement again, which requires the rewritten text.
const char* InterposeSql(sqlite3_stmt* statement) {
  const CallTarget target = FindCallTarget(__builtin_return_address(0));
  if (target.api == nullptr) return nullptr;
  const char* original = target.is_internal ? nullptr : OriginalTexts::Get().Find(statement);
  return original != nullptr ? original : target.api->sql(statement);
}

int InterposeFinalize(sqlite3_stmt* statement) {
  const CallTarget target = FindCallTarget(__builtin_return_address(0));
  OriginalTexts::Get().Erase(statement);
  return target.api != nullptr ? target.api->finalize(statement) : SQLITE_OK;
}

}  // namespace hashagg
