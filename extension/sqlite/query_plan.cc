#include "extension/sqlite/query_plan.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <utility>

#include "extension/sql/names.h"
#include "extension/sql/quote.h"
#include "extension/sql/tokenizer.h"
#include "extension/sqlite/metadata_query.h"

namespace hashagg {
namespace {

// In a pattern, # matches a number and * matches any text. A pattern has at most one wildcard.
bool Matches(std::string_view text, std::string_view pattern) {
  const size_t wildcard = pattern.find_first_of("#*");
  if (wildcard == std::string_view::npos) return text == pattern;
  const std::string_view suffix = pattern.substr(wildcard + 1);
  if (text.size() < pattern.size() || !text.starts_with(pattern.substr(0, wildcard)) ||
      !text.ends_with(suffix))
    return false;
  return pattern[wildcard] == '*' ||
         text.find_first_not_of("0123456789", wildcard) >= text.size() - suffix.size();
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool ConsumeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Every row that is not a loop or a subquery in FROM, from SQLite 3.37 to 3.54.
constexpr std::pair<std::string_view, PlanStep::Kind> kFixedSteps[] = {
    {"USE TEMP B-TREE FOR GROUP BY", PlanStep::kGroupBySorter},
    {"USE TEMP B-TREE FOR DISTINCT", PlanStep::kDistinctSet},
    {"USE TEMP B-TREE FOR ORDER BY", PlanStep::kOrderBySorter},
    {"USE TEMP B-TREE FOR RIGHT PART OF ORDER BY", PlanStep::kOrderBySorter},
    {"USE TEMP B-TREE FOR LAST TERM OF ORDER BY", PlanStep::kOrderBySorter},
    {"USE TEMP B-TREE FOR LAST # TERMS OF ORDER BY", PlanStep::kOrderBySorter},
    {"USE TEMP B-TREE FOR *(DISTINCT)", PlanStep::kAggregateDistinctSet},
    {"USE TEMP B-TREE FOR *(ORDER BY)", PlanStep::kOther},
    {"COMPOUND QUERY", PlanStep::kCompound},
    {"MERGE (UNION)", PlanStep::kCompound},
    {"MERGE (UNION ALL)", PlanStep::kCompound},
    {"MERGE (INTERSECT)", PlanStep::kCompound},
    {"MERGE (EXCEPT)", PlanStep::kCompound},
    {"LEFT-MOST SUBQUERY", PlanStep::kOther},
    {"UNION ALL", PlanStep::kOther},
    {"UNION USING TEMP B-TREE", PlanStep::kOther},
    {"INTERSECT USING TEMP B-TREE", PlanStep::kOther},
    {"EXCEPT USING TEMP B-TREE", PlanStep::kOther},
    {"LEFT", PlanStep::kOther},
    {"RIGHT", PlanStep::kOther},
    {"SETUP", PlanStep::kOther},
    {"RECURSIVE STEP", PlanStep::kOther},
    {"SCALAR SUBQUERY #", PlanStep::kOther},
    {"LIST SUBQUERY #", PlanStep::kOther},
    {"CORRELATED SCALAR SUBQUERY #", PlanStep::kOther},
    {"CORRELATED LIST SUBQUERY #", PlanStep::kOther},
    {"REUSE SUBQUERY #", PlanStep::kOther},
    {"REUSE LIST SUBQUERY #", PlanStep::kOther},
    {"USING INDEX * FOR IN-OPERATOR", PlanStep::kOther},
    {"USING ROWID SEARCH ON TABLE * FOR IN-OPERATOR", PlanStep::kOther},
    {"BLOOM FILTER ON *=?)", PlanStep::kOther},
    {"CREATE BLOOM FILTER", PlanStep::kOther},
};

// Subqueries are numbered by their position in the text, which rewriting changes.
constexpr std::string_view kNumberedNames[] = {"(subquery-#)", "SUBQUERY #", "(join-#)"};

std::optional<std::string_view> FindNumberedName(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kNumberedNames, [&](std::string_view pattern) { return Matches(name, pattern); });
  return found != std::end(kNumberedNames) ? std::optional(*found) : std::nullopt;
}

bool IsTableName(std::string_view name, const NameTests& names) {
  if (!name.contains(' ') || FindNumberedName(name) || Matches(name, "#-ROW VALUES CLAUSE") ||
      names.is_table(name))
    return true;
  const auto is_part = [&](std::string_view part) {
    return !part.contains(' ') || names.is_table(part);
  };
  for (size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
    if (is_part(name.substr(0, dot)) && is_part(name.substr(dot + 1))) return true;
  }
  return false;
}

// Parses text such as " (ANY(a) AND b=? AND (c,d)>(?,?))", which may be empty. The catalog refuses
// column names that contain a separator.
bool ParseConstraints(std::string_view text, AccessPath& path) {
  if (text.empty()) return true;
  if (!path.is_search || !ConsumePrefix(text, " (") || !ConsumeSuffix(text, ")")) return false;
  path.constraints = text;
  const auto parse_term = [&](std::string_view term) {
    const bool is_equality = Matches(term, "*=?");
    const bool is_range = Matches(term, "*>?") || Matches(term, "*<?") || Matches(term, "(*,?)");
    path.equality_count += is_equality ? 1 : 0;
    path.has_range |= is_range;
    const bool is_skipped = !is_equality && Matches(term, "ANY(*)");
    path.skipped_field_count += is_skipped ? 1 : 0;
    return is_equality || is_range || is_skipped;
  };
  constexpr std::string_view kSeparator = " AND ";
  for (size_t end = text.find(kSeparator); end != std::string_view::npos;
       end = text.find(kSeparator, end)) {
    if (parse_term(text.substr(0, end))) {
      text.remove_prefix(std::exchange(end, 0) + kSeparator.size());
    } else {
      ++end;  // The separator is inside a column's name.
    }
  }
  return parse_term(text);
}

// Calls `visit` with each way to cut `text` before a space or at its end.
void ForEachSplit(std::string_view text,
                  absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  for (size_t end = 0; end <= text.size(); ++end) {
    if (end == text.size() || text[end] == ' ') visit(text.substr(0, end), text.substr(end));
  }
}

// Collects every reading of a loop's row.
class LoopParser {
 public:
  explicit LoopParser(const NameTests& names) : names_(names) {}

