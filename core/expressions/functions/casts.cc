// CAST, affinities, and the other conversions between types.
#include <array>
#include <bit>

#include "core/expressions/conversions.h"
#include "core/expressions/functions/functions.h"

namespace hashagg {
namespace {

// Applies `convert(value, arena)`, which leaves the `unchanged` types and NULL as they are.
template <typename Convert>
FunctionPtr MakeConversion(TypeSet unchanged, Convert convert) {
  return MakeFunction([=](const Invocation& call) {
    if (call.arguments[0].only(unchanged | kNull)) return call.arguments[0];
    return MapValues<1>(
        call, [=, &arena = call.arena](const Value& value) { return convert(value, arena); });
  });
}

}  // namespace

FunctionPtr MakeCastToInteger(const CallSite&) {
  return MakeConversion(kInteger, [](const Value& value, Arena&) { return ToInteger(value); });
}

FunctionPtr MakeCastToReal(const CallSite&) {
  return MakeConversion(kReal, [](const Value& value, Arena&) {
    return value.is(kStrings) ? ToReal(value)
                              : MakeRealOrNull(AreAllNonNull(value), GetRealOrZero(value));
  });
}

FunctionPtr MakeCastToNumeric(const CallSite&) {
  return MakeConversion(kNumbers, [](const Value& value, Arena&) {
    return value.is(kStrings) ? PreferInteger(ToNumber(value)) : value;
  });
}

FunctionPtr MakeCastToText(const CallSite&) {
  return MakeConversion(kText,
                        [](const Value& value, Arena& arena) { return ToText(value, arena); });
}

FunctionPtr MakeToTextOrInteger(const CallSite&) {
  return MakeConversion(kText | kInteger, [](const Value& value, Arena& arena) {
    return value.type == kInteger ? value : ToText(value, arena);
  });
}

FunctionPtr MakeCastToBlob(const CallSite&) {
  return MakeConversion(kBlob, [](const Value& value, Arena& arena) {
    const Value text = ToText(value, arena);
    return text.type == kText ? Value::Blob(text.bytes()) : text;
  });
}

FunctionPtr MakeNumericAffinity(const CallSite&) {
  return MakeConversion(kNumbers | kBlob,
                        [](const Value& value, Arena&) { return ApplyNumericAffinity(value); });
}

FunctionPtr MakeTextAffinity(const CallSite&) {
  return MakeConversion(kStrings, [](const Value& value, Arena& arena) {
    return value.is(kNumbers) ? NumberToText(value, arena) : value;
  });
}

FunctionPtr MakePreferInteger(const CallSite&) {
  return MakeConversion(kInteger | kStrings,
                        [](const Value& value, Arena&) { return PreferInteger(value); });
}

FunctionPtr MakePreferReal(const CallSite&) {
  return MakeConversion(kReal | kStrings, [](const Value& value, Arena&) {
    return value.type == kInteger ? Value::Real(value.number()) : value;
  });
}

FunctionPtr MakeToSummand(const CallSite&) {
  return MakeConversion(kNumbers, [](const Value& value, Arena&) {
    const Value number = ApplyNumericAffinity(value);
    return number.is(kStrings) ? ToReal(number) : number;
  });
}

FunctionPtr MakeToCondition(const CallSite&) {
  return MakeConversion(kInteger, [](const Value& value, Arena&) {
    const Value number = ToNumber(value);
    return number.type == kReal ? Value::Integer(IsTrue(number)) : number;
  });
}

FunctionPtr MakeTypeOf(const CallSite&) {
  // In the order of Type's bits. The empty last entry provides padding for "blob".
  static constexpr char kNames[][kStringPadding] = {"null", "integer", "real", "text", "blob", ""};
  static constexpr std::array<size_t, 5> kSizes = {4, 7, 4, 4, 4};
  return MakeRowFunction<1>([](const Value& value) {
    const int index = std::countr_zero(static_cast<TypeSet>(value.type));
    return Value::Text({kNames[index], kSizes[index]});
  });
}

}  // namespace hashagg
