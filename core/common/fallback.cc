#include "core/common/fallback.h"

#include <algorithm>

namespace hashagg {
namespace {

using enum FallbackCode;
using enum FallbackCategory;

constexpr bool kIndependentOfSource = true;

// The names are part of the SQL interface, and never change.
constexpr FallbackCodeInfo kCodes[] = {
    {kUnsupportedSyntax, "unsupported_syntax", kUnsupported},
    {kInternalFunction, "internal_function", kUnsupported},
    {kUnsupportedExpression, "unsupported_expression", kUnsupported},
    {kApplicationFunction, "application_function", kUnsupported},
    {kVolatileFunction, "volatile_function", kUnsupported},
    {kApplicationCollation, "application_collation", kUnsupported},
    {kReplacedCollation, "replaced_collation", kUnsupported},
    {kJsonSubtype, "json_subtype", kUnsupported},
    {kUnsupportedSource, "unsupported_source", kUnsupported},
    {kUnsupportedJoin, "unsupported_join", kUnsupported},
    {kUnsupportedIndex, "unsupported_index", kUnsupported},
    {kUnsupportedSubquery, "unsupported_subquery", kUnsupported},
    {kFallibleCondition, "fallible_condition", kUnsupported},
    {kRowOrder, "row_order", kUnsupported},
    {kOuterPlan, "outer_plan", kUnsupported},
    {kUnrecognisedPlan, "unrecognised_plan", kUnsupported},
    {kNoGrouping, "no_grouping", kUnprofitable},
    {kNoScan, "no_scan", kUnprofitable},
    {kNothingToHash, "nothing_to_hash", kUnprofitable},
    {kAlreadyGrouped, "already_grouped", kUnprofitable},
    {kSelectiveSearch, "selective_search", kUnprofitable},
    {kSmallJoin, "small_join", kUnprofitable},
    {kLargeSideTable, "large_side_table", kUnprofitable},
    {kVersionDependentName, "version_dependent_name", kCompatibility},
    {kFoldedExpression, "folded_expression", kCompatibility},
    {kConstantKeyUnderWindow, "constant_key_under_window", kCompatibility},
    {kHavingOnCompound, "having_on_compound", kCompatibility},
    {kSharedCompound, "shared_compound", kCompatibility},
    {kInConvertsValue, "in_converts_value", kCompatibility},
    {kSearchConvertsValue, "search_converts_value", kCompatibility},
    {kAggregateOrderByColumn, "aggregate_order_by_column", kCompatibility},
    {kBlobDefault, "blob_default", kCompatibility},
    {kNumericTextDefault, "numeric_text_default", kCompatibility},
    {kGeneratedRealColumn, "generated_real_column", kCompatibility},
    {kSortedDistinctSubquery, "sorted_distinct_subquery", kCompatibility},
    {kFilteredDistinct, "filtered_distinct", kCompatibility},
    {kBareColumnWithoutRows, "bare_column_without_rows", kCompatibility},
    {kComputedKeyWithMinMax, "computed_key_with_min_max", kCompatibility},
    {kMinimumRowid, "minimum_rowid", kCompatibility},
    {kRtrimJoin, "rtrim_join", kCompatibility},
    {kRealInSubquery, "real_in_subquery", kCompatibility},
    {kNullInSubquery, "null_in_subquery", kCompatibility},
    {kEmptyReplace, "empty_replace", kCompatibility},
    {kDirectScanDisabled, "direct_scan_disabled", kEnvironment},
    {kNoDatabaseFile, "no_database_file", kEnvironment},
    {kUnsupportedVfs, "unsupported_vfs", kEnvironment},
    {kWriteTransaction, "write_transaction", kEnvironment},
    {kSharedCache, "shared_cache", kEnvironment},
    {kReservedBytes, "reserved_bytes", kEnvironment},
    {kUtf16Database, "utf16_database", kEnvironment},
    {kWalUnavailable, "wal_unavailable", kEnvironment},
    {kDatabaseChanged, "database_changed", kEnvironment},
    {kAuthorizer, "authorizer", kEnvironment},
    {kMetadataUnavailable, "metadata_unavailable", kEnvironment},
    {kReverseUnorderedSelects, "reverse_unordered_selects", kEnvironment},
    {kUnsupportedHost, "unsupported_host", kEnvironment},
    {kSpillUnavailable, "spill_unavailable", kEnvironment},
    {kOutOfMemory, "out_of_memory", kEnvironment, kIndependentOfSource},
    {kQueryTooLarge, "query_too_large", kLimit},
    {kTooManyInputs, "too_many_inputs", kLimit},
    {kProgramTooLarge, "program_too_large", kLimit},
    {kMemoryLimit, "memory_limit", kLimit, kIndependentOfSource},
    {kScanMemoryLimit, "scan_memory_limit", kLimit},
    {kLengthLimit, "length_limit", kLimit, kIndependentOfSource},
    {kDamagedPage, "damaged_page", kData, kIndependentOfSource},
    {kUnreadablePage, "unreadable_page", kData},
    {kUtf16Value, "utf16_value", kData},
    {kDuplicateJoinKey, "duplicate_join_key", kData},
    {kIndexOrder, "index_order", kData},
    {kOrderDependentValues, "order_dependent_values", kData, kIndependentOfSource},
    {kKeyRepresentation, "key_representation", kData, kIndependentOfSource},
    {kIntegerOverflow, "integer_overflow", kData, kIndependentOfSource},
    {kAggregateError, "aggregate_error", kData},
    {kExpressionError, "expression_error", kData},
    {kQueryError, "query_error", kData},
};

static_assert(std::ranges::all_of(kCodes, [](const FallbackCodeInfo& info) {
  return &info == &kCodes[std::to_underlying(info.code)];
}));

}  // namespace

std::span<const FallbackCodeInfo> GetFallbackCodes() { return kCodes; }

}  // namespace hashagg
