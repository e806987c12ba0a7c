#include "extension/sql/walk.h"

namespace hashagg {
namespace {

using ExprVisitor = absl::FunctionRef<void(const Expr&)>;
using SelectVisitor = absl::FunctionRef<void(const Select&)>;

// Calls `expr` and `select` for the outermost expressions and selects within a node.
struct ChildVisitor {
  void Visit(const ExprPtr& child) const {
    if (child) expr(*child);
  }

  void Visit(const OrderTerm& term) const { Visit(term.expr); }
  void Visit(const ResultColumn& result) const { Visit(result.expr); }
  void Visit(const std::unique_ptr<SelectCore>& core) const { Visit(*core); }
  void Visit(const Window& window) const { ForEachOperand(window, expr); }

  void Visit(const Expr& parent) const {
    ForEachOperand(parent, expr);
    if (parent.select) select(*parent.select);
  }

  void Visit(const TableRef& source) const {
    Visit(source.arguments);
    if (source.select) select(*source.select);
    Visit(source.items);
    Visit(source.on);
    for (const auto& [left, right] : source.equated) {
      Visit(left);
      Visit(right);
    }
  }

  void Visit(const SelectCore& core) const {
    Visit(core.results);
    Visit(core.more_values);
    Visit(core.from);
    Visit(core.where);
    Visit(core.group_by);
    Visit(core.having);
    Visit(core.windows);
  }

  void Visit(const Select& parent) const {
    for (const Cte& cte : parent.ctes) {
      if (!cte.unused) select(*cte.select);
    }
    Visit(parent.cores);
    Visit(parent.order_by);
    Visit(parent.limit);
    Visit(parent.offset);
  }

  template <typename Node>
  void Visit(const std::vector<Node>& nodes) const {
    for (const Node& node : nodes) Visit(node);
  }

  ExprVisitor expr;
  SelectVisitor select;
};

template <typename Node>
void WalkChildren(const Node& node, absl::FunctionRef<bool(const Expr&)> visit) {
  const auto descend = [&](const auto& child) { Walk(child, visit); };
  ChildVisitor{descend, descend}.Visit(node);
}

template <typename Node>
void ForEachSelectBelow(const Node& node, SelectVisitor visit) {
  const auto descend = [&](const auto& child) { ForEachSelect(child, visit); };
  ChildVisitor{descend, descend}.Visit(node);
}

void ForEachItem(const std::vector<TableRef>& items,
                 absl::FunctionRef<void(const TableRef&)> visit) {
  for (const TableRef& item : items) {
    visit(item);
    ForEachItem(item.items, visit);
  }
}

void AddConjuncts(const Expr& expr, std::vector<const Expr*>& terms) {
  if (expr.kind != Expr::kBinary || expr.name != "and") return terms.push_back(&expr);
  for (const ExprPtr& operand : expr.operands) AddConjuncts(*operand, terms);
}

}  // namespace

void ForEachOperand(const Expr& expr, ExprVisitor visit) {
  for (const ExprPtr& operand : expr.operands) visit(*operand);
  for (const OrderTerm& term : expr.order_by) visit(*term.expr);
  if (expr.filter) visit(*expr.filter);
  if (expr.over) ForEachOperand(*expr.over, visit);
}

void ForEachOperand(const Window& window, ExprVisitor visit) {
  for (const ExprPtr& key : window.partition_by) visit(*key);
  for (const OrderTerm& term : window.order_by) visit(*term.expr);
  for (const ExprPtr& bound : window.frame_bounds) visit(*bound);
}

void Walk(const Expr& expr, absl::FunctionRef<bool(const Expr&)> visit) {
  if (visit(expr)) WalkChildren(expr, visit);
}

void Walk(const TableRef& source, absl::FunctionRef<bool(const Expr&)> visit) {
  WalkChildren(source, visit);
}

void Walk(const SelectCore& core, absl::FunctionRef<bool(const Expr&)> visit) {
  WalkChildren(core, visit);
}

void Walk(const Select& select, absl::FunctionRef<bool(const Expr&)> visit) {
  WalkChildren(select, visit);
}

bool ContainsExpr(const Expr& expr, absl::FunctionRef<bool(const Expr&)> predicate) {
  bool found = false;
  Walk(expr, [&](const Expr& part) {
    found = found || predicate(part);
    return !found;
  });
  return found;
}

void ForEachSelect(const Select& select, SelectVisitor visit) {
  ForEachSelectBelow(select, visit);
  visit(select);
}

void ForEachSelect(const SelectCore& core, SelectVisitor visit) { ForEachSelectBelow(core, visit); }

void ForEachSelect(const Expr& expr, SelectVisitor visit) { ForEachSelectBelow(expr, visit); }

void ForEachSource(const SelectCore& core, absl::FunctionRef<void(const TableRef&)> visit) {
  ForEachItem(core.from, visit);
}

std::vector<const Expr*> SplitConjuncts(const Expr* expr) {
  std::vector<const Expr*> terms;
  if (expr != nullptr) AddConjuncts(*expr, terms);
  return terms;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): `expr` is a node of a syntax tree.
const Expr& SkipCollate(const Expr& expr) {
  return expr.kind == Expr::kCollate ? SkipCollate(*expr.operands[0]) : expr;
}

const Expr& SkipAlias(const Expr& expr) {
  if (expr.binding.kind != Binding::kAlias) return expr;
  // The result may itself be an alias of an enclosing query.
  return SkipAlias(*expr.binding.core->results[expr.binding.index].expr);
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

}  // namespace hashagg
