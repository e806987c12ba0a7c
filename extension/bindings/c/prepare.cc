#include "extension/bindings/c/prepare.h"

#include <cstring>
#include <memory>

namespace hashagg {
namespace {

struct Finalizer {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using OwnedStatement = std::unique_ptr<sqlite3_stmt, Finalizer>;

bool MayBeQuery(sqlite3_stmt* statement) {
  return sqlite3_column_count(statement) > 0 && sqlite3_stmt_readonly(statement) != 0;
}

// Returns the first statement of the request's text. A failed prepare does not report its end.
std::string_view FindFirstStatement(const PrepareRequest& request) {
  const std::string_view sql(request.sql, request.sql_size < 0
                                              ? std::strlen(request.sql)
                                              : strnlen(request.sql, request.sql_size));
  for (size_t end = sql.find(';'); end != std::string_view::npos; end = sql.find(';', end + 1)) {
    char* const prefix = sqlite3_mprintf("%.*s", static_cast<int>(end + 1), request.sql);
    const bool is_complete = prefix == nullptr || sqlite3_complete(prefix) != 0;
    sqlite3_free(prefix);
    if (is_complete) return {request.sql, end + 1};
  }
  return sql;
}

// Returns a statement on the row that holds hashagg_rewrite(`sql`), or null if that fails.
OwnedStatement QueryRewrite(sqlite3* db, std::string_view sql, void (*load_extension)(sqlite3*)) {
  sqlite3_stmt* statement = nullptr;
  const auto prepare = [&] {
    return sqlite3_prepare_v2(db, "SELECT hashagg_rewrite(?)", -1, &statement, nullptr);
  };
  if (prepare() != SQLITE_OK && std::string_view(sqlite3_errmsg(db)).starts_with("no such func")) {
    load_extension(db);
    prepare();
  }
  OwnedStatement owned(statement);
  const bool has_row = statement != nullptr &&
                       sqlite3_bind_text(statement, 1, sql.data(), static_cast<int>(sql.size()),
                                         SQLITE_STATIC) == SQLITE_OK &&
                       sqlite3_step(statement) == SQLITE_ROW;
  return has_row ? std::move(owned) : nullptr;
}

}  // namespace

PrepareResult PrepareWithRewrite(const PrepareRequest& request, void (*load_extension)(sqlite3*)) {
  const char* local_tail = nullptr;
  const char** const tail = request.tail != nullptr ? request.tail : &local_tail;
  const auto prepare_original = [&] {
    return sqlite3_prepare_v3(request.db, request.sql, request.sql_size, request.flags,
                              request.statement, tail);
  };
  // Grouping sets are an SQLITE_ERROR.
  const int code = prepare_original();
  if (code == SQLITE_OK ? !MayBeQuery(*request.statement) : code != SQLITE_ERROR) return {code};

  const std::string_view sql =
      code == SQLITE_OK ? std::string_view(request.sql, *tail) : FindFirstStatement(request);
  OwnedStatement answer = QueryRewrite(request.db, sql, load_extension);
  const unsigned char* text = answer != nullptr ? sqlite3_column_text(answer.get(), 0) : nullptr;
  if (code == SQLITE_OK && answer != nullptr && text == nullptr) return {code};

  sqlite3_finalize(*request.statement);
  if (text != nullptr &&
      sqlite3_prepare_v3(request.db, reinterpret_cast<const char*>(text), -1, request.flags,
                         request.statement, nullptr) == SQLITE_OK) {
    *tail = request.sql + sql.size();
    return {SQLITE_OK, sql};
  }
  // Preparing it again restores the connection's error code and message.
  answer.reset();
  return {prepare_original()};
}

}  // namespace hashagg
