#include "tests/fuzz/schedule.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace hashagg::fuzz {
namespace {

// clang-format off
// These leave every table's rows and indexes as they are.
constexpr const char* kNeutralStatements[] = {
    "BEGIN", "COMMIT", "BEGIN IMMEDIATE", "COMMIT", "SAVEPOINT s", "RELEASE s",
    "CREATE TABLE scratch(x)", "DROP TABLE scratch", "CREATE TEMP TABLE temp_scratch(x)",
    "ATTACH 'extra.db' AS extra", "DETACH extra", "PRAGMA journal_mode = WAL",
    "PRAGMA journal_mode = DELETE", "PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(TRUNCATE)"};

constexpr const char* kMaintenanceStatements[] = {
    "VACUUM", "VACUUM", "ROLLBACK", "ROLLBACK TO s", "ANALYZE", "PRAGMA incremental_vacuum"};

// $table is the table's name, $schema its qualifier, and $columns its stored columns.
constexpr const char* kWriteForms[] = {
    "DELETE FROM $table WHERE #b", "UPDATE OR IGNORE $table SET $column = #a",
    "UPDATE OR IGNORE $table SET $column = #v WHERE #b", "DELETE FROM $table WHERE #c = #s",
    "INSERT OR IGNORE INTO $table($columns) VALUES ($values)",
    "INSERT OR IGNORE INTO $table($columns) SELECT $columns FROM $table LIMIT 20"};

constexpr const char* kDefinitionForms[] = {
    "CREATE INDEX $schema$new_index", "CREATE INDEX $schema$new_index", "DROP INDEX $index"};
// clang-format on

class ScheduleGenerator {
 public:
  ScheduleGenerator(RandomSource& random, const Grammar& grammar, const Schema& schema,
                    const ScheduledQuery& query)
      : random_(random), expressions_(random, grammar, {}), schema_(schema), query_(query) {}

  Schedule Generate() {
    const auto generate_part = [&] { return GeneratePart(); };
    Schedule schedule;
    for (const Schedule& part : random_.DrawList({80, 80, 70, 70, 60, 60, 50, 50}, generate_part)) {
      schedule.append_range(part);
    }
    schedule.push_back(random_.DrawBranch([&] { return GenerateRead(); }));
    return schedule;
  }

 private:
  Schedule GeneratePart() {
    if (random_.DrawBool(55)) return {GenerateAction()};
    if (random_.DrawBool(25)) return GenerateCopy();
    return {GenerateRead()};
  }

  ScheduleStep MakeQueryStep() const {
    return {.native_sql = query_.native_sql, .hashed_sql = query_.hashed_sql, .is_query = true};
  }

  ScheduleStep GenerateRead() {
    ScheduleStep step = MakeQueryStep();
    step.reuses_statement = random_.DrawBool(50);
    step.pause_row_count = 1 + random_.DrawBelow(random_.DrawBool(20) ? 30 : 3);
    step.interleaved_steps = random_.DrawOptional(60, [&] {
      return random_.DrawList(
          {100, 50, 30}, [&] { return random_.DrawBool(10) ? MakeQueryStep() : GenerateAction(); });
    });
    return step;
  }

  // Runs the query inside a statement that writes a temp table.
  Schedule GenerateCopy() {
    const bool uses_insert = random_.DrawBool(50);
    Schedule steps;
    if (uses_insert) {
      std::string columns = "c1";
      for (size_t i = 2; i <= query_.column_count; ++i) absl::StrAppend(&columns, ", c", i);
      steps.push_back({.native_sql = absl::StrCat("CREATE TEMP TABLE copy(", columns, ")")});
    }
    const std::string prefix = uses_insert ? "INSERT INTO copy " : "CREATE TEMP TABLE copy AS ";
    steps.push_back(
        {.native_sql = prefix + query_.native_sql, .hashed_sql = prefix + query_.hashed_sql});
    // CREATE TABLE AS applies the affinities of the query's columns, and hashagg_query has none.
    steps.push_back({.native_sql = uses_insert ? "SELECT * FROM copy" : "SELECT count(*) FROM copy",
                     .is_query = true});
    steps.push_back({.native_sql = "DROP TABLE copy"});
    return steps;
  }

  ScheduleStep GenerateAction() {
    ScheduleStep step{.uses_second_connection = random_.DrawBool(40)};
    const bool is_neutral = random_.DrawBool(30);
    const bool is_maintenance = random_.DrawBool(20);
    const bool is_definition = random_.DrawBool(25);
    step.modifies_source = !is_neutral && !step.uses_second_connection;
    step.native_sql = random_.DrawBranch([&]() -> std::string {
      if (is_neutral) return random_.DrawFrom(kNeutralStatements);
      if (is_maintenance) return random_.DrawFrom(kMaintenanceStatements);
      return FillTableForm(is_definition ? random_.DrawFrom(kDefinitionForms)
                                         : random_.DrawFrom(kWriteForms));
    });
    return step;
  }

  std::string FillTableForm(const std::string& form) {
    const Relation& table = *random_.DrawFrom(std::array{
        &schema_.facts, &schema_.facts, &schema_.facts, &schema_.other, &schema_.lookup});
    Scope values = table.stored_columns;
    for (Term& value : values) value.sql = GenerateCell(random_, value.kind, 0);
    const std::string new_index_name = absl::StrCat("new_index", random_.DrawBelow(4));
    const Index new_index = GenerateIndex(random_, new_index_name, table.columns);
    const std::string index_name =
        table.indexes.empty() ? "" : random_.DrawFrom(table.indexes).name;
    const std::string column = random_.DrawFrom(table.stored_columns).sql;
    return absl::StrReplaceAll(expressions_.FillForm(form, table.columns),
                               {{"$table", table.name},
                                {"$schema", table.qualifier},
                                {"$columns", JoinTerms(table.stored_columns)},
                                {"$column", column},
                                {"$values", JoinTerms(values)},
                                {"$index", index_name.empty() ? new_index_name : index_name},
                                {"$new_index", absl::StrCat(new_index_name, " ON ", table.name,
                                                            FormatIndexDefinition(new_index))}});
  }

  RandomSource& random_;
  ExpressionGenerator expressions_;
  const Schema& schema_;
  const ScheduledQuery& query_;
};

}  // namespace

Schedule GenerateSchedule(RandomSource& random, const Grammar& grammar, const Schema& schema,
                          const ScheduledQuery& query) {
  return ScheduleGenerator(random, grammar, schema, query).Generate();
}

std::string FormatSchedule(const Schedule& schedule, const std::string& indent) {
  std::string text;
  for (const ScheduleStep& step : schedule) {
    absl::StrAppend(&text, indent, step.hashed_sql.empty() ? step.native_sql : step.hashed_sql, ";",
                    step.uses_second_connection ? " -- On the second connection." : "",
                    step.reuses_statement ? " -- With a reused prepared statement." : "");
    if (!step.interleaved_steps.empty()) {
      absl::StrAppend(&text, " -- After row ", step.pause_row_count, ", the indented steps run.");
    }
    absl::StrAppend(&text, "\n", FormatSchedule(step.interleaved_steps, indent + "  "));
  }
  return text;
}

}  // namespace hashagg::fuzz
