#include "extension/planner/expression_facts.h"

#include <absl/algorithm/container.h>

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "core/expressions/scalar_function.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// Whether a subquery has no way to fail apart from its expressions.
bool IsPlainSearch(const Select& select, Context& context) {
  bool is_plain = select.cores.size() == 1 && select.limit == nullptr &&
                  absl::c_all_of(select.cores[0]->from,
                                 [&](const TableRef& source) { return IsTable(source, context); });
  Walk(select, [&](const Expr& expr) { return is_plain = is_plain && !context.IsAggregate(expr); });
  return is_plain;
}

bool NodeMayFail(const Expr& expr, Context& context) {
  if (expr.select != nullptr) return !IsPlainSearch(*expr.select, context);
  const bool is_call = GetFunctionCall(expr).has_value();
  if (!is_call && expr.kind != Expr::kBinary) return false;
  if (is_call && !context.Describe(expr).builtin) return true;

  CallSite site{.name = expr.name, .host = context.traits()};
  std::deque<std::string> texts;
  for (const ExprPtr& operand : expr.operands) {
    std::optional<Value>& argument = site.arguments.emplace_back();
    if (is_call && operand->kind == Expr::kLiteral && operand->name.starts_with('\''))
      argument = Value::Text(texts.emplace_back(Unquote(operand->name)));
  }
  if (expr.kind == Expr::kMatch) std::swap(site.arguments[0], site.arguments[1]);
  return GetFunctionProperties(expr.name).can_fail(site);
}

// Whether this node may give a value a subtype. Adds to `sources` those whose subtype it passes on.
bool MaySetSubtype(const Expr& expr, Context& context, std::vector<const Expr*>& sources) {
  if (IsColumn(expr)) {
    const Expr* definition = expr.binding.index != Binding::kRowid ? FindDefinition(expr) : nullptr;
    if (definition == nullptr || expr.binding.merged)
      return FindStoredColumn(expr, context) == nullptr;
    sources.push_back(definition);
  } else if (IsAlias(expr)) {
    sources.push_back(&SkipAlias(expr));
  } else if (expr.kind == Expr::kCast || expr.kind == Expr::kCollate ||
             (expr.kind == Expr::kUnary && expr.name == "+")) {
    sources.push_back(expr.operands[0].get());
  } else if (expr.kind == Expr::kCase) {
    for (size_t i = expr.has_base ? 2 : 1; i < expr.operands.size(); i += 2)
      sources.push_back(expr.operands[i].get());
    if (expr.has_else) sources.push_back(expr.operands.back().get());
  } else if (GetFunctionCall(expr) && !expr.negated) {
    const FunctionProperties properties = GetFunctionProperties(expr.name);
    if (properties.has(kPassesSubtype)) {
      for (const ExprPtr& operand : expr.operands) sources.push_back(operand.get());
    }
    return properties.has(kSetsSubtype) || expr.over != nullptr || !context.Describe(expr).builtin;
  }
  return expr.kind == Expr::kSubquery;
}

}  // namespace

bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> test) {
  return Contains(expr, test, [](const Expr&) { return false; });
}

bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> test,
              absl::FunctionRef<bool(const Expr&)> skip) {
  bool found = false;
  std::set<const Expr*> followed;
  std::vector<const Expr*> pending = {&expr};
  while (!found && !pending.empty()) {
    const Expr& root = *pending.back();
    pending.pop_back();
    Walk(root, [&](const Expr& node) {
      if (found || skip(node)) return false;
      if (IsAlias(node) && followed.insert(&SkipAlias(node)).second)
        pending.push_back(&SkipAlias(node));
      found = test(node);
      return !found;
    });
  }
  return found;
}

bool IsTable(const TableRef& source, Context& context) {
  const Relation* relation = context.GetRelation(source);
  return relation != nullptr && relation->kind == Relation::kTable;
}

const SelectCore* FindInnerCore(const TableRef& source) {
  const Select* select = source.cte != nullptr ? source.cte->select.get() : source.select.get();
  if (select == nullptr || select->cores.size() != 1 || select->cores[0]->is_values) return nullptr;
  return select->cores[0].get();
}

const Expr* FindDefinition(const Expr& column) {
  const SelectCore* core = FindInnerCore(*column.binding.source);
  return core == nullptr ? nullptr : core->results[column.binding.index].expr.get();
}

const Expr* FindTableColumn(const Expr& expr) {
  const Expr* column = &SkipAlias(expr);
  while (IsColumn(*column) && FindDefinition(*column) != nullptr) column = FindDefinition(*column);
  return IsColumn(*column) ? column : nullptr;
}

const Expr* FindStoredColumn(const Expr& expr, Context& context) {
  for (const Expr* column = &SkipAlias(expr); IsColumn(*column) && !column->binding.merged;) {
    const TableRef& source = *column->binding.source;
    if (const Relation* relation = context.GetRelation(source)) {
      const int index = column->binding.index;
      const bool stored = relation->kind == Relation::kTable &&
                          (index == Binding::kRowid || !relation->columns[index].is_virtual);
      return stored ? column : nullptr;
    }
    const SelectCore* core = FindInnerCore(source);
    if (core == nullptr || column->binding.index == Binding::kRowid) break;
    column = core->results[column->binding.index].expr.get();
  }
  return nullptr;
}

bool MayDefyAffinity(const Expr& expr, Context& context) {
  const Expr* column = FindTableColumn(expr);
  if (column == nullptr) return false;
  const Relation* relation = context.GetRelation(*column->binding.source);
  return relation == nullptr || relation->kind == Relation::kView;
}

bool IsVolatileCall(const Expr& expr, Context& context) {
  if (!GetFunctionCall(expr)) return false;
  const FunctionInfo function = context.Describe(expr);
  if (function.aggregate || function.deterministic) return false;
  // SQLite's others, such as changes(), hold still while a query reads.
  return !function.builtin || expr.name.starts_with("random");
}

bool VariesByRow(const Expr& expr, Context& context) {
  return IsColumn(expr) || expr.select != nullptr || expr.over != nullptr ||
         context.IsAggregate(expr) || IsVolatileCall(expr, context);
}

bool MayFail(const Expr& expr, Context& context) {
  return Contains(
      expr, [&](const Expr& node) { return NodeMayFail(node, context); },
      [&](const Expr& node) { return context.IsAggregate(node); });
}

bool ReadsSubtypes(const Expr& expr, Context& context) {
  if (!GetFunctionCall(expr)) return false;
  if (context.Describe(expr).builtin) return GetFunctionProperties(expr.name).has(kReadsSubtypes);
  // Before 3.38 the JSON functions are an extension, and so count as the application's.
  return expr.name != "json_extract" &&
         !context.OwnsAggregate(expr.name, static_cast<int>(expr.operands.size()));
}

bool MayHaveSubtype(const Expr& expr, Context& context) {
  std::set<const Expr*> visited;
  for (std::vector<const Expr*> pending = {&expr}; !pending.empty();) {
    const Expr& value = *pending.back();
    pending.pop_back();
    if (visited.insert(&value).second && MaySetSubtype(value, context, pending)) return true;
  }
  return false;
}

}  // namespace hashagg
