#include "extension/sqlite/catalog.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <format>

#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sqlite/connection.h"
#include "extension/sqlite/explain.h"
#include "extension/sqlite/metadata_query.h"
#include "extension/sqlite/table_definition.h"

namespace hashagg {
namespace {

constexpr const char* kSubject = "a table's definition";

// The value of `key` in `cache`, made on first use.
template <typename Map, typename Make>
const Map::mapped_type& Cached(Map& cache, typename Map::key_type key, Make make) {
  const auto found = cache.find(key);
  if (found != cache.end()) return found->second;
  return cache.emplace(std::move(key), RunMetadataQuery(kSubject, make)).first->second;
}

// Looks at the definitions that SQLite has in memory, as preparing a query does. Running the
// pragma would lock the database.
bool MayDefine(sqlite3* db, const std::string& schema, const std::string& name) {
  const std::vector<Instruction> program =
      ExplainBytecode(db, PrintPragma(schema, "table_xinfo", name));
  const bool ignored = !HasOpcode(program, "Transaction");
  return ignored || HasOpcode(program, "ResultRow");
}

// Empty if there is no such name. An eponymous virtual table is found in every schema.
std::vector<Column> ReadColumns(sqlite3* db, const std::string& schema, const std::string& name) {
  enum { kName = 1, kDefault = 4, kKeyPosition = 5, kVisibility = 6 };
  enum { kHidden = 1, kVirtual = 2 };
  std::vector<Column> columns;
  Statement row = PrepareQuery(db, PrintPragma(schema, "table_xinfo", name));
  while (row.Step()) {
    if (row.Text(kName).contains("? AND ")) {
      ThrowFallback(FallbackCode::kUnrecognisedPlan, "The column name ",
                    std::string(row.Text(kName)), " makes SQLite's plan ambiguous.");
    }
    columns.push_back({.name = std::string(row.Text(kName)),
                       .hidden = row.Integer(kVisibility) == kHidden,
                       .is_virtual = row.Integer(kVisibility) == kVirtual,
                       .has_default = row.Column(kDefault).type != kNull,
                       .in_primary_key = row.Integer(kKeyPosition) != 0});
  }
  return columns;
}

// A row of sqlite_master. What the authorizer withholds is empty.
struct SchemaEntry {
  std::string type;
  std::string name;
  uint32_t root_page = 0;
  std::string sql;
};

// Nothing only if the entry is known not to exist.
std::optional<SchemaEntry> ReadEntry(sqlite3* db, const std::string& schema,
                                     const std::string& name) {
  try {
    // Every case variant of the name is in this range, and NOCASE may have been replaced.
    Statement row =
        PrepareQuery(db, absl::StrCat("SELECT name, type, rootpage, sql FROM ", QuoteName(schema),
                                      ".sqlite_master WHERE (name BETWEEN ",
                                      QuoteText(absl::AsciiStrToUpper(name)), " AND ",
                                      QuoteText(FoldName(name)), ") IS NOT 0"));
    while (row.Step()) {
      if (row.Column(0).type == kNull) return SchemaEntry();
      if (!IsSameName(row.Text(0), name) || row.Text(1) == "trigger") continue;
      return SchemaEntry{std::string(row.Text(1)), std::string(row.Text(0)),
                         static_cast<uint32_t>(row.Integer(2)), std::string(row.Text(3))};
    }
    return std::nullopt;
  } catch (const SqlError& error) {
    if (error.fatal()) throw;
    return SchemaEntry();
  }
}

void Describe(SchemaEntry entry, Relation& relation) {
  if (entry.sql.empty()) return;
  if (entry.type == "view") relation.kind = Relation::kView;
  if (entry.type == "table" && entry.root_page != 0) relation.kind = Relation::kTable;
  relation.name = std::move(entry.name);
  relation.create_sql = std::move(entry.sql);
  relation.root_page = entry.root_page;
}

struct ListedIndex {
  std::string name;
  bool unique;
  bool partial;
  bool is_primary_key;
};

std::vector<ListedIndex> ListIndexes(sqlite3* db, const Relation& table) {
  enum { kName = 1, kUnique, kOrigin, kPartial };
  std::vector<ListedIndex> indexes;
  Statement row = PrepareQuery(db, PrintPragma(table.schema, "index_list", table.name));
  while (row.Step())
    indexes.push_back({std::string(row.Text(kName)), row.Integer(kUnique) != 0,
                       row.Integer(kPartial) != 0, row.Text(kOrigin) == "pk"});
  return indexes;
}

// An empty name means the index of the primary key.
std::optional<ListedIndex> ListIndex(sqlite3* db, const Relation& table, const std::string& name) {
  for (ListedIndex& index : ListIndexes(db, table)) {
    if (name.empty() ? index.is_primary_key : IsSameName(index.name, name)) return std::move(index);
  }
  return std::nullopt;
}

// Given the name of a table, this finds fields only if that is WITHOUT ROWID.
IndexLayout ReadFields(sqlite3* db, const std::string& schema, const std::string& name) {
  enum { kColumn = 1, kDescending = 3, kCollation, kInKey };
  IndexLayout index;
  Statement row = PrepareQuery(db, PrintPragma(schema, "index_xinfo", name));
  while (row.Step()) {
    index.fields.push_back({static_cast<int>(row.Integer(kColumn)),
                            std::string(row.Text(kCollation)), row.Integer(kDescending) != 0});
    if (row.Integer(kInKey) != 0) ++index.key_count;
  }
  return index;
}

IndexLayout ReadIndex(sqlite3* db, const Relation& table, const std::string& name) {
  const std::optional<ListedIndex> listed = ListIndex(db, table, name);
  if (!listed) throw SqlError("no such index");
  IndexLayout index = ReadFields(db, table.schema, name.empty() ? table.name : name);
  index.unique = listed->unique;
  index.partial = listed->partial;
  // The primary key of a WITHOUT ROWID table has a name but no entry: it is the table.
  const std::optional<SchemaEntry> entry =
      name.empty() ? std::nullopt : ReadEntry(db, table.schema, name);
  index.root_page = entry ? entry->root_page : table.root_page;
  if (index.fields.empty() || index.root_page == 0 ||
      (!entry && index.fields.back().column == IndexField::kRowid)) {
    throw SqlError("the index cannot be read");
  }
  return index;
}

std::vector<UniqueKey> ReadUniqueKeys(sqlite3* db, const Relation& table) {
  std::vector<UniqueKey> keys;
  for (const ListedIndex& listed : ListIndexes(db, table)) {
    if (!listed.unique || listed.partial) continue;
    IndexLayout index = ReadFields(db, table.schema, listed.name);
    index.fields.resize(index.key_count);
    if (!index.fields.empty() &&
        !std::ranges::contains(index.fields, IndexField::kExpression, &IndexField::column))
      keys.push_back({std::move(index.fields), listed.is_primary_key});
  }
  return keys;
}

StoredColumn ReadStoredColumn(sqlite3* db, const Relation& table, size_t position) {
  const Column& column = table.columns[position];
  const char* type = nullptr;
  const char* collation = nullptr;
  if (sqlite3_table_column_metadata(db, table.schema.c_str(), table.name.c_str(),
                                    column.name.c_str(), &type, &collation, nullptr, nullptr,
                                    nullptr) != SQLITE_OK) {
    throw SqlError::From(db);
  }
  StoredColumn stored{Affinity::kBlob, collation};
  if (type != nullptr && !(IsSameName(type, "ANY") && IsStrictTable(table.create_sql))) {
    // A type that is written as "" still counts as a type.
    stored.affinity = *type == '\0' ? Affinity::kNumeric : GetDeclaredAffinity(type);
  }
  stored.has_default = column.has_default;
  if (column.is_virtual)
    stored.generated_sql = ParseGeneratedExpression(table.create_sql, position);
  return stored;
}

void AssignFieldsByPrimaryKey(const IndexLayout& key, TableLayout& layout) {
  layout.without_rowid = true;
  for (int field = 0; field < std::ssize(key.fields); ++field) {
    const int column = key.fields[field].column;
    if (field < key.key_count) layout.primary_key.push_back(column);
    // A key may list a column twice, under different collations.
    if (layout.columns.at(column).field < 0) layout.columns[column].field = field;
  }
}

// The rowid's alias keeps a place in the record, where NULL is stored.
void AssignFieldsInOrder(const Relation& table, bool key_is_rowid, TableLayout& layout) {
  int field = 0;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].is_virtual) continue;
    layout.columns[i].is_rowid = key_is_rowid && table.columns[i].in_primary_key;
    if (!layout.columns[i].is_rowid) layout.columns[i].field = field;
    ++field;
  }
}