  std::vector<AccessPath> Parse(std::string_view text) && {
    AccessPath path;
    if (text == "MULTI-INDEX OR") return {{.method = AccessPath::kMultiIndexOr}};
    if (Matches(text, "INDEX #")) return {{.method = AccessPath::kOrTerm}};
    if (ConsumePrefix(text, "RIGHT-JOIN ")) {
      // The name of a subquery is not in the same form as in its loop.
      return {{.method = AccessPath::kRightJoin}};
    }
    path.is_search = ConsumePrefix(text, "SEARCH ");
    if (!path.is_search && !ConsumePrefix(text, "SCAN ")) return {};
    if (text == "CONSTANT ROW" || Matches(text, "# CONSTANT ROW") ||
        Matches(text, "# CONSTANT ROWS"))
      readings_.push_back({.method = AccessPath::kConstantRows, .table = std::string(text)});

    ParseTable(text, path);
    path.is_left_join = ConsumeSuffix(text, " LEFT-JOIN");
    if (path.is_left_join) ParseTable(text, path);
    return std::move(readings_);
  }

 private:
  void ParseTable(std::string_view text, const AccessPath& common) {
    ForEachSplit(text, [&](std::string_view name, std::string_view rest) {
      if (!IsTableName(name, names_)) return;
      AccessPath path = common;
      path.table = FindNumberedName(name).value_or(name);
      path.is_semi_join = ConsumePrefix(rest, " EXISTS");
      ParseMethod(rest, std::move(path));
    });
  }

  void ParseMethod(std::string_view text, AccessPath path) {
    if (text.empty() || ConsumePrefix(text, " VIRTUAL TABLE INDEX ")) {
      // The module's own text follows, so the reading without the suffix is dropped.
      if (!path.is_left_join && text.ends_with(" LEFT-JOIN")) return;
      path.method = text.empty() ? AccessPath::kFullScan : AccessPath::kVirtualTable;
      path.constraints = text;
      path.is_search =
          false;  // A lone min() or max() is called a search even if it reads every row.
      return readings_.push_back(std::move(path));
    }
    path.is_covering = ConsumePrefix(text, " USING COVERING INDEX ");
    if (path.is_covering || ConsumePrefix(text, " USING INDEX ")) return ParseIndex(text, path);

    path.is_partial = ConsumePrefix(text, " USING AUTOMATIC PARTIAL COVERING INDEX");
    if (path.is_partial || ConsumePrefix(text, " USING AUTOMATIC COVERING INDEX")) {
      path.method = AccessPath::kAutomaticIndex;
    } else if (ConsumePrefix(text, " USING INTEGER PRIMARY KEY")) {
      path.method = AccessPath::kRowid;
    } else if (ConsumePrefix(text, " USING PRIMARY KEY")) {
      path.method = AccessPath::kPrimaryKey;
    } else {
      return;
    }
    if (ParseConstraints(text, path)) readings_.push_back(std::move(path));
  }

  void ParseIndex(std::string_view text, const AccessPath& common) {
    ForEachSplit(text, [&](std::string_view name, std::string_view rest) {
      AccessPath path = common;
      path.method = AccessPath::kIndex;
      path.index = name;
      if (ParseConstraints(rest, path) && (!name.contains(' ') || names_.is_index(name)))
        readings_.push_back(std::move(path));
    });
  }

