// The operators and functions that compare values. The host cannot be told a collation, so none of
// these ever defers.
#include <algorithm>
#include <array>
#include <vector>

#include "core/common/literal.h"
#include "core/expressions/characters.h"
#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

// Each order also accepts NULL, with any result.
struct IntegerOrder {
  static bool Less(const Value& a, const Value& b) { return a.integer() < b.integer(); }
  static bool Equal(const Value& a, const Value& b) { return a.bits == b.bits; }
};

struct RealOrder {
  static bool Less(const Value& a, const Value& b) { return a.real() < b.real(); }
  static bool Equal(const Value& a, const Value& b) { return a.real() == b.real(); }
};

struct GeneralOrder {
  bool Less(const Value& a, const Value& b) const { return Compare(a, b, collation) < 0; }
  bool Equal(const Value& a, const Value& b) const {
    if (a.type == kText && b.type == kText) {
      if (collation == Collation::kBinary) return AreBytesEqual(a.bytes(), b.bytes());
      if (collation == Collation::kNoCase && a.size != b.size) return false;
    }
    return Compare(a, b, collation) == 0;
  }

  Collation collation;
};

template <size_t kCount>
bool AllHaveType(const std::array<Argument, kCount>& arguments, Type type) {
  return std::all_of(arguments.begin(), arguments.end(),
                     [=](const Argument& argument) { return argument.vector.only(type | kNull); });
}

// A function whose result is `test(order, values...)`, using the cheapest comparator that supports
// the argument types.
template <size_t kCount, typename Test>
FunctionPtr MakeComparison(const CallSite& site, Test test) {
  const bool rest_are_integers =
      std::all_of(site.arguments.begin() + 1, site.arguments.end(),
                  [](const auto& constant) { return constant && constant->type == kInteger; });
  const auto evaluate = [=, read = ArgumentReader(site),
                         general = GeneralOrder{site.collation}]<size_t... kRest>(
                            const Invocation& call, std::index_sequence<kRest...>) {
    std::array<Argument, kCount> arguments = {read(call, 0), read(call, kRest + 1)...};
    const auto map = [&](auto order) {
      return MapRows(call, [=](size_t row) {
        return test(order, arguments[0][row], arguments[kRest + 1][row]...);
      });
    };
    if (AllHaveType(arguments, kInteger)) {
      if (!rest_are_integers || arguments[0].constant()) return map(IntegerOrder());
      const std::array rest = {arguments[kRest + 1][0].integer()...};
      return MapIntegers<1>(call, [=](const Value& value) {
        return test(IntegerOrder(), value, Value::Integer(rest[kRest])...);
      });
    }

    // Reals are often compared with an integer constant, which an equal real can replace.
    std::array<Value, kCount> reals;
    for (size_t i = 0; i < kCount; ++i) {
      if (!arguments[i].constant() || arguments[i][0].type != kInteger) continue;
      reals[i] = Value::Real(arguments[i][0].number());
      if (general.Equal(reals[i], arguments[i][0])) arguments[i].vector = {&reals[i], kReal};
    }
    return AllHaveType(arguments, kReal) ? map(RealOrder()) : map(general);
  };
  return MakeFunction(
      [=](const Invocation& call) {
        return evaluate(call, std::make_index_sequence<kCount - 1>());
      },
      {.reads_constants_once = true});
}

// The constants of an IN list.
class ValueSet {
 public:
  ValueSet(std::span<const std::optional<Value>> values, Collation collation) : order_{collation} {
    for (const std::optional<Value>& value : values) {
      has_null_ |= value->type == kNull;
      if (value->type != kNull) members_.emplace_back(*value);
    }
    std::sort(members_.begin(), members_.end(), [&](const Literal& a, const Literal& b) {
      return order_.Less(a.value(), b.value());
    });
    for (const Literal& member : members_) {
      const Value integer = PreferInteger(member.value());
      if (integer.type == kInteger) integers_.push_back(integer.integer());
      if (integer.type == kReal && integer.real() == -0x1p63) integers_.push_back(INT64_MIN);
    }
  }

  Vector operator()(const Invocation& call) const {
    if (call.arguments[0].only(kInteger | kNull) && !integers_.empty()) {
      return Map(call, [integers = std::span(integers_)](const Value& value) {
        return Contains(integers, value.integer());
      });
    }
    return Map(call, [this](const Value& value) { return Contains(value); });
  }

