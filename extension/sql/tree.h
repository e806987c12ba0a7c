// The syntax tree of a query. Each node stores its span in the source text, so that a rewrite can
// copy unchanged text verbatim. Names are stored unquoted.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hashagg {

struct SelectCore;
struct Cte;
struct Expr;
struct Select;
struct TableRef;
using ExprPtr = std::unique_ptr<Expr>;

// Byte offsets in Query::text, from a node's first token to the end of its last.
struct Span {
  bool empty() const { return begin == end; }
  bool Contains(Span other) const { return begin <= other.begin && other.end <= end; }

  size_t begin = 0;
  size_t end = 0;
};

// The definition that a name in an expression refers to.
struct Binding {
  enum Kind {
    kUnresolved,
    kColumn,   // Column `index` of `source`, in the FROM clause of `core`.
    kAlias,    // Result `index` of `core`.
    kString,   // A double-quoted name that matches nothing.
    kBoolean,  // TRUE (`index` 1) or FALSE (0).
  };
  static constexpr int kRowid = -1;

  Kind kind = kUnresolved;
  const SelectCore* core = nullptr;
  const TableRef* source = nullptr;
  int index = 0;
  // A USING column of a RIGHT or FULL join, whose value may come from either side.
  bool merged = false;
};

struct OrderTerm {
  ExprPtr expr;
  Span span;  // With its direction and NULLS clause.
  bool descending = false;
  std::optional<bool> nulls_first;
};

struct Window {
  std::string name;  // In a WINDOW clause, the name being defined.
  std::string base;
  std::vector<ExprPtr> partition_by;
  std::vector<OrderTerm> order_by;
  std::vector<ExprPtr> frame_bounds;
};

struct Expr {
  enum Kind {
    kLiteral,    // `name` is its source text. Includes NULL and CURRENT_TIME.
    kParameter,  // ?`index`
    kName,       // [[`schema`.]`table`.]`name`, with its `binding`.
    kUnary,      // `name` is "-", "+", "~", "not", "isnull" or "notnull".
    kBinary,     // `name` is "or", "and", "=", "!=", "is", "is not", "<", "<=", ">", ">=", "&",
                 // "|", "<<", ">>", "+", "-", "*", "/", "%", "||", "->" or "->>".
    kMatch,      // `name` is "like", "glob", "regexp" or "match": value, pattern [, escape].
    kBetween,    // Value, low, high.
    kIn,         // The value, then the list; or the value and `select`.
    kCase,       // [Base,] when, then, ... [, else].
    kCast,       // `name` is the type as written.
    kCollate,    // `name` is the collation.
    kCall,       // `name` is in lower case. f(*) has no operands.
    kRow,        // (a, b)
    kSubquery,   // (`select`)
    kExists,     // EXISTS (`select`)
  };

  Kind kind = kLiteral;
  Span span;  // Parentheses make no node, and are part of the span of what they enclose.
  std::string name;
  std::vector<ExprPtr> operands;
  std::unique_ptr<Select> select;

  int index = 0;
  bool negated = false;  // NOT LIKE, NOT BETWEEN, NOT IN.
  bool has_base = false;
  bool has_else = false;

  std::string schema;
  std::string table;
  bool quoted = false;
  bool double_quoted = false;
  Binding binding;

  bool distinct = false;
  std::vector<OrderTerm> order_by;
  ExprPtr filter;
  std::unique_ptr<Window> over;
};

struct SourceColumn {
  std::string name;
  bool hidden = false;  // Excluded from `*`.
};

// One item of a FROM clause, and how it joins the items before it.
struct TableRef {
  enum Kind {
    kTable,     // A table, a view, a CTE or a table-valued function with its `arguments`.
    kSubquery,  // (`select`)
    kJoin,      // (`items`)
  };
  enum Join { kInner, kLeft, kRight, kFull };

  Kind kind = kTable;
  Span span;  // The item with its alias and INDEXED BY, without its join operator and constraint.
  std::string schema;
  std::string name;
  std::string alias;
  std::vector<ExprPtr> arguments;
  bool is_function = false;  // It has an argument list, which may be empty.
  bool has_index_hint = false;
  Span index_hint_span;  // INDEXED BY or NOT INDEXED, with the keywords.
  std::unique_ptr<Select> select;
  std::vector<TableRef> items;

  Join join = kInner;
  bool natural = false;
  ExprPtr on;
  std::vector<std::string> using_names;

  // Set by Resolve().
  const Cte* cte = nullptr;
  std::vector<SourceColumn> columns;
  // For USING and NATURAL, the pairs of names (left, right) that must be equal.
  std::vector<std::pair<ExprPtr, ExprPtr>> equated;
};

struct ResultColumn {
  // Null for `*` and `table.*`, until Resolve() replaces each with a kName per column. Those have
  // an empty span.
  ExprPtr expr;
  Span span;  // With its alias.
  std::string star_table;
  std::optional<std::string> alias;
  // Set by Resolve(): the name that the column has in a subquery, before deduplication.
  std::string name;
};

// One SELECT or VALUES, without the ORDER BY and LIMIT that may follow it.
struct SelectCore {
  Span span;
  bool distinct = false;
  std::vector<ResultColumn> results;  // For VALUES, the first row.
  bool is_values = false;
  std::vector<ExprPtr> more_values;
  std::vector<TableRef> from;
  Span from_span;  // Without the keyword.
  ExprPtr where;
  std::vector<ExprPtr> group_by;
  Span group_by_span;  // Without the keywords.
  // PostgreSQL's GROUP BY DISTINCT and GROUP BY ALL.
  bool distinct_sets = false;
  bool all_sets = false;
  ExprPtr having;
  std::vector<Window> windows;
  Span windows_span;  // Without the keyword.

  const Select* parent = nullptr;
  bool correlated = false;  // Set by Resolve(). See IsCorrelated().
};

struct Cte {
  enum Hint { kNone, kMaterialized, kNotMaterialized };

  Span span;
  std::string name;
  std::vector<std::string> column_names;
  Hint hint = kNone;
  std::unique_ptr<Select> select;

  // Set by Resolve().
  int uses = 0;  // As SQLite counts them: a use inside another CTE counts once per use of that.
  bool recursive = false;
  bool unused = false;  // SQLite does not resolve an unused body, so neither does Resolve().
};

struct Select {
  // The syntactic context of the select.
  enum Role { kStatement, kFrom, kCte, kScalar, kIn, kExists };

  Span span;  // Without any parentheses around it.
  std::vector<Cte> ctes;
  std::vector<std::unique_ptr<SelectCore>> cores;
  bool only_union_all = true;
  std::vector<OrderTerm> order_by;
  ExprPtr limit;
  ExprPtr offset;
  Span limit_span;  // With the keyword.

  Role role = kStatement;
  // The implicit `SELECT * FROM t` of `x IN t`. It and its core have the span of `t`.
  bool implied = false;
  const Select* parent = nullptr;
};

// One occurrence of a parameter in the text.
struct ParameterUse {
  Span span;
  int index = 0;
};

struct Query {
  std::string Text(Span span) const { return text.substr(span.begin, span.end - span.begin); }

  std::string text;
  std::unique_ptr<Select> select;
  int parameter_count = 0;
  std::vector<ParameterUse> parameter_uses;  // In the order of the text.
};

}  // namespace hashagg