  const NameTests& names_;
  std::vector<AccessPath> readings_;
};

PlanStep ParseSubquery(PlanStep::Kind kind, std::string_view name) {
  const std::optional<std::string_view> pattern = FindNumberedName(name);
  PlanStep step{.kind = kind, .name = std::string(pattern.value_or(name))};
  if (pattern && !pattern->starts_with("(join")) {
    const std::string_view digits = name.substr(pattern->find('#'));
    std::from_chars(digits.data(), digits.data() + digits.size(), step.subquery_number.emplace());
  }
  return step;
}

void AddNamesWithSpaces(std::string_view sql, std::vector<std::string>& names) {
  Tokenizer tokens(sql);
  for (Token token = tokens.Next(); token.kind != Token::kEnd; token = tokens.Next()) {
    if (token.IsName() && token.text.contains(' ')) names.push_back(Unquote(token.text));
  }
}

}  // namespace

bool AccessPath::HasSameOrder(const AccessPath& other) const {
  AccessPath same = other;
  same.is_covering = is_covering;
  return *this == same;
}

bool AccessPath::ReadsTable(std::string_view name, std::string_view alias) const {
  if (is_semi_join) return false;
  if (!alias.empty()) return IsSameName(table, alias);
  if (name.empty()) return std::ranges::contains(kNumberedNames, table);
  const size_t start = table.size() - std::min(table.size(), name.size());
  return IsSameName(std::string_view(table).substr(start), name) &&
         (start == 0 || table[start - 1] == '.');
}

std::string AccessPath::ToString() const {
  static constexpr std::string_view kMethods[] = {"",
                                                  " USING INTEGER PRIMARY KEY",
                                                  " USING PRIMARY KEY",
                                                  " USING INDEX ",
                                                  " USING AUTOMATIC INDEX",
                                                  " VIRTUAL TABLE",
                                                  "",
                                                  "MULTI-INDEX OR",
                                                  "OR TERM",
                                                  "RIGHT-JOIN"};
  if (method >= kMultiIndexOr) return std::string(kMethods[method]);
  return std::format("{} {}{}{}{}{}", is_search ? "SEARCH" : "SCAN", table,
                     is_covering ? " USING COVERING INDEX " : kMethods[method], index,
                     is_search && !constraints.empty() ? std::format(" ({})", constraints) : "",
                     is_left_join ? " LEFT-JOIN" : "");
}

PlanStep ParsePlanStep(std::string_view text, const NameTests& names) {
  for (const auto& [pattern, kind] : kFixedSteps) {
    if (Matches(text, pattern)) return {.kind = kind};
  }
  if (ConsumePrefix(text, "CO-ROUTINE ")) return ParseSubquery(PlanStep::kCoroutine, text);
  if (ConsumePrefix(text, "MATERIALIZE ")) return ParseSubquery(PlanStep::kMaterialization, text);

  std::vector<AccessPath> readings = LoopParser(names).Parse(text);
  if (readings.size() != 1) {
    ThrowFallback(FallbackCode::kUnrecognisedPlan,
                  std::format("SQLite's plan has {} step: {}.",
                              readings.empty() ? "an unrecognised" : "an ambiguous", text));
  }
  return {.kind = PlanStep::kLoop, .loop = std::move(readings[0])};
}

std::vector<PlanStep> ExplainQueryPlan(sqlite3* db, const std::string& sql,
                                       const Arguments& arguments,
                                       const std::vector<std::string_view>& views) {
  std::vector<std::string> table_names;
  AddNamesWithSpaces(sql, table_names);
  for (const std::string_view view : views) AddNamesWithSpaces(view, table_names);
  const auto is_table = [&](std::string_view name) {
    return std::ranges::any_of(table_names,
                               [&](const std::string& other) { return IsSameName(name, other); });
  };
  const auto is_index = [&](std::string_view name) {
    return PrepareQuery(db, std::format("PRAGMA index_xinfo({})", QuoteText(std::string(name))))
        .Step();
  };

  return RunMetadataQuery("its plan", [&] {
    enum { kId, kParent, kText = 3 };
    // If a bound value could change the plan, the first step prepares the statement again.
    Statement row(db, "EXPLAIN QUERY PLAN " + sql);
    row.Bind(arguments);
    std::vector<PlanStep> steps;
    while (row.Step()) {
      PlanStep& step = steps.emplace_back(ParsePlanStep(row.Text(kText), {is_table, is_index}));
      step.id = static_cast<int>(row.Integer(kId));
      step.parent = static_cast<int>(row.Integer(kParent));
    }
    return steps;
  });
}

}  // namespace hashagg
