#include "tests/fuzz/schema.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "tests/fuzz/application.h"
#include "tests/fuzz/names.h"

namespace hashagg::fuzz {
namespace {

// A table under construction.
struct TableDraft {
  Relation relation;
  std::vector<size_t> cardinalities;  // For each stored column, see GenerateCell().
  bool strict = false;

  std::string GetQualifiedName() const { return relation.qualifier + relation.name; }
};

class SchemaGenerator {
 public:
  SchemaGenerator(RandomSource& random, const Grammar& grammar)
      : random_(random), expressions_(random, grammar, {}) {}

  Schema Generate(bool large) {
    ConfigureFile(large);
    AddStatement("BEGIN");
    schema_.facts =
        GenerateTable("t", large ? 1000 + random_.DrawBelow(3000) : GenerateSmallRowCount());
    schema_.other = GenerateTable("u", random_.DrawBelow(large ? 4 : 10));
    schema_.lookup = GenerateLookup();
    schema_.extremes = GenerateExtremes();
    GenerateViews();
    AddStatement("COMMIT");
    ConfigureConnection();
    return schema_;
  }

 private:
  template <class... Pieces>
  void AddStatement(const Pieces&... pieces) {
    schema_.setup.push_back(absl::StrCat(pieces..., ";"));
  }

  size_t GenerateSmallRowCount() {
    if (random_.DrawBool(10)) return random_.DrawBelow(300);
    return random_.DrawBool(30) ? random_.DrawBelow(100) : random_.DrawBelow(25);
  }

  void ConfigureFile(bool large) {
    schema_.in_memory = random_.DrawBool(5);
    AddStatement("PRAGMA page_size = ",
                 large || random_.DrawBool(40) ? 512 : 512 << random_.DrawBelow(8));
    utf16_ = random_.DrawBool(5);
    if (utf16_) AddStatement("PRAGMA encoding = ", random_.DrawFrom({"'UTF-16le'", "'UTF-16be'"}));
    if (random_.DrawBool(15))
      AddStatement("PRAGMA auto_vacuum = ", random_.DrawFrom({"FULL", "INCREMENTAL"}));
    attached_ = random_.DrawBool(10);
    if (attached_) AddStatement("ATTACH 'aux.db' AS aux; PRAGMA aux.synchronous = OFF");
    if (random_.DrawBool(30)) AddStatement("PRAGMA journal_mode = WAL");
  }

  void ConfigureConnection() {
    if (random_.DrawBool(20)) AddStatement("ANALYZE");
    if (random_.DrawBool(30)) AddStatement("PRAGMA wal_checkpoint");
    if (random_.DrawBool(15))
      AddStatement("DELETE FROM ", schema_.facts.name, " WHERE ",
                   expressions_.FillForm("#c = #v", GetFactColumns()));
    if (random_.DrawBool(5)) AddStatement("PRAGMA mmap_size = 1000000");
    if (random_.DrawBool(3)) AddStatement("PRAGMA case_sensitive_like = ON");
    if (random_.DrawBool(5)) AddStatement("PRAGMA automatic_index = OFF");
    if (random_.DrawBool(1)) AddStatement("PRAGMA reverse_unordered_selects = ON");
    if (random_.DrawBool(3))
      schema_.setup.emplace_back(random_.DrawFrom({kOverrideTotal, kOverrideUpper}));
    if (random_.DrawBool(3))
      AddStatement("BEGIN; UPDATE OR IGNORE ", schema_.facts.name, " SET b = a");
    if (random_.DrawBool(60)) {
      schema_.setup.push_back(absl::StrCat(
          kSetTimeZone, random_.DrawFrom({"EST5EDT,M3.2.0,M11.1.0", "IST-5:30", "Pacific/Apia",
                                          "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"})));
    }
  }

  const Scope& GetFactColumns() const { return schema_.facts.columns; }

