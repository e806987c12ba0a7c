#pragma once

#include <sqlite3.h>

#include <string>
#include <string_view>
#include <utility>

#include "tests/support/database.h"

namespace hashagg::test {

// For its lifetime, returns `result_code` for each `action` that names `subject`, or for every
// `action` if `subject` is empty.
class Authorizer {
 public:
  Authorizer(Database& db, int result_code, int action, std::string subject = "")
      : db_(db.get()), result_code_(result_code), action_(action), subject_(std::move(subject)) {
    sqlite3_set_authorizer(db_, AuthorizeAction, this);
  }
  Authorizer(const Authorizer&) = delete;
  Authorizer& operator=(const Authorizer&) = delete;
  ~Authorizer() { sqlite3_set_authorizer(db_, nullptr, nullptr); }

 private:
  static int AuthorizeAction(void* self, int action, const char* first, const char* second,
                             const char*, const char*) {
    // A hashagg table's columns have the names of those that it reads.
    if (action == SQLITE_READ && first == std::string_view("result")) return SQLITE_OK;
    const auto& rule = *static_cast<const Authorizer*>(self);
    const auto is_subject = [&](const char* name) { return name && rule.subject_ == name; };
    const bool matches_subject = rule.subject_.empty() || is_subject(first) || is_subject(second);
    return action == rule.action_ && matches_subject ? rule.result_code_ : SQLITE_OK;
  }

  sqlite3* db_;
  int result_code_;
  int action_;
  std::string subject_;
};

}  // namespace hashagg::test