TableLayout ReadLayout(sqlite3* db, const Relation& table) {
  if (table.kind != Relation::kTable)
    ThrowFallback(FallbackCode::kUnsupportedSource, "The source is not an ordinary table.");
  TableLayout layout;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    layout.columns.push_back(ReadStoredColumn(db, table, i));
  }
  const bool has_key = std::any_of(table.columns.begin(), table.columns.end(),
                                   [](const Column& column) { return column.in_primary_key; });
  // Every primary key has an index, unless it is the rowid.
  const bool key_has_index = has_key && ListIndex(db, table, "");
  const IndexLayout key = key_has_index ? ReadFields(db, table.schema, table.name) : IndexLayout();
  if (key.fields.empty()) {
    AssignFieldsInOrder(table, !key_has_index, layout);
  } else {
    AssignFieldsByPrimaryKey(key, layout);
  }
  return layout;
}

}  // namespace

std::string GetRowidName(const Relation& table) {
  for (const char* name : {"rowid", "_rowid_", "oid"}) {
    if (std::ranges::none_of(table.columns,
                             [&](const Column& column) { return IsSameName(column.name, name); }))
      return name;
  }
  ThrowFallback(FallbackCode::kUnsupportedSyntax, "The table's columns hide its rowid.");
}

std::string GetQualifiedName(const Relation& table) {
  return absl::StrCat(QuoteName(table.schema), ".", QuoteName(table.name));
}

