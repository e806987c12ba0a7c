// Binds a C++ class to SQLite's virtual table interface. No exception crosses it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "extension/runtime/connection_state.h"
#include "extension/sqlite/affinity.h"
#include "extension/sqlite/error.h"

namespace hashagg {

// What xConnect and xCreate are given.
struct TableArguments {
  ConnectionState& state;
  std::span<const char* const> words;  // The module, the schema, the table, then its arguments.
  bool creating;
};

// A Table is made from TableArguments, and has BestIndex(sqlite3_index_info&), which returns a
// result code, and perhaps Drop(). Its Cursor is made from the Table, and has:
//
//   void Filter(int plan, const char* plan_text, std::span<sqlite3_value*> arguments);
//   void Next();   bool at_end() const;   int64_t rowid();
//   void Column(sqlite3_context* result, int column);
template <typename Table>
class Module {
 public:
  enum Kind { kCreated, kEponymous };

  static void Register(ConnectionState& state, const std::string& name, Kind kind) {
    static const sqlite3_module kModules[] = {Methods(Create), Methods(nullptr)};
    if (sqlite3_create_module_v2(state.db, name.c_str(), &kModules[kind],
                                 CreateHandle(state.shared_from_this()),
                                 DeleteHandle) != SQLITE_OK) {
      throw SqlError::From(state.db);
    }
  }

 private:
  using Cursor = Table::Cursor;

  struct TableHolder : sqlite3_vtab {
    explicit TableHolder(const TableArguments& arguments)
        : sqlite3_vtab(), state(arguments.state), table(arguments) {}
    ConnectionState& state;
    Table table;
  };
  struct CursorHolder : sqlite3_vtab_cursor {
    explicit CursorHolder(Table& table) : sqlite3_vtab_cursor(), cursor(table) {}
    Cursor cursor;
  };

  static Table& GetTable(sqlite3_vtab* table) { return static_cast<TableHolder*>(table)->table; }
  static Cursor& GetCursor(sqlite3_vtab_cursor* cursor) {
    return static_cast<CursorHolder*>(cursor)->cursor;
  }

  static const sqlite3_api_routines* GetApi(sqlite3_vtab* table) {
    return static_cast<TableHolder*>(table)->state.api;
  }

  // TranslateExceptions() is left for the failure, so that a call made for every cell costs nothing
  // extra.
  template <typename Body>
  static int Call(sqlite3_vtab* table, Body body) noexcept {
    const ApiScope scope(GetApi(table));
    try {
      body();
      return SQLITE_OK;
    } catch (...) {
      return TranslateExceptions(&table->zErrMsg, [] { throw; });
    }
  }

  template <bool kCreating>
  static int Construct(sqlite3* db, void* handle, int count, const char* const* words,
                       sqlite3_vtab** table, char** message) {
    const ApiScope scope(GetState(handle).api);
    return TranslateExceptions(message, [&] {
      // A database file may not name these tables in its views and triggers.
      sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
      *table = new TableHolder({GetState(handle), {words, static_cast<size_t>(count)}, kCreating});
    });
  }
  static constexpr auto Create = Construct<true>;

  static int Disconnect(sqlite3_vtab* table) {
    const ApiScope scope(GetApi(table));
    // sqlite3_close() disconnects every table before it checks for unfinalized statements.
    static_cast<TableHolder*>(table)->state.plan_cache.Clear();
    sqlite3_free(table->zErrMsg);
    delete static_cast<TableHolder*>(table);
    return SQLITE_OK;
  }

  static int Destroy(sqlite3_vtab* table) {
    if constexpr (requires { GetTable(table).Drop(); }) GetTable(table).Drop();
    return Disconnect(table);
  }

  static sqlite3_module Methods(decltype(sqlite3_module::xCreate) create) {
    sqlite3_module methods{};
    methods.xCreate = create;
    methods.xConnect = Construct<false>;
    methods.xDisconnect = Disconnect;
    methods.xDestroy = Destroy;
    methods.xBestIndex = [](sqlite3_vtab* table, sqlite3_index_info* info) {
      int verdict = SQLITE_OK;
      const int code = Call(table, [&] { verdict = GetTable(table).BestIndex(*info); });
      return code != SQLITE_OK ? code : verdict;
    };
    methods.xOpen = [](sqlite3_vtab* table, sqlite3_vtab_cursor** cursor) {
      return Call(table, [&] { *cursor = new CursorHolder(GetTable(table)); });
    };
    methods.xClose = [](sqlite3_vtab_cursor* cursor) {
      const ApiScope scope(GetApi(cursor->pVtab));
      delete static_cast<CursorHolder*>(cursor);
      return SQLITE_OK;
    };
    methods.xFilter = [](sqlite3_vtab_cursor* cursor, int plan, const char* text, int count,
                         sqlite3_value** values) {
      return Call(cursor->pVtab, [&] {
        GetCursor(cursor).Filter(plan, text, {values, static_cast<size_t>(count)});
      });
    };
    methods.xNext = [](sqlite3_vtab_cursor* cursor) {
      return Call(cursor->pVtab, [&] { GetCursor(cursor).Next(); });
    };
    methods.xEof = [](sqlite3_vtab_cursor* cursor) {
      return static_cast<int>(GetCursor(cursor).at_end());
    };
    methods.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* result, int column) {
      return Call(cursor->pVtab, [&] { GetCursor(cursor).Column(result, column); });
    };
    methods.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* rowid) {
      return Call(cursor->pVtab, [&] { *rowid = GetCursor(cursor).rowid(); });
    };
    return methods;
  }
};

// `columns` is what stands between the parentheses of a CREATE TABLE. Throws SqlError.
void DeclareColumns(sqlite3* db, const std::string& columns);

// A column's definition, given its quoted name.
std::string PrintColumnDefinition(const std::string& name, const ExprType& type);

// The same for an argument. It has no affinity, so that an IN list reaches it unconverted.
inline std::string PrintArgumentDefinition(const std::string& name) {
  return name + " BLOB HIDDEN";
}

// Passes the equalities on `count` hidden columns, from `first` on, to xFilter as its first
// arguments, in the columns' order. Writes which columns have one. Returns false if one of them is
// not usable in this plan.
bool ClaimArguments(sqlite3_index_info& info, int first, int count, std::vector<int>& given);

// How many of the `claimed` arguments, from the first on, may be NULL. SQLite trusts a table with
// only its first 16 constraints. It checks the others itself, and no row is equal to NULL.
int CountNullable(const sqlite3_index_info& info, int claimed);
// Throws SqlError if one of the other `arguments` is NULL.
void RequireNotNull(std::span<sqlite3_value*> arguments, int nullable);

// Gives the plan a text that SQLite frees.
void SetPlanText(sqlite3_index_info& info, const std::string& text);

}  // namespace hashagg
