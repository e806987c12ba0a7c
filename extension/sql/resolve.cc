#include "extension/sql/resolve.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/depth.h"
#include "extension/sql/expand.h"
#include "extension/sql/lookup.h"
#include "extension/sql/order_terms.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

// SQLite's own limit on the items of one FROM clause.
constexpr size_t kMaxSources = 200;
// The Lookup steps consumed per source column, in addition to the length of its name.
constexpr size_t kStepsPerColumn = 4;

using ColumnProvider = absl::FunctionRef<std::vector<SourceColumn>(const TableRef&)>;

// Nodes refer to each other through const pointers, but the resolver may modify the whole tree.
template <typename Node>
Node& CastToMutable(const Node& node) {
  return const_cast<Node&>(node);
}

bool IsSameBinding(const Binding& a, const Binding& b) {
  return a.kind == b.kind && a.core == b.core && a.source == b.source && a.index == b.index &&
         a.merged == b.merged;
}

// Returns the columns of `select` as a subquery. Non-empty `names` override its column names.
std::vector<SourceColumn> GetSubqueryColumns(const Select& select,
                                             std::vector<std::string> names = {}) {
  const std::vector<ResultColumn>& results = select.cores[0]->results;
  if (names.empty()) {
    for (const ResultColumn& result : results) names.push_back(result.name);
  }
  if (names.size() != results.size())
    ThrowFallback(FallbackCode::kUnsupportedSyntax, "A CTE declares ", names.size(),
                  " column names for ", results.size(), " result columns.");
  for (size_t i = 0; i < names.size(); ++i) {
    if (IsBooleanName(names[i])) names[i] = MakeNumberedName(i);
  }
  std::vector<SourceColumn> columns;
  for (std::string& name : DeduplicateNames(std::move(names))) columns.push_back({std::move(name)});
  return columns;
}

class Resolver {
 public:
  Resolver(const Query& query, ColumnProvider get_columns, RowidPredicate has_rowid)
      : lookup_(query.text.size(), has_rowid), get_columns_(get_columns) {}

  void Run(Select& select) {
    ResolveSelect(select, nullptr);
    CountUses();
  }

 private:
  // SQLite resolves the body of a CTE again at each reference, so a free name in the body may bind
  // differently each time. Here the first reference binds it, and the others must bind identically.
  struct CteState {
    bool finished = false;
    int height = 0;
    std::vector<const Expr*> free_names;
    std::vector<Cte*> referencing_ctes;  // Per reference: the enclosing CTE, or null.
  };

  // A core or a CTE that is being resolved.
  struct Frame {
    SelectCore* core = nullptr;
    Cte* cte = nullptr;
  };

  void ResolveSelect(Select& select, const Scope* outer) {
    const DepthLimiter::Level level(depth_, kSelectDepth);
    for (Cte& cte : select.ctes) cte.unused = true;
    for (const std::unique_ptr<SelectCore>& core : select.cores) {
      frames_.push_back({.core = core.get()});
      ResolveCore(*core, outer);
      if (select.cores.size() == 1) ResolveOrderBy(select, outer);
      frames_.pop_back();
      CheckColumnCount(*core, select.cores[0]->results.size());
    }
    if (select.cores.size() > 1) BindCompoundOrderBy(select, lookup_);
    ResolveExpr(select.limit, {});
    ResolveExpr(select.offset, {});
  }

