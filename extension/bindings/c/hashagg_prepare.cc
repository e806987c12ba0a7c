#include "extension/bindings/c/hashagg.h"
#include "extension/bindings/c/linked_routines.h"
#include "extension/bindings/c/prepare.h"

namespace hashagg {
namespace {

void LoadLinkedExtension(sqlite3* db) {
  char* message = nullptr;
  const int code = sqlite3_hashagg_init(db, &message, nullptr);
  if (code != SQLITE_OK) sqlite3_log(code, "hashagg_prepare: %s", message);
  sqlite3_free(message);
}

}  // namespace
}  // namespace hashagg

extern "C" [[gnu::visibility("default")]] int hashagg_prepare(sqlite3* db, const char* sql,
                                                              int sql_size, unsigned flags,
                                                              sqlite3_stmt** statement,
                                                              const char** tail) {
  const hashagg::ApiScope scope(&hashagg::LinkedRoutines());
  return hashagg::PrepareWithRewrite({db, sql, sql_size, flags, statement, tail},
                                     hashagg::LoadLinkedExtension)
      .code;
}
