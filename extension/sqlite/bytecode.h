// Facts about a statement that only its bytecode shows. Nothing here runs the statement or takes a
// lock. Each function throws FallbackError if SQLite refuses, and SqlError only if that is fatal.
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "extension/sqlite/api.h"
#include "extension/sqlite/catalog.h"
#include "extension/sqlite/values.h"

namespace hashagg {

struct BtreeId {
  auto operator<=>(const BtreeId&) const = default;

  int database = 0;
  int root_page = 0;  // Zero for a temporary b-tree.
};

// EXPLAIN QUERY PLAN does not show a loop's direction. IN on a descending index column walks its
// list backward so that the index is read forward, and the reverse.
struct BackwardLoop {
  auto operator<=>(const BackwardLoop&) const = default;

  BtreeId btree;
  bool is_in_list = false;  // It walks the values that `btree` is searched for.
  int cursor_index = 0;     // Among the statement's cursors on `btree`.
};

struct BtreeAccesses {
  std::vector<BtreeId> read;
  std::vector<BtreeId> written;
  std::vector<BackwardLoop> backward_loops;  // Sorted, without duplicates.
};

BtreeAccesses ExplainBtreeAccesses(sqlite3* db, const std::string& sql,
                                   const Arguments& arguments = {});

struct ProgramSummary {
  struct Database {
    std::string schema;
    bool has_private_cache = false;  // If false, see MayShareCache().
  };

  // Equal for two programs only if they have the same instructions. Those reflect the schema's
  // version, the choice of plan, the functions that are called and the authorizer's verdicts.
  std::string fingerprint;
  std::vector<Database> databases;  // Those on which it opens a transaction.
};

ProgramSummary SummarizeProgram(sqlite3* db, const std::string& sql, const Arguments& arguments);

// Whether two queries have the same program, apart from register and cursor numbers. Then their
// names, their plans and the authorizer's verdicts are all the same.
bool CompileEquivalently(sqlite3* db, const std::string& left_sql, const std::string& right_sql,
                         const Arguments& arguments);

// Connections that share a cache share one snapshot, and may write while this one reads.
bool MayShareCache(sqlite3* db, const std::string& schema);

// Returns the name of one of `columns` that the authorizer hides with SQLITE_IGNORE, if any. Each
// is an index in the table's columns, or negative for the rowid.
std::optional<std::string> FindHiddenColumn(sqlite3* db, const Relation& table,
                                            std::span<const int> columns);

// Whether `statement` provably has not yet returned or written a row when it first filters any
// virtual table. With `counts_each_filter`, that must hold at every call of xFilter.
bool FiltersBeforeFirstRow(sqlite3_stmt* statement, bool counts_each_filter);

// Throws FallbackError if an opcode whose absence means "safe" has another name in this SQLite.
void RequireKnownOpcodes(sqlite3* db);

}  // namespace hashagg