  std::string GenerateType(Kind kind, bool strict) {
    if (strict && (kind == Kind::kAny || kind == Kind::kDate)) return "ANY";
    if (!strict && kind != Kind::kJson && (kind == Kind::kAny || random_.DrawBool(25))) {
      return random_.DrawFrom({"", "", "", "BLOB", "NUMERIC", "TEXT", "REAL", "INT", "VARCHAR(9)",
                               "DECIMAL(9,2)", "FLOATING POINT", "STRING", "DOUBLE"});
    }
    return std::array{"INT", "REAL", "TEXT", "DATETIME", "TEXT"}[static_cast<size_t>(kind)];
  }

  // Adds a column to `table` and returns its definition.
  std::string AddColumnToDraft(TableDraft& table, Kind kind) {
    Scope& columns = table.relation.columns;
    const std::string name(1, static_cast<char>('a' + columns.size()));
    columns.push_back({name, kind, true});
    std::string definition = absl::StrCat(name, " ", GenerateType(kind, table.strict));
    if (random_.DrawBool(kind == Kind::kText || kind == Kind::kAny ? 40 : 5)) {
      absl::StrAppend(&definition, " COLLATE ", random_.DrawFrom({"NOCASE", "RTRIM"}));
    }
    return definition;
  }

  std::string GenerateStoredColumn(TableDraft& table, Kind kind, size_t row_count) {
    std::string definition = AddColumnToDraft(table, kind);
    table.relation.stored_columns.push_back(table.relation.columns.back());
    const size_t cardinality =
        random_.DrawBool(row_count > 100 ? 75 : 10) ? 1 + (row_count >> random_.DrawBelow(6)) : 0;
    // With three values, most equality searches find several rows in each group.
    table.cardinalities.push_back(random_.DrawBool(25) ? 3 : cardinality);
    return definition;
  }

  std::string GenerateComputedColumn(TableDraft& table) {
    const std::string value = expressions_.FillForm(
        random_.DrawFrom({"#c + 1", "#c % 3", "lower(#c)", "#c || #c", "#c", "coalesce(#c, #v)"}),
        table.relation.stored_columns);
    const char* storage = random_.DrawFrom({"VIRTUAL", "STORED"});
    const std::string column = AddColumnToDraft(table, Kind::kAny);
    schema_.has_generated_real |=
        absl::StrContains(column, "REAL") || absl::StrContains(column, "DOUBLE");
    return absl::StrCat(column, " AS (", value, ") ", storage);
  }

  std::vector<std::string> GenerateColumns(TableDraft& table, size_t row_count) {
    std::vector<std::string> definitions;
    for (const Kind kind : {Kind::kInteger, Kind::kText, Kind::kAny, Kind::kReal}) {
      definitions.push_back(GenerateStoredColumn(table, kind, row_count));
      if (random_.DrawBool(5)) definitions.push_back(GenerateComputedColumn(table));
    }
    for (const Kind kind : {Kind::kDate, Kind::kJson}) {
      if (random_.DrawBool(45)) definitions.push_back(GenerateStoredColumn(table, kind, row_count));
    }
    // More fields than one vector register of header bytes describes.
    for (size_t extra = random_.DrawBool(4) ? 13 : 0; extra > 0; --extra) {
      definitions.push_back(
          GenerateStoredColumn(table, static_cast<Kind>(random_.DrawBelow(kKindCount)), row_count));
    }
    return definitions;
  }

