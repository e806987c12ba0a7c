// Takes arbitrary bytes through every stage of the syntax layer.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "core/common/fallback.h"
#include "extension/sql/grouping_sets.h"
#include "extension/sql/parser.h"
#include "extension/sql/printer.h"
#include "extension/sql/resolve.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/views.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

using Replacement = std::optional<std::string>;

// The names that the suites use most, so that their queries resolve.
std::vector<SourceColumn> GetStubColumns(const TableRef& table) {
  if (table.name == "u") return {{"a"}, {"y"}, {"z"}};
  return {{"a"}, {"b"}, {"c"}, {"g"}, {"i"}, {"k"}, {"s"}, {"v"}, {"x"}, {"h", /*hidden=*/true}};
}

template <typename Stage>
void RunStage(Stage stage) {
  try {
    stage();
  } catch (const FallbackError&) {
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): invalid input.
  }
}

// The input serves as the body of the views too.
void CheckViewExpansion(const Query& query) {
  int views_left = 4;
  ExpandViews(query, [&](const TableRef& table) -> std::optional<View> {
    if (!table.schema.empty() || views_left-- <= 0) return std::nullopt;
    const std::string heading = table.name == "u" ? "CREATE VIEW u(a, y) AS " : "CREATE VIEW t AS ";
    return View{"main", heading + query.text};
  });
}

void PrintEveryPart(const Query& query) {
  const auto replace_column = [](const Expr& expr) {
    return expr.binding.kind == Binding::kColumn ? Replacement("c") : std::nullopt;
  };
  const Printer printer(query, {.expr = replace_column});
  printer.Print(*query.select);
  ForEachSelect(*query.select, [&](const Select& select) {
    printer.PrintCtes(select);
    printer.PrintLimit(select);
    for (const OrderTerm& term : select.order_by) printer.Print(term);
    for (const std::unique_ptr<SelectCore>& core : select.cores) {
      printer.Print(*core);
      printer.PrintFrom(*core);
      printer.PrintWindows(*core);
      printer.PrintVisibleCtes(*core);
    }
  });
}

void CheckEveryName(const Query& query) {
  Walk(*query.select, [](const Expr& expr) {
    if (expr.kind == Expr::kName && expr.binding.kind == Binding::kUnresolved) std::abort();
    EncodeCanonical(expr);
    return true;
  });
}

void RunAllStages(const std::string& text) {
  ParseQuotedString(text);
  IsBlank(text);
  HasGroupingSets(text);
  Query query = Parse(text);
  RunStage([&] { CheckViewExpansion(query); });
  Resolve(query, GetStubColumns);
  RunStage([&] { CheckEveryName(query); });
  RunStage([&] { PrintEveryPart(query); });
  const auto is_aggregate = [](const Expr& call) { return call.name == "sum"; };
  ExpandGroupingSets(query, is_aggregate, /*compound_limit=*/3);
}

}  // namespace
}  // namespace hashagg

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hashagg::RunStage([&] { hashagg::RunAllStages(std::string(data, data + size)); });
  return 0;
}
