// SQLite's operators and scalar functions, a batch at a time.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/common/compare.h"
#include "core/common/host.h"
#include "core/common/memory/arena.h"
#include "core/common/value.h"

namespace hashagg {

class TimeZone;

// One evaluation of a function.
struct Invocation {
  std::span<const Vector> arguments;
  size_t row_count;
  Value* results;        // Capacity for `row_count` values.
  Arena& arena;          // For the bytes of new strings.
  Host* host = nullptr;  // Null while constants are folded.
};

// One object serves all threads.
class ScalarFunction {
 public:
  virtual ~ScalarFunction() = default;

  // Returns `call.results`, or an argument that already equals the result. A row that has unusual
  // input, raises an error, or depends on the host's version is left as Value::Deferred().
  virtual Vector Evaluate(const Invocation& call) const = 0;

  // Whether SQLite raises an error for some arguments. Only for a function outside the registry.
  virtual bool CanFail() const { return false; }

  // Whether one row of each constant argument is enough. Such a function never defers.
  virtual bool ReadsConstantsOnce() const { return false; }
};

// A function that needs each argument after the first for only some rows. It never defers.
class ConditionalFunction : public ScalarFunction {
 public:
  // Returns one value of an argument for each of `rows`, which ascend and are not empty. The values
  // are valid until the next call.
  using BranchEvaluator =
      absl::FunctionRef<Vector(size_t argument, std::span<const uint32_t> rows)>;

  // Evaluate(), where `call.arguments` has only the first argument.
  virtual Vector EvaluateLazily(const Invocation& call, BranchEvaluator evaluate_branch) const = 0;
};

// What is known of a call before any row is read.
struct CallSite {
  std::string name;
  std::vector<std::optional<Value>> arguments;  // The value of each that is constant.
  Collation collation = Collation::kBinary;
  HostTraits host;
  // Shared by a program's date functions, the first of which creates it.
  std::shared_ptr<TimeZone>* time_zone = nullptr;
};

// Conversions that aggregates and comparisons apply to their operands.
inline constexpr std::string_view kToSummand = "to summand";  // As sum() reads a value.
inline constexpr std::string_view kToTextOrInteger = "to text or integer";
inline constexpr std::string_view kToJson = "json_quote";  // Of a value with no subtype.
// A key of json_group_object(): the text to write, NULL to skip the row, or a blob if unknown.
inline constexpr std::string_view kToJsonKey = "to json key";
inline constexpr std::string_view kNumericAffinity = "numeric affinity";
inline constexpr std::string_view kTextAffinity = "text affinity";
inline constexpr std::string_view kToCondition = "to condition";  // NULL, or an integer.

// AND and OR of any number of conditions, where SQLite stops at the first one that is not true, or
// that is true. kAndThen gives NULL or 0 interchangeably.
inline constexpr std::string_view kAndThen = "and then";
inline constexpr std::string_view kOrElse = "or else";
inline constexpr std::string_view kCaseSensitiveLike = "case sensitive like";
// Whether a result of json_extract() may be an array or an object, and so have a subtype.
inline constexpr std::string_view kMayBeJsonContainer = "may be json container";

// In the text of an expression that the host evaluates, this stands for the next argument.
inline constexpr char kArgumentMarker = '\0';

enum FunctionFlag : uint32_t {
  kCheapFunction = 1 << 0,           // Takes about as long as selecting the rows that need it.
  kFormatsReals = 1 << 1,            // Converts a real argument to text.
  kUsesCollation = 1 << 2,           // The host cannot be told the collation.
  kReadsSubtypes = 1 << 3,           // The result depends on the arguments' subtypes.
  kSetsSubtype = 1 << 4,             // The result may have a subtype of its own.
  kPassesSubtype = 1 << 5,           // The result is one of the arguments, with its subtype.
  kReadsTimeZone = 1 << 6,           // With 'localtime' or 'utc', it calls the host's strftime().
  kEvaluatesAllBranches = 1 << 7,    // A conditional whose arguments SQLite always evaluates.
  kNeedsOriginalStatement = 1 << 8,  // A statement of ours cannot evaluate it from values.
  kReadsOnlyType = 1 << 9,           // Never reads the bytes of a string argument, nor defers.
  kReadsOnlyBlobSize = 1 << 10,      // The same for a blob argument.
};

// The properties of one of SQLite's own functions or operators.
struct FunctionProperties {
  bool has(uint32_t any_of_flags) const { return (flags & any_of_flags) != 0; }

  uint32_t flags;
  // Whether SQLite raises an error for some values of the arguments that are not constant.
  bool (*can_fail)(const CallSite& site);
};

// Returns conservative properties if `name` is not in the registry.
FunctionProperties GetFunctionProperties(std::string_view name);

// Null if the engine has no such function, or not for these arguments. The function keeps no
// reference to `site` or to its constants.
std::unique_ptr<ScalarFunction> MakeScalarFunction(const CallSite& site);

// Evaluates `function`, and has `host` evaluate the deferred rows.
Vector Apply(const ScalarFunction& function, std::string_view name, const Invocation& call,
             Host& host);

// Returns `call.results` with their exact set of types.
Vector CollectResults(const Invocation& call);

// Whether `value` passes a WHERE clause, given that it is a number or NULL.
inline bool IsTrue(const Value& value) {
  return value.type == kReal ? value.real() != 0 : value.bits != 0;
}

}  // namespace hashagg
