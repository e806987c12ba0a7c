#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/expressions/program.h"
#include "core/storage/tree_spec.h"
#include "extension/planner/context.h"
#include "extension/runtime/query_scope.h"

namespace hashagg {

// Turns one table's columns into the fields of a b-tree and the nodes of a program.
class TableReader {
 public:
  // Reads the table itself, or the index of that name if it is not empty. Throws FallbackError.
  TableReader(const Relation& table, const std::string& index, const PageReader& pages,
              Context& context);

  // `column` is an index in the table's columns, or Binding::kRowid. Throws FallbackError.
  Operand Column(int column);
  ExprType GetType(int column) const;
  const std::string& table_name() const { return table_.name; }

  TreeSpec tree;
  Program program;

 private:
  Operand CompileGeneratedColumn(int column);
  Program::Node Field(FieldSpec field);
  FieldSpec MakeStoredField(int column) const;
  Value ReadDefault(int column, std::span<const Value> key, Arena& arena) const;
  std::string PrintColumnName(int column) const;

  const Relation& table_;
  const TableLayout& layout_;
  const IndexLayout* index_ = nullptr;
  Context& context_;
  std::map<int, Operand> columns_;
  int generated_depth_ = 0;
};

}  // namespace hashagg
