// Three-valued logic, and the functions that choose among their arguments.
#include <numeric>
#include <utility>

#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

bool IsTrueCondition(const Value& condition) { return condition.bits != 0; }
bool IsFalseCondition(const Value& condition) {
  return (condition.bits | (condition.type & kNull)) == 0;
}

// Each operator combines the result so far with the next argument. Where IsUndecided() is false
// for the result so far, later arguments do not matter.
struct And {
  static bool IsDecided(const Vector&) { return false; }
  static bool IsUndecided(const Value& result) { return !IsFalseCondition(result); }
  static Value Combine(const Value& a, const Value& b) {
    const int false_count = IsFalseCondition(a) + IsFalseCondition(b);
    return MakeIntegerOrNull(false_count + AreAllNonNull(a, b) > 0, false_count == 0);
  }
};

struct AndThen : And {
  static bool IsUndecided(const Value& result) { return IsTrueCondition(result); }
};

struct Or {
  static bool IsDecided(const Vector&) { return false; }
  static bool IsUndecided(const Value& result) { return !IsTrueCondition(result); }
  static Value Combine(const Value& a, const Value& b) {
    const bool is_true = (a.bits | b.bits) != 0;
    return MakeIntegerOrNull(is_true + AreAllNonNull(a, b) > 0, is_true);
  }
};

struct Coalesce {
  static bool IsDecided(const Vector& results) { return (results.types & kNull) == 0; }
  static bool IsUndecided(const Value& result) { return result.type == kNull; }
  static Value Combine(const Value& a, const Value& b) { return Choose(AreAllNonNull(a), a, b); }
};

template <typename Operator>
class LeftFold final : public ConditionalFunction {
 public:
  explicit LeftFold(const CallSite& site) : argument_count_(site.arguments.size()) {}

  Vector Evaluate(const Invocation& call) const override {
    Vector results = call.arguments[0];
    for (const Vector next : call.arguments.subspan(1)) {
      if (Operator::IsDecided(results)) break;
      results =
          MapRows(call, [=](size_t row) { return Operator::Combine(results[row], next[row]); });
    }
    return results;
  }

  Vector EvaluateLazily(const Invocation& call, BranchEvaluator evaluate_branch) const override {
    const Vector first = call.arguments[0];
    if (Operator::IsDecided(first)) return first;
    auto* const rows = call.arena.AllocateArray<uint32_t>(call.row_count);
    size_t row_count = 0;
    const Vector results = MapRows(call, [&](size_t row) {
      rows[row_count] = static_cast<uint32_t>(row);
      row_count += Operator::IsUndecided(first[row]);
      return Operator::Combine(first[row], first[row]);
    });
    if (row_count == 0) return results;
    for (size_t argument = 1; argument < argument_count_ && row_count > 0; ++argument) {
      const Vector next = evaluate_branch(argument, {rows, row_count});
      for (size_t i = 0, reached_count = std::exchange(row_count, 0); i < reached_count; ++i) {
        const uint32_t row = rows[row_count] = rows[i];
        const Value result = Operator::Combine(results[row], next[i]);
        StoreValue(call.results[row], result);
        row_count += Operator::IsUndecided(result);
      }
    }
    return CollectResults(call);
  }

 private:
  size_t argument_count_;
};

// The arguments are pairs of a condition and its result, then the result where none holds.
class Case final : public ConditionalFunction {
 public:
  explicit Case(const CallSite& site) : read_(site), else_index_(site.arguments.size() - 1) {}

  bool ReadsConstantsOnce() const override { return true; }

  Vector Evaluate(const Invocation& call) const override {
    Argument rest = read_(call, else_index_);
    for (size_t index = else_index_; index > 0; index -= 2) {
      const Argument when = read_(call, index - 2);
      const Argument then = read_(call, index - 1);
      const auto choose = [=](size_t row) {
        return Choose(IsTrueCondition(when[row]), then[row], rest[row]);
      };
      rest = {MapRows(call, choose), SIZE_MAX};
    }
    return rest.vector;
  }

  Vector EvaluateLazily(const Invocation& call, BranchEvaluator evaluate_branch) const override {
    std::span remaining(call.arena.AllocateArray<uint32_t>(call.row_count), call.row_count);
    std::iota(remaining.begin(), remaining.end(), 0);
    auto* const matched = call.arena.AllocateArray<uint32_t>(call.row_count);
    TypeSet types = 0;
    const auto assign_results = [&](size_t argument, std::span<const uint32_t> rows) {
      if (rows.empty()) return;
      const Vector values = evaluate_branch(argument, rows);
      for (size_t i = 0; i < rows.size(); ++i) call.results[rows[i]] = values[i];
      types |= values.types;
    };
    for (size_t index = 0; index < else_index_ && !remaining.empty(); index += 2) {
      const Vector when = index == 0 ? call.arguments[0] : evaluate_branch(index, remaining);
      size_t matched_count = 0;
      for (size_t i = 0; i < remaining.size(); ++i) {
        matched[matched_count] = remaining[i - matched_count] = remaining[i];
        matched_count += IsTrueCondition(when[i]);
      }
      remaining = remaining.first(remaining.size() - matched_count);
      assign_results(index + 1, {matched, matched_count});
    }
    assign_results(else_index_, remaining);
    return {call.results, types};
  }

 private:
  ArgumentReader read_;
  size_t else_index_;
};

}  // namespace

FunctionPtr MakeAnd(const CallSite& site) { return std::make_unique<LeftFold<And>>(site); }
FunctionPtr MakeAndThen(const CallSite& site) { return std::make_unique<LeftFold<AndThen>>(site); }
FunctionPtr MakeOr(const CallSite& site) { return std::make_unique<LeftFold<Or>>(site); }

FunctionPtr MakeCoalesce(const CallSite& site) {
  return std::make_unique<LeftFold<Coalesce>>(site);
}

FunctionPtr MakeCase(const CallSite& site) {
  return site.arguments.size() % 2 == 1 ? std::make_unique<Case>(site) : nullptr;
}

FunctionPtr MakeNot(const CallSite&) {
  return MakeRowFunction<1>(
      [](const Value& a) { return MakeIntegerOrNull(AreAllNonNull(a), !IsTrueCondition(a)); });
}

FunctionPtr MakeIsNull(const CallSite& site) {
  return MakeRowFunction<1>([negated = site.name == "notnull"](const Value& value) {
    return Value::Integer(AreAllNonNull(value) == negated);
  });
}

}  // namespace hashagg
