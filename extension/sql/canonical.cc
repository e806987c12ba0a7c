#include "extension/sql/canonical.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "core/common/fallback.h"
#include "extension/sql/depth.h"
#include "extension/sql/names.h"
#include "extension/sql/tokenizer.h"
#include "extension/sql/walk.h"

namespace hashagg {
namespace {

constexpr size_t kMaxCanonicalLength = size_t{1} << 24;

bool IsNumber(const Expr& expr) {
  return expr.kind == Expr::kLiteral && (absl::ascii_isdigit(expr.name[0]) || expr.name[0] == '.');
}

bool IsNull(const Expr& expr) {
  return expr.kind == Expr::kLiteral && IsSameName(expr.name, "null");
}

// SQLite's parser stores the value of a literal only if it is an integer that fits in 32 bits.
std::optional<int32_t> ParseInt32Literal(const Expr& expr) {
  if (!IsNumber(expr)) return std::nullopt;
  std::string digits = FoldName(expr.name);
  std::erase(digits, '_');
  int32_t value = 0;
  const bool fits = digits.starts_with("0x") ? absl::SimpleHexAtoi(digits, &value)
                                             : absl::SimpleAtoi(digits, &value);
  return fits ? std::optional(value) : std::nullopt;
}

// Serializes a tree in prefix order. Text is length-prefixed, so the encoding is unambiguous.
class CanonicalEncoder {
 public:
  void Add(const Expr& original) {
    const DepthLimiter::Level level(depth_);
    if (output_.size() > kMaxCanonicalLength)
      ThrowFallback(FallbackCode::kQueryTooLarge, "An expression exceeds ", kMaxCanonicalLength,
                    " bytes after its aliases are expanded.");
    const Expr& expr = SkipAlias(original);
    if (expr.select || expr.over) return AddAddress('Q', &expr);
    if (expr.kind == Expr::kLiteral) return AddLiteral(expr);
    if (expr.kind == Expr::kParameter) return AddNumber('?', expr.index);
    if (expr.kind == Expr::kName) return AddName(expr);
    if (expr.kind == Expr::kBinary && expr.name.starts_with("is") && IsNull(*expr.operands[1])) {
      AddOperator(Expr::kUnary, expr.name == "is" ? "isnull" : "notnull");
      Add(*expr.operands[0]);
    } else {
      AddOperator(expr.kind, expr.kind == Expr::kCollate ? FoldName(expr.name) : expr.name);
      AddModifiers(expr);
      ForEachOperand(expr, [&](const Expr& operand) { Add(operand); });
    }
    output_ += ')';
  }

  std::string Finish() { return std::move(output_); }

 private:
  // These are not inlined, to keep the stack frames of the recursion small.
  [[gnu::noinline]] void AddNumber(char tag, int64_t number) {
    output_ += tag;
    absl::StrAppend(&output_, number, ";");
  }

  void AddAddress(char tag, const void* node) { AddNumber(tag, reinterpret_cast<intptr_t>(node)); }

  [[gnu::noinline]] void AddText(char tag, const std::string& text) {
    AddNumber(tag, static_cast<int64_t>(text.size()));
    output_ += text;
  }

  [[gnu::noinline]] void AddOperator(Expr::Kind kind, const std::string& name) {
    AddNumber('(', kind);
    AddText('O', name);
  }

  [[gnu::noinline]] void AddModifiers(const Expr& expr) {
    if (expr.negated) output_ += '!';
    if (expr.distinct) output_ += 'd';
    if (expr.has_base) output_ += 'b';
    if (expr.filter) output_ += 'f';
    for (const OrderTerm& term : expr.order_by) {
      output_ += term.descending ? '>' : '<';
      output_ += term.nulls_first.value_or(!term.descending) ? '^' : '$';
    }
  }

  [[gnu::noinline]] void AddLiteral(const Expr& expr) {
    if (const std::optional<int32_t> value = ParseInt32Literal(expr)) return AddNumber('I', *value);
    if (expr.name[0] == '\'') return AddText('S', Unquote(expr.name));
    const bool is_keyword = !IsNumber(expr) && expr.name.back() != '\'';
    AddText('L', is_keyword ? FoldName(expr.name) : expr.name);
  }

  [[gnu::noinline]] void AddName(const Expr& expr) {
    const Binding& binding = expr.binding;
    if (binding.kind == Binding::kString) return AddText('S', expr.name);
    if (binding.kind == Binding::kBoolean) return AddText('B', expr.name);
    if (binding.kind != Binding::kColumn) return AddAddress('Q', &expr);
    AddAddress('T', binding.source);
    AddNumber(binding.merged ? 'M' : 'C', binding.index);
  }

  std::string output_;
  DepthLimiter depth_{2 * kMaxDepth};
};

}  // namespace

std::string EncodeCanonical(const Expr& expr) {
  CanonicalEncoder encoder;
  encoder.Add(expr);
  return encoder.Finish();
}

std::optional<int32_t> TryGetOrdinal(const Expr& expr) {
  if (expr.kind != Expr::kUnary || (expr.name != "+" && expr.name != "-"))
    return ParseInt32Literal(expr);
  const std::optional<int32_t> value = TryGetOrdinal(*expr.operands[0]);
  return value && expr.name == "-" ? -*value : value;
}

}  // namespace hashagg