 private:
  // Up to this many tests for equality are quicker than a search by order.
  static constexpr size_t kShortList = 8;

  template <typename Find>
  Vector Map(const Invocation& call, Find find) const {
    return MapValues<1>(call, [find, has_null = has_null_](const Value& value) {
      const bool found = find(value);
      return MakeIntegerOrNull(AreAllNonNull(value) & (found >= has_null), found);
    });
  }

  // A binary search whose branches depend only on the list's length.
  static bool Contains(std::span<const int64_t> sorted, int64_t integer) {
    size_t first = 0;
    for (size_t count = sorted.size(); count > 1; count -= count / 2) {
      first += count / 2 & MakeMask(sorted[first + count / 2] <= integer);
    }
    return sorted[first] == integer;
  }

  bool Contains(const Value& value) const {
    const auto equal = [&](const Literal& member) { return order_.Equal(member.value(), value); };
    if (members_.size() <= kShortList) {
      return std::count_if(members_.begin(), members_.end(), equal) > 0;
    }
    const auto found = std::partition_point(
        members_.begin(), members_.end(),
        [&](const Literal& member) { return order_.Less(member.value(), value); });
    return found != members_.end() && equal(*found);
  }

  GeneralOrder order_;
  std::vector<Literal> members_;   // Sorted, without NULL.
  std::vector<int64_t> integers_;  // The members that an integer can equal.
  bool has_null_ = false;
};

}  // namespace

FunctionPtr MakeEqual(const CallSite& site) {
  return MakeComparison<2>(
      site, [negated = site.name == "!="](auto order, const Value& a, const Value& b) {
        return MakeIntegerOrNull(AreAllNonNull(a, b), order.Equal(a, b) != negated);
      });
}

FunctionPtr MakeLess(const CallSite& site) {
  const bool negated = site.name == ">=" || site.name == "<=";
  if (site.name == "<" || site.name == ">=") {
    return MakeComparison<2>(site, [negated](auto order, const Value& a, const Value& b) {
      return MakeIntegerOrNull(AreAllNonNull(a, b), order.Less(a, b) != negated);
    });
  }
  return MakeComparison<2>(site, [negated](auto order, const Value& a, const Value& b) {
    return MakeIntegerOrNull(AreAllNonNull(a, b), order.Less(b, a) != negated);
  });
}

FunctionPtr MakeIs(const CallSite& site) {
  return MakeComparison<2>(
      site, [negated = site.name == "is not"](auto order, const Value& a, const Value& b) {
        const bool equal = order.Equal(a, b);
        return Value::Integer((equal & (AreAllNonNull(a) == AreAllNonNull(b))) != negated);
      });
}

// Only for bounds that are constant and not NULL.
FunctionPtr MakeBetween(const CallSite& site) {
  for (const std::optional<Value>& bound : std::span(site.arguments).subspan(1)) {
    if (!bound || bound->type == kNull) return nullptr;
  }
  return MakeComparison<3>(
      site, [](auto order, const Value& value, const Value& low, const Value& high) {
        return MakeIntegerOrNull(AreAllNonNull(value),
                                 order.Less(value, low) + order.Less(high, value) == 0);
      });
}

// Only for a list of constants.
FunctionPtr MakeIn(const CallSite& site) {
  const auto list = std::span(site.arguments).subspan(1);
  if (!std::all_of(list.begin(), list.end(), [](const auto& item) { return item.has_value(); })) {
    return nullptr;
  }
  return MakeFunction(ValueSet(list, site.collation), {.reads_constants_once = !site.arguments[0]});
}

FunctionPtr MakeNullIf(const CallSite& site) {
  return MakeRowFunction<2>([order = GeneralOrder{site.collation}](const Value& a, const Value& b) {
    return Choose(order.Equal(a, b), Value::Null(), a);
  });
}

// Of equal values, max keeps the first and min the last.
FunctionPtr MakeMinMax(const CallSite& site) {
  return MakeFunction([max = site.name == "max",
                       order = GeneralOrder{site.collation}](const Invocation& call) {
    Vector best = call.arguments[0];
    for (const Vector next : call.arguments.subspan(1)) {
      best = MapRows(call, [=](size_t row) {
        const Value better = Choose(order.Less(best[row], next[row]) == max, next[row], best[row]);
        return Choose(AreAllNonNull(best[row], next[row]), better, Value::Null());
      });
    }
    return best;
  });
}

}  // namespace hashagg