  void CreateTable(TableDraft& table, size_t row_count) {
    table.strict = random_.DrawBool(8);
    table.relation.has_rowid = !random_.DrawBool(18);
    std::vector<std::string> definitions = GenerateColumns(table, row_count);
    std::vector<std::string> options;
    if (!table.relation.has_rowid || random_.DrawBool(40)) {
      table.relation.columns.push_back({"id", Kind::kInteger, true});
      table.relation.stored_columns.push_back(table.relation.columns.back());
      table.cardinalities.push_back(10 * row_count + 1);
      const char* key = random_.DrawFrom(
          {"id INTEGER PRIMARY KEY", "id INTEGER PRIMARY KEY", "id INTEGER, PRIMARY KEY(id DESC)",
           "id INT PRIMARY KEY", "id INTEGER PRIMARY KEY DESC", "id INT, PRIMARY KEY(id, a)",
           "id INT, PRIMARY KEY(a DESC, id)", "id INT, PRIMARY KEY(a, id DESC)",
           "id INT, PRIMARY KEY(a DESC, id DESC)", "id INT, UNIQUE(a DESC, id), PRIMARY KEY(id)"});
      definitions.emplace_back(key);
      const Scope& columns = table.relation.columns;
      Index primary_key{.keys = {{columns.back()}}};
      if (absl::StrContains(key, "(a")) primary_key.keys = {{columns.front()}, {columns.back()}};
      table.relation.indexes.push_back(primary_key);
    }
    if (table.strict) options.emplace_back(" STRICT");
    if (!table.relation.has_rowid) options.emplace_back(" WITHOUT ROWID");
    AddStatement("CREATE TABLE ", table.GetQualifiedName(), "(", absl::StrJoin(definitions, ", "),
                 ")", absl::StrJoin(options, ","));
  }

  void InsertRows(const TableDraft& table, size_t row_count) {
    for (size_t row = 0; row < row_count; ++row) {
      std::vector<std::string> cells(table.relation.stored_columns.size());
      for (size_t i = 0; i < cells.size(); ++i) {
        cells[i] =
            GenerateCell(random_, table.relation.stored_columns[i].kind, table.cardinalities[i]);
      }
      AddStatement("INSERT INTO ", table.GetQualifiedName(), "(",
                   JoinTerms(table.relation.stored_columns), ") VALUES (",
                   absl::StrJoin(cells, ", "), ")");
    }
  }

  void AddColumn(TableDraft& table, size_t row_count) {
    const std::string definition = GenerateStoredColumn(table, Kind::kAny, row_count);
    // In UTF-16, what SQLite makes of a blob default depends on its plan, so no form is an oracle.
    const char* blob = utf16_ ? "" : " DEFAULT x'00ff'";
    AddStatement(
        "ALTER TABLE ", table.GetQualifiedName(), " ADD COLUMN ", definition,
        random_.DrawFrom({"", " DEFAULT 7", " DEFAULT '7'", " DEFAULT 2.0", " DEFAULT 1.50",
                          " DEFAULT 'a'", blob, " DEFAULT -5", " DEFAULT TRUE"}));
  }

  void CreateIndex(Relation& relation) {
    std::string name = GenerateName(random_, absl::StrCat("i", index_names_.size()), 10);
    // A name that extends another index's name is ambiguous in EXPLAIN QUERY PLAN output.
    if (random_.DrawBool(20) && !index_names_.empty() && !index_names_.back().starts_with('"')) {
      name = GenerateName(random_, index_names_.back(), 100);
    }
    index_names_.push_back(name);
    const Index index = GenerateIndex(random_, name, relation.columns);
    AddStatement("CREATE INDEX ", relation.qualifier, name, " ON ", relation.name,
                 FormatIndexDefinition(index));
    relation.indexes.push_back(index);
  }

  Relation GenerateTable(const std::string& name, size_t row_count) {
    TableDraft table{.relation = {.name = GenerateName(random_, name, 10), .row_count = row_count}};
    if (attached_ && random_.DrawBool(70)) table.relation.qualifier = "aux.";
    if (random_.DrawBool(4)) table.relation.qualifier = "temp.";
    CreateTable(table, row_count);
    InsertRows(table, row_count / 2);
    while (table.relation.columns.size() < 24 && random_.DrawBool(15)) AddColumn(table, row_count);
    InsertRows(table, row_count - row_count / 2);
    while (table.relation.indexes.size() < 6 && random_.DrawBool(70)) CreateIndex(table.relation);
    return table.relation;
  }

