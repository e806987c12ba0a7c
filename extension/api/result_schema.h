#pragma once

#include <memory>
#include <string>
#include <vector>

#include "extension/runtime/prepared_query.h"
#include "extension/sqlite/affinity.h"

namespace hashagg {

// The columns and parameters that a query gives its table.
struct ResultSchema {
  struct Parameter {
    std::string name;      // With its sigil. One written as `?` is named by its number.
    bool required = true;  // False for a number that the query skips.
  };

  ResultSchema() = default;
  ResultSchema(sqlite3* db, const NativeQuery& query);

  // The definitions of its columns, for sqlite3_declare_vtab.
  std::string PrintDefinitions() const;

  // An authorizer that ignores a column, or forbids our probe, hides affinities and collations.
  enum SchemaComparison { kSame, kTypesHidden, kChanged };
  SchemaComparison CompareWith(const ResultSchema& now) const;

  std::vector<std::string> names;
  bool has_star = false;  // Only then can the schema move a column.
  std::vector<ExprType> types;
  std::vector<Parameter> parameters;
  // The latest plan that is known to have these columns.
  std::weak_ptr<const PreparedQuery> confirmed_query;
};

std::vector<ResultSchema::Parameter> ListParameters(const NativeQuery& query);

// Throws SqlError, naming every required parameter that has no argument.
void RequireArguments(const std::vector<ResultSchema::Parameter>& parameters,
                      const Arguments& arguments);

}  // namespace hashagg
