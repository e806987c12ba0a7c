#include "extension/planner/group_outputs.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <set>

#include "extension/planner/expression_facts.h"
#include "extension/sql/canonical.h"
#include "extension/sql/compatibility_rules.h"
#include "extension/sql/walk.h"
#include "extension/sqlite/traits.h"

namespace hashagg {
namespace {

const AggregateFunction* FindAggregateFunction(const Expr& call) {
  return FindAggregate(call.name, static_cast<int>(call.operands.size()));
}

// Some hosts have the percentiles built in, and ours give the same bits. Only percentile_disc can
// differ, in the sign of a zero.
bool MatchesSqlitePercentile(const Expr& call) {
  return call.name == "median" || call.name == "percentile" || call.name == "percentile_cont";
}

Input::Reading GetReading(Collation collation) {
  return collation == Collation::kBinary ? Input::kStored : Input::kAsUtf8;
}

// Whether `column` comes from a subquery that SQLite cannot merge into a grouping.
bool IsNeverFlattened(const Expr& column) {
  for (const Expr* value = &column; IsColumn(*value);) {
    const TableRef& source = *value->binding.source;
    if (source.cte == nullptr && source.select == nullptr) break;
    const SelectCore* core = FindInnerCore(source);
    if (core == nullptr || core->distinct || !core->group_by.empty() ||
        core->parent->limit != nullptr)
      return true;
    value = core->results[value->binding.index].expr.get();
  }
  return false;
}

// Whether SQLite may put an expression in the place of `column`, when it flattens a subquery.
bool MayBeComputed(const Expr& column) {
  return FindTableColumn(column) == nullptr && !IsNeverFlattened(column);
}

// Whether `expr` is a subquery that may convert a value of the query around it. A lookup by rowid
// converts a copy.
bool IsConvertingSearch(const Expr& expr, Context& context) {
  if (expr.select == nullptr) return false;
  const SelectCore& core = *expr.select->cores[0];
  if (expr.kind == Expr::kIn || expr.select->cores.size() > 1 || !expr.select->ctes.empty() ||
      core.from.size() != 1 || !IsTable(core.from[0], context) || core.from[0].has_index_hint ||
      core.where == nullptr || core.where->kind != Expr::kBinary || core.where->name != "=" ||
      core.having != nullptr ||
      Contains(expr, [&](const Expr& node) { return &node != &expr && node.select != nullptr; }))
    return true;
  const TableLayout& layout = context.catalog().GetLayout(*context.GetRelation(core.from[0]));
  return absl::c_none_of(core.where->operands, [&](const ExprPtr& side) {
    return IsColumn(*side) && side->binding.core == &core && layout.IsRowid(side->binding.index);
  });
}

// A column is one value, however its name is written.
const Expr& FindFirstUse(const Expr& column, const GroupingAnalysis& grouping) {
  const Binding& a = column.binding;
  const auto first = absl::c_find_if(grouping.bare_columns, [&](const Expr* use) {
    const Binding& b = use->binding;
    return a.source == b.source && a.index == b.index && a.merged == b.merged;
  });
  return first == grouping.bare_columns.end() ? column : **first;
}

}  // namespace

GroupOutputs::GroupOutputs(const GroupingAnalysis& grouping, const OuterQueryProperties& outer,
                           Context& context, const Printer& source, GroupingPlan& plan,
                           ScanPlan& scan)
    : grouping_(grouping),
      outer_(outer),
      context_(context),
      source_(source),
      plan_(plan),
      scan_(scan),
      converts_in_place_(FindConversionsInPlace()) {
  std::set<std::string> seen;
  for (const Expr* call : grouping.aggregates) {
    if (IsMinMax(*call) && seen.insert(EncodeCanonical(*call)).second)
      min_max_calls_.push_back(call);
  }
  plan.spec.host = context.traits();
  AddKeys();
  if (NeedsReplay()) {
    AddBufferedRows();
  } else {
    AddAggregates();
    AddBareColumns();
  }
  RequireSingleRepresentation();
}

bool GroupOutputs::IsMinMax(const Expr& call) const {
  return call.operands.size() == 1 && (call.name == "min" || call.name == "max");
}

std::optional<size_t> GroupOutputs::FindBinaryKey(const Expr& expr) const {
  const std::optional<size_t> key = grouping_.FindKey(expr);
  return key && grouping_.keys[*key].collation == Collation::kBinary ? key : std::nullopt;
}

// To search an index or a subquery's result for a group's value, SQLite converts the value where it
// lies, and its other uses see that. A replay's outer query does the same, but only for an
// aggregate or a column with an affinity. Throws FallbackError for anything else.
bool GroupOutputs::FindConversionsInPlace() const {
  const auto is_aggregate = [&](const Expr& node) {
    return absl::c_linear_search(grouping_.aggregates, &node);
  };
  bool found = false;
  const auto check = [&](const Expr& search, const Expr& value) {
    const bool is_column = grouping_.IsOwnColumn(value);
    if (!is_column && !is_aggregate(value)) return false;
    const auto is_same = [name = EncodeCanonical(value)](const Expr* use) {
      return EncodeCanonical(*use) == name;
    };
    if (search.span.Contains(value.span) &&
        absl::c_count_if(is_column ? grouping_.bare_columns : grouping_.aggregates, is_same) == 1)
      return false;
    // Some hosts compute a result that is a key only once, before they sort.
    const bool is_in_key = absl::c_any_of(grouping_.keys, [&](const GroupingAnalysis::Key& key) {
      return Contains(*key.expr, [&](const Expr& part) { return &part == &search; });
    });
    if (grouping_.kind != GroupingAnalysis::kGroupBy ||
        (is_in_key && ProbeHost(context_.db()).key_expression_from_first_row) ||
        (is_column &&
         (grouping_.GetType(value).affinity == Affinity::kNone || MayBeComputed(value))))
      ThrowCompatibilityFallback(FallbackCode::kSearchConvertsValue, value.name);
    found = true;
    return false;
  };
  const auto check_search = [&](const Expr& search) {
    return IsConvertingSearch(search, context_) &&
           Contains(search, [&](const Expr& value) { return check(search, value); });
  };
  // Flattening brings in the searches of a subquery's results, where they share its columns.
  for (const Expr* column : grouping_.bare_columns) {
    const SelectCore* inner = FindInnerCore(*column->binding.source);
    if (inner == nullptr || IsNeverFlattened(*column)) continue;
    const Expr& value = *inner->results[column->binding.index].expr;
    const auto searches = [&](const Expr& node) {
      return IsConvertingSearch(node, context_) &&
             Contains(node, [&](const Expr& part) { return part.binding.core == inner; });
    };
    if (inner->results.size() > 1 && Contains(value, searches))
      ThrowCompatibilityFallback(FallbackCode::kSearchConvertsValue, column->name);
  }
  for (const Expr* root : grouping_.GetGroupExpressions())
    Contains(*root, check_search, is_aggregate);
  return found;
}

bool GroupOutputs::NeedsReplay() {
  // A replay calls each function as often as SQLite would, and in the same order.
  if (outer_.has_volatile_call || grouping_.has_inner_aggregate) return true;
  const auto searches_for_aggregate = [&](const Expr& node) {
    return node.kind == Expr::kIn && node.select != nullptr &&
           Contains(*node.operands[0],
                    [&](const Expr& part) { return context_.IsAggregate(part); });
  };
  if (converts_in_place_ && absl::c_any_of(grouping_.GetGroupExpressions(), [&](const Expr* expr) {
        return Contains(*expr, searches_for_aggregate);
      })) {
    return true;
  }
  if (!absl::c_all_of(grouping_.aggregates, [&](const Expr* call) { return CanCompute(*call); }))
    return true;
  const bool enclosed = outer_.reads_subtypes && !grouping_.is_statement;
  if (outer_.reads_subtypes &&
      absl::c_any_of(grouping_.GetGroupExpressions(),
                     [&](const Expr* expr) { return LeaksSubtype(*expr, enclosed); })) {
    return true;
  }
  return !IsMinMaxRowKnown() && !absl::c_all_of(grouping_.bare_columns, [&](const Expr* column) {
    return FindBinaryKey(*column).has_value();
  });
}

bool GroupOutputs::CanCompute(const Expr& call) {
  const AggregateFunction* function = FindAggregateFunction(call);
  if (function == nullptr || !call.order_by.empty()) return false;
  if (call.filter != nullptr && !function->filter_by_null) return false;
  const bool is_ours =
      context_.Describe(call).builtin
          ? function->origin == AggregateFunction::kSqlite || MatchesSqlitePercentile(call)
          : context_.OwnsAggregate(call.name, function->arguments);
  if (!is_ours || (call.distinct && call.operands.size() != 1)) return false;
  if (function->conversion != kToSummand && !function->conversion.empty() &&
      !context_.traits().has_default_real_precision)
    return false;
  if (function->conversion == kToJson && !CanQuote(*call.operands.back())) return false;
  std::optional<Collation> collation = Collation::kBinary;
  if (call.distinct || IsMinMax(call))
    collation = FindBuiltinCollation(grouping_.GetType(*call.operands[0]).collation);
  if (!collation) return false;
  // The engine builds text, and applies collations, in UTF-8 only.
  return context_.encoding() == SQLITE_UTF8 || call.name == "count" ||
         (IsMinMax(call) && collation == Collation::kBinary) ||
         (function->conversion == kToSummand && function->origin == AggregateFunction::kSqlite &&
          !call.distinct);
}

// The engine writes only values that have no subtype as JSON, and leaves the odd one to the host.
bool GroupOutputs::CanQuote(const Expr& value) {
  if (MayHaveSubtype(value, context_)) return false;
  if (!context_.functions().Find("json_quote", 1).builtin) return false;
  context_.RequireAuthorized("json_quote", 1);
  return true;
}

// The engine drops subtypes, which only a function around such a value can notice.
bool GroupOutputs::LeaksSubtype(const Expr& expr, bool enclosed) {
  const auto may_have_one = [&](const Expr& value) {
    return FindStoredColumn(value, context_) == nullptr;
  };
  if (context_.IsAggregate(expr)) {
    // The scan computes the arguments before the point where a sorter would drop subtypes.
    bool leaks = enclosed && (expr.name.starts_with("json") ||
                              (IsMinMax(expr) && may_have_one(*expr.operands[0])));
    ForEachOperand(expr, [&](const Expr& operand) {
      leaks = leaks || (outer_.sorts_rows && LeaksSubtype(operand, false));
    });
    return leaks;
  }
  if (grouping_.IsOwnColumn(expr)) return enclosed && may_have_one(expr);
  if (IsAlias(expr)) return enclosed && LeaksSubtype(SkipAlias(expr), true);
  bool leaks = expr.select != nullptr && Contains(expr, [&](const Expr& inner) {
                 return IsAlias(inner) || (grouping_.IsOwnColumn(inner) && may_have_one(inner));
               });
  enclosed = enclosed || ReadsSubtypes(expr, context_);
  ForEachOperand(expr,
                 [&](const Expr& operand) { leaks = leaks || LeaksSubtype(operand, enclosed); });
  return leaks;
}

// A sorter holds the columns of tables. A flattened subquery's are computed afterwards.
bool GroupOutputs::KeepsSubtype(const Expr& column) const {
  if (!outer_.reads_subtypes || FindStoredColumn(column, context_) != nullptr) return false;
  if (!outer_.sorts_rows) return true;
  const Relation* relation = context_.GetRelation(*column.binding.source);
  if (relation != nullptr && relation->kind != Relation::kView) return false;
  if (relation == nullptr && IsNeverFlattened(column)) return false;
  if (outer_.reads_virtual_table)
    ThrowFallback(FallbackCode::kJsonSubtype,
                  "A function may read a subtype that a subquery takes from a virtual table.");
  return true;
}

// Bare columns follow the last min or max. With FILTER or DISTINCT the rule is stranger, and SQLite
// may reorder the calls for a window, or drop a subquery's ORDER BY with the calls in it.
bool GroupOutputs::IsMinMaxRowKnown() const {
  if (min_max_calls_.empty()) return true;
  if (absl::c_any_of(min_max_calls_,
                     [](const Expr* call) { return call->filter != nullptr || call->distinct; }))
    return false;
  // SQLite takes each copy of a call with a subquery, such as an alias makes, for another call.
  if (min_max_calls_.size() > 1 && absl::c_any_of(min_max_calls_, [](const Expr* call) {
        return Contains(*call, [](const Expr& node) { return node.select != nullptr; });
      }))
    return false;
  if (grouping_.has_window && (min_max_calls_.size() > 1 || !grouping_.core.windows.empty()))
    return false;
  const auto calls_min_max = [&](const OrderTerm& term) {
    return Contains(
        *term.expr, [&](const Expr& node) { return node.kind == Expr::kCall && IsMinMax(node); },
        IsAlias);
  };
  const bool keeps_order = grouping_.is_statement && grouping_.kind == GroupingAnalysis::kGroupBy;
  return keeps_order || !grouping_.owns_tail ||
         absl::c_none_of(grouping_.select.order_by, calls_min_max);
}

int GroupOutputs::AddInput(const Expr* expr, Input::Reading reading, const Expr* condition) {
  if (expr != nullptr && IsColumn(*expr)) expr = &FindFirstUse(*expr, grouping_);
  std::string sql = expr != nullptr ? source_.Print(*expr) : "1";
  if (condition != nullptr)
    sql = absl::StrCat("CASE WHEN ", source_.Print(*condition), " THEN ", sql, " END");
  if (context_.encoding() == SQLITE_UTF8) reading = Input::kStored;
  return scan_.Add(
      {.sql = std::move(sql), .expr = expr, .condition = condition, .reading = reading});
}

size_t GroupOutputs::AddAggregate(const AggregateSpec& aggregate) {
  std::vector<AggregateSpec>& all = plan_.spec.aggregates;
  const auto index = static_cast<size_t>(absl::c_find(all, aggregate) - all.begin());
  if (index == all.size()) all.push_back(aggregate);
  return plan_.spec.keys.size() + index;
}

void GroupOutputs::Substitute(const Expr& expr, const GroupColumn& column) {
  const auto same = absl::c_find_if(plan_.columns, [&](const GroupColumn& other) {
    return other.index == column.index && other.replayed == column.replayed &&
           other.type.affinity == column.type.affinity &&
           other.type.collation == column.type.collation &&
           other.type.explicit_collation == column.type.explicit_collation;
  });
  plan_.column_by_expr[&expr] = same - plan_.columns.begin();
  if (same == plan_.columns.end()) plan_.columns.push_back(column);
}

void GroupOutputs::AddKeys() {
  for (const GroupingAnalysis::Key& key : grouping_.keys) {
    plan_.spec.keys.push_back(
        {AddInput(&SkipAlias(*key.expr), GetReading(key.collation)), key.collation});
  }

  // A result that is a computed key need not be computed again from bare columns. Newer hosts do
  // not compute it again either, which shows if the second time could differ.
  const bool host_reuses_keys = ProbeHost(context_.db()).key_expression_from_first_row;
  if (!min_max_calls_.empty() || grouping_.has_inner_aggregate ||
      ((outer_.has_volatile_call || converts_in_place_) && !host_reuses_keys))
    return;
  if (outer_.reads_subtypes && !grouping_.is_statement) return;
  for (const ResultColumn& result : grouping_.core.results) {
    const Expr& expr = *result.expr;
    const std::optional<size_t> key = FindBinaryKey(expr);
    const bool read_by_alias =
        outer_.reads_subtypes && result.alias.has_value() &&
        grouping_.GetGroupExpressions().size() > grouping_.core.results.size();
    // SQLite derives the affinity of a compound's column from the operators in all of its arms. The
    // call that stands for a key may give any type, as only another call may.
    const bool affects_compound = grouping_.select.cores.size() > 1 &&
                                  grouping_.select.role != Select::kStatement &&
                                  expr.kind != Expr::kCall;
    if (key && !IsColumn(expr) && !read_by_alias && !affects_compound &&
        (host_reuses_keys || !LeaksSubtype(expr, false)) &&
        !Contains(expr, [](const Expr& node) { return node.select != nullptr; }) &&
        Contains(expr, IsColumn)) {
      Substitute(expr, {grouping_.GetType(expr), *key});
    }
  }
}

void GroupOutputs::AddAggregates() {
  for (const Expr* call : grouping_.aggregates) {
    context_.RequireAuthorized(call->name, static_cast<int>(call->operands.size()));
    AggregateSpec aggregate{FindAggregateFunction(*call)};
    if (call->distinct || IsMinMax(*call)) {
      aggregate.collation =
          context_.collations.RequireBuiltin(grouping_.GetType(*call->operands[0]).collation);
    }
    if (call->distinct && !IsMinMax(*call)) aggregate.rows = AggregateSpec::kDistinct;
    const Input::Reading reading = aggregate.function->conversion == kToSummand
                                       ? Input::kAsSummand
                                       : GetReading(aggregate.collation);
    const Expr* condition = call->filter.get();
    for (const ExprPtr& operand : call->operands) {
      aggregate.arguments.push_back(
          AddInput(operand.get(), reading, std::exchange(condition, nullptr)));
    }
    if (condition != nullptr)
      aggregate.arguments.push_back(AddInput(nullptr, Input::kStored, condition));
    const size_t index = AddAggregate(aggregate);
    Substitute(*call, {grouping_.GetType(*call), index});
    if (!min_max_calls_.empty() && call == min_max_calls_.back() &&
        !grouping_.bare_columns.empty() && IsMinMaxRowKnown()) {
      plan_.spec.min_max_aggregate_index = index - plan_.spec.keys.size();
    }
  }
}

void GroupOutputs::AddBareColumns() {
  std::set<const Expr*> unneeded;
  for (const ResultColumn& result : grouping_.core.results) {
    if (plan_.FindColumn(*result.expr))
      Walk(*result.expr, [&](const Expr& part) { return unneeded.insert(&part).second; });
  }
  const AggregateSpec::Rows rows =
      plan_.spec.min_max_aggregate_index ? AggregateSpec::kMinMaxRows : AggregateSpec::kFirst;
  for (const Expr* column : grouping_.bare_columns) {
    if (unneeded.contains(column)) continue;
    if (grouping_.kind == GroupingAnalysis::kUngrouped &&
        FindStoredColumn(*column, context_) == nullptr)
      ThrowCompatibilityFallback(FallbackCode::kBareColumnWithoutRows, column->name);
    const std::optional<size_t> key = FindBinaryKey(*column);
    const size_t index =
        key ? *key
            : AddAggregate({&GetLatestValueAggregate(), {AddInput(column, Input::kStored)}, rows});
    Substitute(*column, {grouping_.GetType(*column), index});
  }
}

// As SQLite's sorter does, this keeps the columns and leaves every expression for later.
void GroupOutputs::AddBufferedRows() {
  AggregateSpec rows{&GetBufferedRowsAggregate()};
  const auto buffer = [&](int input) {
    const auto index =
        static_cast<size_t>(absl::c_find(rows.arguments, input) - rows.arguments.begin());
    if (index == rows.arguments.size()) rows.arguments.push_back(input);
    return index;
  };
  for (const Expr* root : grouping_.GetGroupExpressions()) {
    if (plan_.FindColumn(*root)) continue;
    Walk(*root, [&](const Expr& expr) {
      if (!grouping_.IsOwnColumn(expr)) return true;
      GroupColumn column{grouping_.GetType(expr), buffer(AddInput(&expr, Input::kStored)), true};
      if (KeepsSubtype(expr)) {
        context_.RequireAuthorized(kSubtypeFunction, 1);
        const std::string sql = absl::StrCat(kSubtypeFunction, "(", source_.Print(expr), ")");
        column.subtype = buffer(scan_.Add({.sql = sql, .expr = &expr, .is_subtype = true}));
      }
      Substitute(expr, column);
      return true;
    });
  }
  if (rows.arguments.empty()) buffer(AddInput(nullptr, Input::kStored));
  plan_.buffered_rows = AddAggregate(rows);
}

// Where SQLite's answer would depend on which of 1 and 1.0 a row holds in a way that we do not
// imitate, the engine checks that no group has both.
void GroupOutputs::RequireSingleRepresentation() {
  bool& is_required = plan_.spec.requires_single_representation;
  is_required = grouping_.having_may_split_groups || outer_.may_be_filtered ||
                (!plan_.buffered_rows && !IsMinMaxRowKnown());
  const bool follows_min_max = !min_max_calls_.empty() || grouping_.has_inner_aggregate;
  for (const GroupingAnalysis::Key& key : grouping_.keys) {
    const bool is_binary = key.collation == Collation::kBinary;
    if (!is_binary && grouping_.kind == GroupingAnalysis::kDistinct && outer_.may_be_filtered) {
      ThrowCompatibilityFallback(FallbackCode::kFilteredDistinct, source_.Print(*key.expr));
    }
    const Expr& value = SkipCollate(SkipAlias(SkipCollate(*key.expr)));
    if (follows_min_max && ProbeHost(context_.db()).key_expression_from_first_row &&
        FindStoredColumn(value, context_) == nullptr) {
      if (!is_binary || outer_.has_volatile_call) {
        ThrowCompatibilityFallback(FallbackCode::kComputedKeyWithMinMax, source_.Print(value));
      }
      is_required = true;
    }
  }
}

}  // namespace hashagg
