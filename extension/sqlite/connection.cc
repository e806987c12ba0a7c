#include "extension/sqlite/connection.h"

#include <algorithm>
#include <string_view>

#include "extension/sql/quote.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

template <typename T>
T* Pointer(sqlite3* db, const std::string& schema, int operation) {
  T* pointer = nullptr;
  sqlite3_file_control(db, schema.c_str(), operation, static_cast<void*>(&pointer));
  return pointer;
}

sqlite3_file* IfOpen(sqlite3_file* file) {
  return file != nullptr && file->pMethods != nullptr ? file : nullptr;
}

}  // namespace

std::vector<std::string> ListSchemaNames(sqlite3* db) {
  std::vector<std::string> names;
#if SQLITE_VERSION_NUMBER >= 3'039'000
  if (sqlite3_libversion_number() >= 3'039'000) {
    for (int i = 0; const char* name = sqlite3_db_name(db, i); ++i) {
      if (sqlite3_db_filename(db, name) != nullptr) names.emplace_back(name);
    }
    return names;
  }
#endif
  RunMetadataQuery("the attached databases", [&] {
    Statement list = PrepareQuery(db, "PRAGMA database_list");
    while (list.Step()) names.emplace_back(list.Text(1));
  });
  return names;
}

std::string PrintPragma(const std::string& schema, const char* name) {
  return absl::StrCat("PRAGMA ", QuoteName(schema), ".", name);
}

std::string PrintPragma(const std::string& schema, const char* name, const std::string& argument) {
  return absl::StrCat(PrintPragma(schema, name), "(", QuoteText(argument), ")");
}

sqlite3_file* GetDatabaseFile(sqlite3* db, const std::string& schema) {
  return IfOpen(Pointer<sqlite3_file>(db, schema, SQLITE_FCNTL_FILE_POINTER));
}

sqlite3_file* GetJournalFile(sqlite3* db, const std::string& schema) {
  return IfOpen(Pointer<sqlite3_file>(db, schema, SQLITE_FCNTL_JOURNAL_POINTER));
}

unsigned GetDataVersion(sqlite3* db, const std::string& schema) {
  unsigned version = 0;
  sqlite3_file_control(db, schema.c_str(), SQLITE_FCNTL_DATA_VERSION, &version);
  return version;
}

sqlite3_vfs* GetVfs(sqlite3* db, const std::string& schema) {
  return Pointer<sqlite3_vfs>(db, schema, SQLITE_FCNTL_VFS_POINTER);
}

bool IsStandard(const sqlite3_vfs& vfs) { return std::string_view(vfs.zName) == kStandardVfs; }

int ReadFile(sqlite3_file* file, uint64_t offset, std::span<uint8_t> out) {
  for (size_t done = 0; done < out.size(); done += kMaxFileCallBytes) {
    const auto size = static_cast<int>(std::min(kMaxFileCallBytes, out.size() - done));
    const int code = file->pMethods->xRead(file, &out[done], size, offset + done);
    if (code != SQLITE_OK) return code;
  }
  return SQLITE_OK;
}

bool MayBeBuiltWith(const char* option) {
  return sqlite3_compileoption_used == nullptr || sqlite3_compileoption_used(option) != 0;
}

}  // namespace hashagg
