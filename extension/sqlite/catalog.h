// The connection's tables, views and indexes, as they are when a query is planned.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "extension/sqlite/affinity.h"
#include "extension/sqlite/api.h"

namespace hashagg {

struct Column {
  std::string name;
  bool hidden;      // Left out of `*`.
  bool is_virtual;  // Generated, and not stored.
  bool has_default;
  bool in_primary_key;
};

struct Relation {
  enum Kind {
    kTable,
    kView,
    kOther,  // A virtual table, or something that sqlite_master does not show us.
  };

  Kind kind = kOther;
  std::string schema;
  std::string name;
  std::string create_sql;
  uint32_t root_page = 0;
  std::vector<Column> columns;
};

// Returns a name that means the rowid of `table`. Throws FallbackError if columns have all three.
std::string GetRowidName(const Relation& table);

// `schema`.`name`
std::string GetQualifiedName(const Relation& table);

struct StoredColumn {
  Affinity affinity;
  std::string collation;
  bool is_rowid = false;
  int field = -1;  // Its position in a record. -1 for the rowid's alias and for virtual columns.
  bool has_default = false;
  std::string generated_sql;  // The expression of a virtual column.
};

struct TableLayout {
  // `column` is an index in `columns`, or negative for the rowid itself.
  bool IsRowid(int column) const { return column < 0 || columns[column].is_rowid; }

  bool without_rowid = false;
  std::vector<StoredColumn> columns;  // Parallel to Relation::columns.
  std::vector<int> primary_key;       // WITHOUT ROWID only: the column of each leading field.
};

struct IndexField {
  static constexpr int kRowid = -1;
  static constexpr int kExpression = -2;

  int column;
  std::string collation;
  bool descending;
};

struct IndexLayout {
  uint32_t root_page = 0;
  bool partial = false;
  bool unique = false;
  int key_count = 0;  // The fields after these identify the row, or are the rest of it.
  std::vector<IndexField> fields;
};

// A unique index on columns that is not partial, which may be that of a constraint.
struct UniqueKey {
  std::vector<IndexField> fields;
  bool is_primary = false;
};

// Results are cached, and live as long as the catalog. Each call throws FallbackError if SQLite
// will not give the answer.
class Catalog {
 public:
  using SchemaCallback = absl::FunctionRef<void(const std::string& schema)>;

  explicit Catalog(sqlite3* db) : db_(db) {}

  // With an empty `schema`, searches temp, main and the attached databases, as SQLite does. Calls
  // `before_read` before it starts a read transaction, which it does only on the database that has
  // the name.
  const Relation& Find(const std::string& schema, const std::string& name,
                       SchemaCallback before_read);

  // `table` is a kTable that Find() returned.
  const TableLayout& GetLayout(const Relation& table);

  // An empty name means the primary key of a WITHOUT ROWID table.
  const IndexLayout& GetIndexLayout(const Relation& table, const std::string& index_name);

  // Returns the column sets in which no two rows of `table` have equal values other than NULL.
  const std::vector<UniqueKey>& GetUniqueKeys(const Relation& table);

  // Returns the indexes of `table` that are not partial, apart from the table's own b-tree.
  const std::vector<std::string>& ListIndexNames(const Relation& table);

  // Whether `table` has a row with the rowid -2^63.
  bool HasMinimumRowid(const Relation& table);

  // The CREATE VIEW statements of the views that Find() has returned.
  std::vector<std::string_view> GetViewDefinitions() const;

  // `column` is an index in the columns of `table`, which may be a virtual table.
  Affinity GetAffinity(const Relation& table, size_t column);

 private:
  Relation Search(const std::vector<std::string>& schemas, const std::string& name,
                  SchemaCallback before_read);

  sqlite3* db_;
  std::map<std::pair<std::string, std::string>, Relation> relations_;
  std::map<const Relation*, TableLayout> layouts_;
  std::map<std::pair<const Relation*, std::string>, IndexLayout> indexes_;
  std::map<const Relation*, std::vector<UniqueKey>> unique_keys_;
  std::map<const Relation*, std::vector<std::string>> index_names_;
};

}  // namespace hashagg
