#include "extension/runtime/table_reader.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "extension/planner/expression_facts.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/parser.h"
#include "extension/sql/quote.h"
#include "extension/sql/resolve.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

constexpr int kMaxGeneratedColumnDepth = 4;

}  // namespace

TableReader::TableReader(const Relation& table, const std::string& index, const PageReader& pages,
                         Context& context)
    : table_(table), layout_(context.catalog().GetLayout(table)), context_(context) {
  if (!index.empty()) index_ = &context.catalog().GetIndexLayout(table, index);
  tree.reader = &pages;
  tree.root_page = index_ != nullptr ? index_->root_page : table.root_page;
  tree.kind = index_ != nullptr || layout_.without_rowid ? TreeKind::kIndex : TreeKind::kTable;
  tree.key_fields = layout_.primary_key.size();
  tree.max_length = context.traits().max_length;
}

ExprType TableReader::GetType(int column) const {
  if (layout_.IsRowid(column)) return {Affinity::kInteger};
  return {layout_.columns[column].affinity, layout_.columns[column].collation};
}

Operand TableReader::Column(int column) {
  if (const auto known = columns_.find(column); known != columns_.end()) return known->second;
  Operand operand{0, GetType(column)};
  if (index_ != nullptr) {
    const int expected = layout_.IsRowid(column) ? IndexField::kRowid : column;
    const auto field = absl::c_find_if(index_->fields, [&](const IndexField& other) {
      return other.column == expected ||
             (expected == IndexField::kRowid && other.column >= 0 && layout_.IsRowid(other.column));
    });
    if (field == index_->fields.end())
      ThrowFallback(FallbackCode::kUnsupportedIndex, "An index of ", table_.name,
                    " lacks the column ", PrintColumnName(column), ".");
    operand.node = Field({static_cast<int>(field - index_->fields.begin()),
                          operand.type.affinity == Affinity::kReal});
  } else if (layout_.IsRowid(column)) {
    operand.node = Field({FieldSpec::kRowid});
  } else if (layout_.columns[column].field >= 0) {
    operand.node = Field(MakeStoredField(column));
  } else {
    operand.node = CompileGeneratedColumn(column).node;
  }
  return columns_[column] = operand;
}

Program::Node TableReader::Field(FieldSpec field) {
  const auto input =
      absl::c_find_if(tree.fields,
                      [&](const FieldSpec& other) { return other.field == field.field; }) -
      tree.fields.begin();
  if (static_cast<size_t>(input) == tree.fields.size()) tree.fields.push_back(std::move(field));
  return program.Input(static_cast<int>(input));
}

FieldSpec TableReader::MakeStoredField(int column) const {
  const StoredColumn& stored = layout_.columns[column];
  FieldSpec field{stored.field, stored.affinity == Affinity::kReal};
  if (stored.has_default) {
    field.read_default = [this, column](std::span<const Value> key, Arena& arena) {
      return ReadDefault(column, key, arena);
    };
  }
  return field;
}

Value TableReader::ReadDefault(int column, std::span<const Value> key, Arena& arena) const {
  std::vector<std::string> terms;
  if (!layout_.without_rowid) terms.push_back(PrintColumnName(Binding::kRowid) + " = ?");
  for (const int part : layout_.primary_key)
    terms.push_back(PrintColumnName(part) + " = ? COLLATE BINARY");
  const Value value = RunMetadataQuery("a column's default", [&] {
    Statement statement(context_.db(), absl::StrCat("SELECT ", PrintColumnName(column), " FROM ",
                                                    GetQualifiedName(table_), " NOT INDEXED WHERE ",
                                                    absl::StrJoin(terms, " AND ")));
    for (size_t i = 0; i < key.size(); ++i) statement.Bind(static_cast<int>(i) + 1, key[i]);
    if (!statement.Step()) ThrowDamagedPage();
    return arena.CopyValue(statement.Column(0));
  });
  // Some hosts read TEXT DEFAULT TRUE as a number, and the evaluator counts on text columns' text.
  if (value.is(kNumbers) && GetType(column).affinity == Affinity::kText)
    ThrowCompatibilityFallback(FallbackCode::kNumericTextDefault, table_.columns[column].name);
  return value;
}

Operand TableReader::CompileGeneratedColumn(int column) {
  if (++generated_depth_ > kMaxGeneratedColumnDepth)
    ThrowFallback(FallbackCode::kProgramTooLarge, "The generated column ", PrintColumnName(column),
                  " is nested more than ", kMaxGeneratedColumnDepth, " deep.");
  Query query = Parse(absl::StrCat("SELECT (", layout_.columns[column].generated_sql, "\n) FROM ",
                                   QuoteName(table_.name)));
  Resolve(query, [&](const TableRef&) {
    std::vector<SourceColumn> columns;
    columns.reserve(table_.columns.size());
    for (const auto& other : table_.columns) columns.push_back({other.name});
    return columns;
  });
  QueryScope scope(context_, query, program, [&](const Expr& expr) {
    return IsColumn(expr) ? std::optional(Column(expr.binding.index)) : std::nullopt;
  });
  const Operand computed = scope.compiler().Compile(*query.select->cores[0]->results[0].expr);
  --generated_depth_;
  return scope.compiler().ApplyAffinity(computed, layout_.columns[column].affinity);
}

std::string TableReader::PrintColumnName(int column) const {
  return column == Binding::kRowid ? GetRowidName(table_) : QuoteName(table_.columns[column].name);
}

}  // namespace hashagg