Relation Catalog::Search(const std::vector<std::string>& schemas, const std::string& name,
                         SchemaCallback before_read) {
  // What sqlite_master does not list is eponymous, or is that table itself. It counts as main's,
  // and any listed name hides it.
  std::optional<Relation> unlisted;
  for (const std::string& schema : schemas) {
    if (&schema != &schemas.back() && !MayDefine(db_, schema, name)) continue;
    before_read(schema);
    Relation relation{.schema = schema, .name = name, .columns = ReadColumns(db_, schema, name)};
    if (relation.columns.empty()) continue;
    if (std::optional<SchemaEntry> entry = ReadEntry(db_, schema, name)) {
      Describe(*std::move(entry), relation);
      return relation;
    }
    if (!unlisted || schema == "main") unlisted = std::move(relation);
  }
  if (!unlisted)
    ThrowFallback(FallbackCode::kMetadataUnavailable, "The columns of ", name,
                  " could not be listed.");
  return *std::move(unlisted);
}

const Relation& Catalog::Find(const std::string& schema, const std::string& name,
                              SchemaCallback before_read) {
  return Cached(relations_, {FoldName(schema), FoldName(name)}, [&] {
    if (!schema.empty()) return Search({schema}, name, before_read);
    std::vector<std::string> schemas = ListSchemaNames(db_);
    if (schemas.size() > 1 && schemas[1] == "temp") std::swap(schemas[0], schemas[1]);
    return Search(schemas, name, before_read);
  });
}

const std::vector<UniqueKey>& Catalog::GetUniqueKeys(const Relation& table) {
  return Cached(unique_keys_, &table, [&] { return ReadUniqueKeys(db_, table); });
}

const std::vector<std::string>& Catalog::ListIndexNames(const Relation& table) {
  return Cached(index_names_, &table, [&] {
    std::vector<std::string> names;
    for (ListedIndex& index : ListIndexes(db_, table)) {
      if (!index.partial && !(index.is_primary_key && GetLayout(table).without_rowid))
        names.push_back(std::move(index.name));
    }
    return names;
  });
}

std::vector<std::string_view> Catalog::GetViewDefinitions() const {
  std::vector<std::string_view> definitions;
  for (const auto& [name, relation] : relations_) {
    if (relation.kind == Relation::kView) definitions.emplace_back(relation.create_sql);
  }
  return definitions;
}

bool Catalog::HasMinimumRowid(const Relation& table) {
  if (GetLayout(table).without_rowid) return false;
  return RunMetadataQuery("a table's first rowid", [&] {
    return PrepareQuery(db_, std::format("SELECT 1 FROM {} WHERE {} = {}", GetQualifiedName(table),
                                         GetRowidName(table), INT64_MIN))
        .Step();
  });
}

Affinity Catalog::GetAffinity(const Relation& table, size_t column) {
  return RunMetadataQuery(kSubject, [&] { return ReadStoredColumn(db_, table, column).affinity; });
}

const TableLayout& Catalog::GetLayout(const Relation& table) {
  return Cached(layouts_, &table, [&] { return ReadLayout(db_, table); });
}

const IndexLayout& Catalog::GetIndexLayout(const Relation& table, const std::string& index_name) {
  return Cached(indexes_, {&table, index_name}, [&] { return ReadIndex(db_, table, index_name); });
}

}  // namespace hashagg
