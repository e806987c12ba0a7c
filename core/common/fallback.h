// Why a query takes a slower path. A fallback is never an error for the user.
#pragma once

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <expected>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace hashagg {

enum class FallbackCategory : uint8_t {
  kUnsupported,    // hashagg has no implementation.
  kUnprofitable,   // SQLite is at least as fast.
  kCompatibility,  // SQLite has a behaviour that hashagg does not reproduce.
  kEnvironment,    // The connection, the database file or the host.
  kLimit,
  kData,  // The values in the rows.
};

// fallback.cc gives each its name in the `code` column, and docs/tuning.md describes it.
enum class FallbackCode : uint8_t {
  // Unsupported
  kUnsupportedSyntax,
  kInternalFunction,
  kUnsupportedExpression,
  kApplicationFunction,
  kVolatileFunction,
  kApplicationCollation,
  kReplacedCollation,
  kJsonSubtype,
  kUnsupportedSource,
  kUnsupportedJoin,
  kUnsupportedIndex,
  kUnsupportedSubquery,
  kFallibleCondition,
  kRowOrder,
  kOuterPlan,
  kUnrecognisedPlan,

  // Unprofitable
  kNoGrouping,
  kNoScan,
  kNothingToHash,
  kAlreadyGrouped,
  kSelectiveSearch,
  kSmallJoin,
  kLargeSideTable,

  // Compatibility
  kVersionDependentName,
  kFoldedExpression,
  kConstantKeyUnderWindow,
  kHavingOnCompound,
  kSharedCompound,
  kInConvertsValue,
  kSearchConvertsValue,
  kAggregateOrderByColumn,
  kBlobDefault,
  kNumericTextDefault,
  kGeneratedRealColumn,
  kSortedDistinctSubquery,
  kFilteredDistinct,
  kBareColumnWithoutRows,
  kComputedKeyWithMinMax,
  kMinimumRowid,
  kRtrimJoin,
  kRealInSubquery,
  kNullInSubquery,
  kEmptyReplace,

  // Environment
  kDirectScanDisabled,
  kNoDatabaseFile,
  kUnsupportedVfs,
  kWriteTransaction,
  kSharedCache,
  kReservedBytes,
  kUtf16Database,
  kWalUnavailable,
  kDatabaseChanged,
  kAuthorizer,
  kMetadataUnavailable,
  kReverseUnorderedSelects,
  kUnsupportedHost,
  kSpillUnavailable,
  kOutOfMemory,

  // Limit
  kQueryTooLarge,
  kTooManyInputs,
  kProgramTooLarge,
  kMemoryLimit,
  kScanMemoryLimit,
  kLengthLimit,

  // Data
  kDamagedPage,
  kUnreadablePage,
  kUtf16Value,
  kDuplicateJoinKey,
  kIndexOrder,
  kOrderDependentValues,
  kKeyRepresentation,
  kIntegerOverflow,
  kAggregateError,
  kExpressionError,
  kQueryError,
};

struct FallbackCodeInfo {
  FallbackCode code;
  std::string_view name;
  FallbackCategory category;
  // The aggregator would fail again if the same rows came from another source.
  bool is_independent_of_source = false;
};

// Returns one entry for each code, in the order of the enumeration.
std::span<const FallbackCodeInfo> GetFallbackCodes();

struct FallbackReason {
  const FallbackCodeInfo& GetInfo() const { return GetFallbackCodes()[std::to_underlying(code)]; }

  FallbackCode code;
  std::string message;  // A sentence that names the table, index, function or figure involved.
};

// The result of a step that may require a fallback.
template <typename T = void>
using Expected = std::expected<T, FallbackReason>;

// The message is the concatenation of `parts`.
template <typename... Parts>
std::unexpected<FallbackReason> MakeFallback(FallbackCode code, const Parts&... parts) {
  return std::unexpected(FallbackReason{code, absl::StrCat(parts...)});
}

// Carries a reason out of recursive code or a worker thread, up to the nearest CatchFallback().
class FallbackError : public std::runtime_error {
 public:
  explicit FallbackError(const FallbackReason& reason)
      : std::runtime_error(reason.message), code_(reason.code) {}

  FallbackReason GetReason() const { return {code_, what()}; }

 private:
  FallbackCode code_;
};

// An allocation would exceed its MemoryBudget. The caller may spill.
class MemoryLimitExceeded : public FallbackError {
 public:
  MemoryLimitExceeded()
      : FallbackError({FallbackCode::kMemoryLimit,
                       "The query needs more memory than memory_limit allows."}) {}
};

template <typename... Parts>
[[noreturn, gnu::cold]] void ThrowFallback(FallbackCode code, const Parts&... parts) {
  throw FallbackError({code, absl::StrCat(parts...)});
}

// Returns the value of `result`, or throws its reason.
template <typename T>
T ValueOrThrow(Expected<T> result) {
  if (!result) throw FallbackError(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// Returns what `body` returns, or the reason that it throws.
template <typename Body>
auto CatchFallback(Body body) -> Expected<decltype(body())> {
  try {
    return Expected<>().transform(body);
  } catch (const FallbackError& error) {
    return std::unexpected(error.GetReason());
  }
}

}  // namespace hashagg
