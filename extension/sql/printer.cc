#include "extension/sql/printer.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/common/fallback.h"
#include "extension/sql/quote.h"
#include "extension/sql/visible_ctes.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

constexpr size_t kMaxGrowthFactor = 8;

// The LIMIT clause of a select.
struct Limit {
  const Select& select;
};

// An item of a FROM clause, without its ON.
struct Item {
  const TableRef& source;
};

std::string PrintQualifiedName(const Expr& name) {
  std::string text;
  if (!name.schema.empty()) absl::StrAppend(&text, QuoteName(name.schema), ".");
  if (!name.table.empty()) absl::StrAppend(&text, QuoteName(name.table), ".");
  return text + QuoteName(name.name);
}

// Returns whether an edited `result` needs an alias to preserve its name. A column reference gets
// none if the alias could capture an ORDER BY term.
bool NeedsAlias(const SelectCore& core, const ResultColumn& result) {
  const Select& select = *core.parent;
  if (result.alias || core.is_values || &core != select.cores[0].get()) return false;
  const bool is_source = select.role == Select::kFrom || select.role == Select::kCte;
  if (SkipCollate(*result.expr).kind == Expr::kName) return is_source && select.order_by.empty();
  return is_source || select.role == Select::kStatement;
}

const char* GetMaterializationHint(const Cte& cte) {
  if (cte.hint == Cte::kNotMaterialized) return "NOT MATERIALIZED ";
  return cte.hint == Cte::kMaterialized || cte.uses > 1 ? "MATERIALIZED " : "";
}

}  // namespace

// Copies one span of the text. Nodes must be added in the order in which they are written.
class Printer::Writer {
 public:
  template <typename... Nodes>
  static std::string Write(const Printer& printer, Span span, const Nodes&... nodes) {
    Writer writer(printer, span.begin);
    (writer.Add(nodes), ...);
    writer.CopyTo(span.end);
    return std::move(writer.output_);
  }

 private:
  Writer(const Printer& printer, size_t begin) : printer_(printer), position_(begin) {}

  void CopyTo(size_t end) {
    const Query& query = printer_.query_;
    auto use = std::partition_point(
        query.parameter_uses.begin(), query.parameter_uses.end(),
        [&](const ParameterUse& earlier) { return earlier.span.begin < position_; });
    for (; use != query.parameter_uses.end() && use->span.end <= end; ++use) {
      output_.append(query.text, position_, use->span.begin - position_);
      absl::StrAppend(&output_, "?", use->index);
      position_ = use->span.end;
      ++edit_count_;
    }
    output_.append(query.text, position_, end - position_);
    position_ = end;
  }

  void Insert(size_t offset, const std::string& text) {
    CopyTo(offset);
    printer_.CheckLength(output_.size() + text.size());
    output_ += text;
    ++edit_count_;
  }

  void Replace(Span span, const std::string& text) {
    Insert(span.begin, absl::StrCat(" ", text, " "));
    position_ = span.end;
  }

  template <typename Hook, typename Node>
  std::optional<std::string> CallHook(const Hook& hook, const Node& node) const {
    std::vector<const void*>& active_nodes = printer_.active_hook_nodes_;
    if (!hook || std::ranges::contains(active_nodes, &node)) return std::nullopt;
    active_nodes.push_back(&node);
    const absl::Cleanup finish = [&] { active_nodes.pop_back(); };
    return hook(node);
  }

  template <typename Hook, typename Node>
  bool ReplaceByHook(const Hook& hook, const Node& node) {
    const std::optional<std::string> text = CallHook(hook, node);
    if (text) Replace(node.span, *text);
    return text.has_value();
  }

