// Connections and files for tests.
#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <string>
#include <vector>

namespace hashagg::test {

// A new directory that is removed with its contents on destruction.
class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  std::string File(const std::string& name) const { return (path_ / name).generic_string(); }

 private:
  std::filesystem::path path_;
};

// Returns the routine table of the SQLite that the tests link. A Database must have been opened.
const sqlite3_api_routines* GetLinkedApi();

using Rows = std::vector<std::string>;

// A connection with hashagg loaded. `name` is a path or a URI. hashagg is the code that is linked
// in, or the library that the variable HASHAGG_LIBRARY names, which suits only tests that use SQL
// alone.
class Database {
 public:
  explicit Database(const std::string& name = ":memory:");
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  sqlite3* get() const { return db_; }

  // Runs statements, and throws std::runtime_error if one fails.
  void Execute(const std::string& sql);

  // One string a row, such as `1|2.5|'a'|x'00'|NULL`, that tells every type and bit apart.
  // A failure adds a last row, `error: MESSAGE`.
  Rows Query(const std::string& sql);

  // The same, with `sql` put in the hashagg table `temp.result`.
  Rows Hashed(const std::string& sql);

  // The latest run's paths, joined with `+`.
  std::string LastPath();

 private:
  sqlite3* db_ = nullptr;
};

}  // namespace hashagg::test