  static void CheckColumnCount(const SelectCore& core, size_t column_count) {
    if (core.results.size() != column_count || core.more_values.size() % column_count != 0) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax,
                    "A compound operand or VALUES row does not have the expected ", column_count,
                    " columns.");
    }
  }

  void ResolveCore(SelectCore& core, const Scope* outer) {
    ResolveSources(core, core.from, outer);
    ExpandStars(core, lookup_);
    Scope scope{&core, core.from, Scope::kHidden, outer};
    for (size_t i = 0; i < core.results.size(); ++i) {
      ResultColumn& result = core.results[i];
      if (IsBooleanName(result.name)) result.name = MakeNumberedName(i);
      if (!result.expr->span.empty()) ResolveExpr(result.expr, scope);
    }
    for (const ExprPtr& value : core.more_values) ResolveExpr(value, scope);

    scope.aliases = Scope::kUncertain;
    for (const Window& window : core.windows) {
      ForEachOperand(window, [&](const Expr& part) { ResolveExpr(CastToMutable(part), scope); });
    }

    scope.aliases = Scope::kVisible;
    ResolveConstraints(core.from, scope);
    ResolveExpr(core.where, scope);
    ResolveExpr(core.having, scope);

    scope.outer_is_uncertain = true;
    for (const ExprPtr& term : core.group_by) {
      if (!BindOrdinal(*term, core)) ResolveExpr(term, scope);
    }
  }

  void ResolveOrderBy(Select& select, const Scope* outer) {
    const SelectCore& core = *select.cores[0];
    const Scope scope{&core, core.from, Scope::kVisible, outer, /*outer_is_uncertain=*/true};
    for (OrderTerm& term : select.order_by) {
      if (!BindOrdinalOrAlias(*term.expr, core, lookup_)) ResolveExpr(term.expr, scope);
    }
  }

  // SQLite treats a parenthesized join as a subquery, so sibling items and aliases are not visible.
  void ResolveConstraints(std::vector<TableRef>& items, const Scope& scope) {
    for (TableRef& item : items) {
      for (const ExprPtr& argument : item.arguments) ResolveExpr(argument, scope);
      ResolveExpr(item.on, scope);
      ResolveConstraints(item.items, {scope.core, item.items, Scope::kHidden, scope.outer});
    }
  }

  void ResolveExpr(const ExprPtr& expr, const Scope& scope) {
    if (expr) ResolveExpr(*expr, scope);
  }

  void ResolveExpr(Expr& expr, const Scope& scope) {
    const DepthLimiter::Level level(depth_);
    if (expr.kind == Expr::kName) return BindName(expr, scope);
    ForEachOperand(expr, [&](const Expr& operand) { ResolveExpr(CastToMutable(operand), scope); });
    if (expr.select) ResolveSelect(*expr.select, &scope);
  }

  void BindName(Expr& name, const Scope& scope) {
    name.binding = lookup_.Find(name, &scope);
    if (name.binding.kind == Binding::kUnresolved) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The name \"", name.name,
                    "\" is unknown or ambiguous.");
    }
    RecordReference(name);
  }

  // Marks each core between `name` and its definition as correlated, and adds `name` to the free
  // names of each CTE between them.
  void RecordReference(const Expr& name) {
    const SelectCore* owner = name.binding.core;
    for (size_t i = frames_.size(); i-- > 0;) {
      const Frame& frame = frames_[i];
      lookup_.ConsumeSteps(1);
      if (frame.cte != nullptr) {
        ctes_[frame.cte].free_names.push_back(&name);
      } else if (frame.core == owner) {
        return;
      } else if (owner != nullptr) {
        frame.core->correlated = true;
      }
    }
  }

  void ResolveSources(const SelectCore& core, std::vector<TableRef>& items, const Scope* outer) {
    if (items.size() > kMaxSources)
      ThrowFallback(FallbackCode::kQueryTooLarge, "A FROM clause has ", items.size(),
                    " items, above the limit of ", kMaxSources, ".");
    for (TableRef& item : items) {
      if (item.kind == TableRef::kJoin) {
        const DepthLimiter::Level level(depth_, kSelectDepth);
        ResolveSources(core, item.items, outer);
      } else if (item.kind == TableRef::kSubquery) {
        ResolveSelect(*item.select, outer);
        item.columns = GetSubqueryColumns(*item.select);
      } else if (item.cte = lookup_.FindCte(*core.parent, item); item.cte != nullptr) {
        ResolveCteReference(CastToMutable(*item.cte), outer);
        item.columns = GetSubqueryColumns(*item.cte->select, item.cte->column_names);
      } else {
        item.columns = get_columns_(item);
      }
      for (const SourceColumn& column : item.columns) {
        lookup_.ConsumeSteps(kStepsPerColumn + column.name.size());
      }
    }
    EquateColumns(core, items, lookup_);
  }

  void ResolveCteReference(Cte& cte, const Scope* outer) {
    const auto [entry, is_new] = ctes_.try_emplace(&cte);
    CteState& state = entry->second;
    if (!is_new && !state.finished) return RecordRecursion(cte);
    state.referencing_ctes.push_back(FindInnermostCte());
    const DepthLimiter::Level level(depth_, state.height);
    if (!is_new) return CheckFreeNames(cte, state, outer);
    cte.unused = false;
    frames_.push_back({.cte = &cte});
    ResolveSelect(*cte.select, outer);
    frames_.pop_back();
    state.height = level.height();
    state.finished = true;
    finished_ctes_.push_back(&cte);
  }

  Cte* FindInnermostCte() const {
    const auto frame = std::find_if(frames_.rbegin(), frames_.rend(),
                                    [](const Frame& frame) { return frame.cte != nullptr; });
    return frame == frames_.rend() ? nullptr : frame->cte;
  }

  // A CTE may reference itself only in the FROM clause of one of its cores other than the first.
  void RecordRecursion(Cte& cte) {
    const SelectCore* referrer = frames_.back().core;
    if (referrer->parent != cte.select.get() || referrer == cte.select->cores[0].get()) {
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The CTE \"", cte.name, "\" is circular.");
    }
    cte.recursive = true;
  }

  void CheckFreeNames(const Cte& cte, const CteState& state, const Scope* outer) {
    for (const Expr* name : state.free_names) {
      if (!IsSameBinding(name->binding, lookup_.Find(*name, outer))) {
        ThrowFallback(FallbackCode::kUnsupportedSyntax, "The CTE \"", cte.name,
                      "\" resolves the name \"", name->name,
                      "\" differently at different references.");
      }
      RecordReference(*name);
    }
  }

  // A CTE finishes after those that it references, so reverse order counts each referrer first.
  void CountUses() {
    std::ranges::reverse(finished_ctes_);
    for (Cte* cte : finished_ctes_) {
      int64_t uses = 0;
      for (const Cte* referrer : ctes_[cte].referencing_ctes)
        uses += referrer == nullptr ? 1 : referrer->uses;
      cte->uses = static_cast<int>(std::min<int64_t>(uses, std::numeric_limits<int>::max()));
    }
  }

  Lookup lookup_;
  ColumnProvider get_columns_;
  // Tracks the depth as if each CTE were inlined at its references.
  DepthLimiter depth_{2 * kMaxDepth};
  std::vector<Frame> frames_;
  HashMap<const Cte*, CteState> ctes_;
  std::vector<Cte*> finished_ctes_;
};

}  // namespace

void Resolve(Query& query, ColumnProvider get_columns, RowidPredicate has_rowid) {
  Resolver(query, get_columns, has_rowid).Run(*query.select);
}

}  // namespace hashagg
