// Errors from the host, and the one place where exceptions become result codes.
#pragma once

#include <absl/functional/function_ref.h>

#include <stdexcept>
#include <string>

#include "extension/sqlite/api.h"

namespace hashagg {

// An error for the user, with its extended result code.
class SqlError : public std::runtime_error {
 public:
  explicit SqlError(const std::string& message, int code = SQLITE_ERROR)
      : std::runtime_error(message), code_(code) {}

  // The connection's latest error.
  static SqlError From(sqlite3* db);

  int code() const { return code_; }

  // Whether the statement must end, because a slower path would be wrong to carry on: it was
  // cancelled, it timed out on a lock, memory or the disk failed, or it must be prepared again.
  bool fatal() const;

 private:
  int code_;
};

// Each runs `body` and lets no exception out. A failure's text goes to `*message`, allocated by
// SQLite, or becomes the function's result.
int TranslateExceptions(char** message, absl::FunctionRef<void()> body) noexcept;
void TranslateExceptions(sqlite3_context* context, absl::FunctionRef<void()> body) noexcept;

}  // namespace hashagg
