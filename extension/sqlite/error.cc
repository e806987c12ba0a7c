#include "extension/sqlite/error.h"

#include <new>

namespace hashagg {
namespace {

constexpr int kPrimaryCodeMask = 0xff;

int SetMessage(char** message, const char* text, int code) {
  sqlite3_free(*message);
  *message = sqlite3_mprintf("%s", text);
  return code;
}

}  // namespace

SqlError SqlError::From(sqlite3* db) {
  const std::string message = sqlite3_errmsg(db);
  // The calling statement was prepared, so the schema was valid then. CREATE TEMP TABLE ... AS
  // writes a placeholder row, on which a reload fails. SQLITE_SCHEMA rolls that statement back and
  // prepares it again, which also reports real damage, whereas SQLITE_CORRUPT would end the
  // transaction.
  const bool is_failed_reload =
      sqlite3_errcode(db) == SQLITE_CORRUPT && message.starts_with("malformed database schema");
  return SqlError(message, is_failed_reload ? SQLITE_SCHEMA : sqlite3_extended_errcode(db));
}

bool SqlError::fatal() const {
  const int primary = code_ & kPrimaryCodeMask;
  return primary == SQLITE_INTERRUPT || primary == SQLITE_NOMEM || primary == SQLITE_IOERR ||
         primary == SQLITE_FULL || primary == SQLITE_BUSY || primary == SQLITE_LOCKED ||
         primary == SQLITE_SCHEMA;
}

int TranslateExceptions(char** message, absl::FunctionRef<void()> body) noexcept {
  try {
    body();
    return SQLITE_OK;
  } catch (const SqlError& error) {
    return SetMessage(message, error.what(), error.code());
  } catch (const std::bad_alloc&) {
    return SQLITE_NOMEM;
  } catch (const std::exception& error) {
    return SetMessage(message, error.what(), SQLITE_ERROR);
  } catch (...) {
    return SetMessage(message, "hashagg: a callback threw an exception", SQLITE_ERROR);
  }
}

void TranslateExceptions(sqlite3_context* context, absl::FunctionRef<void()> body) noexcept {
  char* message = nullptr;
  const int code = TranslateExceptions(&message, body);
  if (code == SQLITE_OK) return;
  if (message == nullptr) {
    sqlite3_result_error_nomem(context);
    return;
  }
  sqlite3_result_error(context, message, -1);
  sqlite3_result_error_code(context, code);
  sqlite3_free(message);
}

}  // namespace hashagg