  Relation GenerateLookup() {
    const char* code = random_.DrawFrom(
        {"INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY", "INT PRIMARY KEY", "TEXT PRIMARY KEY",
         "TEXT COLLATE NOCASE PRIMARY KEY", "PRIMARY KEY", "REAL UNIQUE", "TEXT UNIQUE", "INT"});
    const bool keyed = std::string_view(code).ends_with("KEY");
    const char* collation = random_.DrawFrom({"", "", " COLLATE NOCASE"});
    AddStatement("CREATE TABLE lookup(code ", code, ", label TEXT", collation, ", weight REAL)",
                 keyed && random_.DrawBool(25) ? " WITHOUT ROWID" : "");
    const Scope columns = {
        {"code", Kind::kAny, true}, {"label", Kind::kText, true}, {"weight", Kind::kReal, true}};
    for (size_t row_count = random_.DrawBelow(16); row_count > 0; --row_count) {
      const std::array cells = {
          GenerateLiteral(random_, random_.DrawBool(60) ? Kind::kInteger : Kind::kAny),
          GenerateCell(random_, Kind::kText, 0), GenerateCell(random_, Kind::kReal, 0)};
      AddStatement("INSERT INTO lookup VALUES (", absl::StrJoin(cells, ", "), ")");
    }
    Relation lookup{.name = "lookup", .columns = columns, .indexes = {{.keys = {{columns[0]}}}}};
    lookup.stored_columns = columns;
    while (random_.DrawBool(20)) CreateIndex(lookup);
    return lookup;
  }

  Relation GenerateExtremes() {
    AddStatement("CREATE TABLE extremes(id INTEGER PRIMARY KEY, label)");
    for (const char* id : {"-9223372036854775808", "-9223372036854775807", "0", "9007199254740992",
                           "9007199254740993", "9223372036854775806", "9223372036854775807"}) {
      if (random_.DrawBool(80))
        AddStatement("INSERT INTO extremes VALUES (", id, ", ",
                     GenerateCell(random_, Kind::kText, 0), ")");
    }
    const Scope columns = {{"id", Kind::kInteger, true}, {"label", Kind::kText, true}};
    return {.name = "extremes", .columns = columns, .indexes = {{.keys = {{columns[0]}}}}};
  }

  // Only a temp view may refer to tables of several databases.
  void GenerateViews() {
    const std::string& facts = schema_.facts.name;
    schema_.views = {{"filtered", GetFactColumns()}, {"computed"}, {"joined", GetFactColumns()}};
    AddStatement("CREATE TEMP VIEW filtered AS SELECT * FROM ", facts, " WHERE ",
                 expressions_.GenerateCondition(GetFactColumns()));

    const Scope values = random_.DrawList(
        {100, 100, 100, 50}, [&] { return expressions_.GenerateValue(GetFactColumns(), 50); });
    Scope& names = schema_.views[1].columns;
    for (const Term& value : values) {
      names.push_back({absl::StrCat("x", names.size()), value.kind, value.has_affinity});
    }
    AddStatement("CREATE TEMP VIEW computed(", JoinTerms(names), ") AS SELECT ", JoinTerms(values),
                 " FROM ", facts);

    AddStatement("CREATE TEMP VIEW joined AS SELECT t.*, label AS tag FROM ", facts, " AS t ",
                 random_.DrawFrom({"", "LEFT "}), "JOIN lookup ON code = a");
    schema_.views[2].columns.push_back({"tag", Kind::kText, true});
  }

  RandomSource& random_;
  ExpressionGenerator expressions_;
  Schema schema_;
  std::vector<std::string> index_names_;
  bool attached_ = false;
  bool utf16_ = false;
};

}  // namespace

Schema GenerateSchema(RandomSource& random, const Grammar& grammar, bool large) {
  return SchemaGenerator(random, grammar).Generate(large);
}

}  // namespace hashagg::fuzz
