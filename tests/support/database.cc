#include "tests/support/database.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <random>
#include <stdexcept>

// Keeps sqlite3ext.h from redirecting this file's own calls.
#define SQLITE_CORE
#include "extension/sqlite/api.h"

extern "C" int sqlite3_hashagg_init(sqlite3*, char**, const sqlite3_api_routines*);

namespace hashagg::test {
namespace {

std::string Describe(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return "NULL";
  if (type == SQLITE_INTEGER) return absl::StrCat(sqlite3_column_int64(statement, column));
  if (type == SQLITE_FLOAT) {
    std::array<char, 32> digits{};
    const double real = sqlite3_column_double(statement, column);
    const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), real).ptr);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  const void* data = type == SQLITE_TEXT ? sqlite3_column_text(statement, column)
                                         : sqlite3_column_blob(statement, column);
  const absl::string_view bytes(static_cast<const char*>(data),
                                sqlite3_column_bytes(statement, column));
  return type == SQLITE_TEXT ? absl::StrCat("'", absl::CHexEscape(bytes), "'")
                             : absl::StrCat("x'", absl::BytesToHexString(bytes), "'");
}

int AddHashagg(sqlite3* db, char** message, const sqlite3_api_routines* api) {
  // For tests that call internal functions on this thread.
  sqlite3_api = api;
  const char* library = std::getenv("HASHAGG_LIBRARY");
  if (library == nullptr) return sqlite3_hashagg_init(db, message, api);
  sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 1, nullptr);
  return sqlite3_load_extension(db, library, nullptr, message);
}

}  // namespace

const sqlite3_api_routines* GetLinkedApi() { return sqlite3_api; }

TempDirectory::TempDirectory() {
  std::random_device random;
  path_ = std::filesystem::temp_directory_path() / absl::StrCat("hashagg-", random(), random());
  std::filesystem::create_directory(path_);
}

TempDirectory::~TempDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Database::Database(const std::string& name) {
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(AddHashagg));
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
  if (sqlite3_open_v2(name.c_str(), &db_, flags, nullptr) != SQLITE_OK) {
    const std::string message = sqlite3_errmsg(db_);
    sqlite3_close(db_);
    throw std::runtime_error(message);
  }
  sqlite3_exec(db_, "PRAGMA synchronous = OFF", nullptr, nullptr, nullptr);
}

Database::~Database() {
  // A statement left open by the extension would keep the application from closing its database.
  if (sqlite3_close(db_) != SQLITE_OK) std::abort();
}

void Database::Execute(const std::string& sql) {
  if (sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw std::runtime_error(absl::StrCat(sqlite3_errmsg(db_), " in: ", sql));
  }
}

Rows Database::Query(const std::string& sql) {
  Rows rows;
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(db_, sql.c_str(), -1, &statement, nullptr);
  while (statement != nullptr && (code = sqlite3_step(statement)) == SQLITE_ROW) {
    std::vector<std::string> cells(sqlite3_column_count(statement));
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = Describe(statement, static_cast<int>(i));
    rows.push_back(absl::StrJoin(cells, "|"));
  }
  if (code != SQLITE_DONE) rows.push_back(absl::StrCat("error: ", sqlite3_errmsg(db_)));
  sqlite3_finalize(statement);
  return rows;
}

Rows Database::Hashed(const std::string& sql) {
  Execute("DROP TABLE IF EXISTS temp.result");
  const Rows failure = Query(absl::StrCat("CREATE VIRTUAL TABLE temp.result USING hashagg('",
                                          absl::StrReplaceAll(sql, {{"'", "''"}}), "')"));
  return failure.empty() ? Query("SELECT * FROM temp.result") : failure;
}

std::string Database::LastPath() {
  return absl::StrReplaceAll(absl::StrJoin(Query("SELECT path FROM hashagg_last_run"), "+"),
                             {{"'", ""}});
}

}  // namespace hashagg::test
