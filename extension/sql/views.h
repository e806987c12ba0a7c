// Inlines views as subqueries, which exposes their underlying tables to the planner.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>

#include "extension/sql/tree.h"

namespace hashagg {

struct View {
  std::string schema;
  std::string create_sql;
};

// The text of a parsed query with every view, nested ones too, replaced by a subquery that has the
// view's name as its alias. Returns nullopt if there is no view. Parameters keep their numbers.
//
// `find_view` is called for each table that is not a CTE or a function, with only `schema` and
// `name` set. Within a non-temporary view, an unqualified table has the view's schema.
//
// Throws FallbackError if the views exceed the depth or size limit, or if inlining would change
// their meaning.
std::optional<std::string> ExpandViews(
    const Query& query, absl::FunctionRef<std::optional<View>(const TableRef&)> find_view);

}  // namespace hashagg