  template <typename Node>
  void Add(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) Add(node);
  }

  template <typename Node>
  void Add(const std::unique_ptr<Node>& node) {
    if (node) Add(*node);
  }

  void Add(const OrderTerm& term) { Add(term.expr); }

  void Add(const Window& window) {
    ForEachOperand(window, [&](const Expr& part) { Add(part); });
  }

  void Add(const Cte& cte) {
    if (!cte.unused) Add(cte.select);
  }

  void Add(const Expr& expr) {
    if (ReplaceByHook(printer_.hooks_.expr, expr)) return;
    if (expr.span.empty()) return Insert(expr.span.begin, PrintQualifiedName(expr));
    ForEachOperand(expr, [&](const Expr& operand) { Add(operand); });
    if (!expr.select) return;
    if (expr.select->implied) Insert(expr.select->span.begin, "(");
    Add(*expr.select);
    if (expr.select->implied) Insert(expr.select->span.end, ")");
  }

  void Add(const Item& item) {
    if (ReplaceByHook(printer_.hooks_.source, item.source)) return;
    Add(item.source.arguments);
    Add(item.source.select);
    Add(item.source.items);
  }

  void Add(const TableRef& source) {
    Add(Item{source});
    Add(source.on);
  }

  void Add(const Select& select) {
    if (ReplaceByHook(printer_.hooks_.select, select)) return;
    Add(select.ctes);
    Add(select.cores);
    Add(select.order_by);
    Add(Limit{select});
  }

  void Add(const SelectCore& core) {
    if (ReplaceByHook(printer_.hooks_.core, core)) return;
    if (core.parent->implied) {
      Insert(core.span.begin, "SELECT * FROM ");
    } else {
      AddResults(core);
    }
    Add(core.more_values);
    Add(core.from);
    Add(core.where);
    Add(core.group_by);
    Add(core.having);
    Add(core.windows);
  }

  // The columns expanded from one star are adjacent and have the same span.
  void AddResults(const SelectCore& core) {
    for (auto first = core.results.begin(); first != core.results.end();) {
      const auto last = std::find_if(first, core.results.end(), [&](const ResultColumn& result) {
        return result.span.begin != first->span.begin;
      });
      if (first->expr && first->expr->span.empty()) {
        AddStar({first, last});
      } else if (first->expr) {
        AddResult(core, *first);
      }
      first = last;
    }
  }

  void AddResult(const SelectCore& core, const ResultColumn& result) {
    CopyTo(result.span.begin);
    const size_t initial_edit_count = edit_count_;
    Add(result.expr);
    CopyTo(result.span.end);
    if (edit_count_ != initial_edit_count && NeedsAlias(core, result)) {
      Insert(result.span.end, absl::StrCat(" AS ", QuoteName(result.name)));
    }
  }

  void AddStar(std::span<const ResultColumn> columns) {
    if (!printer_.hooks_.expr) return;
    std::string list;
    bool edited = false;
    for (const ResultColumn& column : columns) {
      const std::optional<std::string> text = CallHook(printer_.hooks_.expr, *column.expr);
      edited = edited || text;
      absl::StrAppend(&list, list.empty() ? "" : ", ",
                      text ? *text : PrintQualifiedName(*column.expr), " AS ",
                      QuoteName(column.expr->name));
      printer_.CheckLength(list.size());
    }
    if (edited) Replace(columns[0].span, list);
  }

  // In `LIMIT a, b` the offset comes first.
  void Add(const Limit& clause) {
    const Select& select = clause.select;
    const bool offset_first = select.offset && select.offset->span.begin < select.limit->span.begin;
    Add(offset_first ? select.offset : select.limit);
    Add(offset_first ? select.limit : select.offset);
  }

  const Printer& printer_;
  size_t position_;
  size_t edit_count_ = 0;
  std::string output_;
};

Printer::Printer(const Query& query, Hooks hooks) : query_(query), hooks_(std::move(hooks)) {}

std::string Printer::Print(const Expr& expr) const { return Writer::Write(*this, expr.span, expr); }

std::string Printer::Print(const Select& select) const {
  return Writer::Write(*this, select.span, select);
}

std::string Printer::Print(const SelectCore& core) const {
  return Writer::Write(*this, core.span, core);
}

std::string Printer::Print(const OrderTerm& term) const {
  return Writer::Write(*this, term.span, term);
}

std::string Printer::PrintFrom(const SelectCore& core) const {
  return Writer::Write(*this, core.from_span, core.from);
}

std::string Printer::PrintItem(const TableRef& source) const {
  return Writer::Write(*this, source.span, Item{source});
}

std::string Printer::PrintWindows(const SelectCore& core) const {
  return Writer::Write(*this, core.windows_span, core.windows);
}

std::string Printer::PrintLimit(const Select& select) const {
  return Writer::Write(*this, select.limit_span, Limit{select});
}

std::string Printer::PrintCtes(const Select& select) const {
  if (select.ctes.empty()) return "";
  return Writer::Write(*this, {select.span.begin, select.ctes.back().span.end}, select.ctes) + " ";
}

std::string Printer::PrintVisibleCtes(const SelectCore& core) const {
  std::string text;
  for (const Cte* cte : CollectVisibleCtes(core)) {
    absl::StrAppend(&text, text.empty() ? "WITH " : ", ", QuoteName(cte->name),
                    QuoteNameList(cte->column_names), " AS ", GetMaterializationHint(*cte), "(",
                    Print(*cte->select), ")");
    CheckLength(text.size());
  }
  return text.empty() ? text : text + " ";
}

void Printer::CheckLength(size_t length) const {
  const size_t max_length = kMaxLength + kMaxGrowthFactor * query_.text.size();
  if (length > max_length) {
    ThrowFallback(FallbackCode::kQueryTooLarge, "The rewritten query exceeds the limit of ",
                  max_length, " bytes.");
  }
}

std::string QuoteNameList(const std::vector<std::string>& names) {
  if (names.empty()) return "";
  const auto quote = [](std::string* out, const std::string& name) { *out += QuoteName(name); };
  return absl::StrCat("(", absl::StrJoin(names, ", ", quote), ")");
}

}  // namespace hashagg
