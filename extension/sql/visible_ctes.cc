#include "extension/sql/visible_ctes.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>

#include "core/common/fallback.h"
#include "core/common/hash_map.h"
#include "extension/sql/names.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

bool Encloses(const Select* select, const SelectCore& core) {
  const Select* ancestor = core.parent;
  while (ancestor != nullptr && ancestor != select) ancestor = ancestor->parent;
  return ancestor != nullptr;
}

class CteCollector {
 public:
  explicit CteCollector(const SelectCore& core) : core_(core) {}

  std::vector<const Cte*> Collect() {
    AddSources(core_);
    AddSubqueries(core_);
    if (const Select& select = *core_.parent; select.cores.size() == 1) {
      for (const OrderTerm& term : select.order_by) AddSubqueries(*term.expr);
      if (select.limit) AddSubqueries(*select.limit);
      if (select.offset) AddSubqueries(*select.offset);
    }
    // AddSubqueries() appends to `ctes_`, which invalidates iterators.
    for (size_t index = 0; index < ctes_.size();) AddSubqueries(*ctes_[index++]->select);

    for (const Cte* cte : ctes_) {
      if (!names_.insert(FoldName(cte->name)).second) {
        ThrowFallback(FallbackCode::kUnsupportedSyntax, "The name \"", cte->name,
                      "\" refers to two different tables or CTEs in the query.");
      }
    }
    std::ranges::sort(ctes_, {}, [](const Cte* cte) { return cte->span.begin; });
    return std::move(ctes_);
  }

 private:
  template <typename Node>
  void AddSubqueries(const Node& node) {
    ForEachSelect(node, [&](const Select& select) {
      for (const std::unique_ptr<SelectCore>& core : select.cores) AddSources(*core);
    });
  }

  void AddSources(const SelectCore& core) {
    ForEachSource(core, [&](const TableRef& source) {
      if (source.cte != nullptr) {
        AddCte(*source.cte);
      } else if (source.kind == TableRef::kTable && source.schema.empty()) {
        names_.insert(FoldName(source.name));
      }
    });
  }

  void AddCte(const Cte& cte) {
    if (!Encloses(cte.select->parent, core_) || !seen_.insert(&cte).second) return;
    if (Encloses(cte.select.get(), core_))
      ThrowFallback(FallbackCode::kUnsupportedSyntax, "The query is a step of the recursive CTE \"",
                    cte.name, "\".");
    ctes_.push_back(&cte);
  }

  const SelectCore& core_;
  std::vector<const Cte*> ctes_;
  HashSet<const Cte*> seen_;
  HashSet<std::string> names_;  // Table names that a CTE must not shadow.
};

}  // namespace

std::vector<const Cte*> CollectVisibleCtes(const SelectCore& core) {
  return CteCollector(core).Collect();
}

}  // namespace hashagg
