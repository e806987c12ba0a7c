#include "extension/sqlite/collations.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <format>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "extension/sqlite/affinity.h"
#include "extension/sqlite/metadata_query.h"
#include "extension/sqlite/traits.h"

namespace hashagg {
namespace {

using namespace std::string_view_literals;

constexpr std::array kCollations = {Collation::kBinary, Collation::kNoCase, Collation::kRTrim};

constexpr size_t kEncodingCount = 3;

// Adjacent samples distinguish SQLite's collations from their usual replacements: those that fold
// more than ASCII or fold to upper case, ignore accents, trim more, or sort numbers by value.
constexpr std::array kSamples = {"a"sv,      "A"sv,      "_"sv,     "B"sv,    "b "sv,  "b"sv,
                                 "b\t"sv,    "b"sv,      "b\n"sv,   "b"sv,    "b\r"sv, " b"sv,
                                 "10"sv,     "9"sv,      "a\0x"sv,  "A\0z"sv, "e"sv,   "\u00e9"sv,
                                 "\u00c9"sv, "\u0416"sv, "\u0436"sv};
// The order of the others under BINARY depends on the database's encoding.
constexpr size_t kAsciiSampleCount = kSamples.size() - 4;

bool MatchesSamples(sqlite3* db, Collation collation) {
  Statement compare =
      PrepareQuery(db, std::format("SELECT (?1 > ?2 COLLATE {0}) - (?1 < ?2 COLLATE {0})",
                                   GetCollationName(collation)));
  const size_t count = collation == Collation::kBinary ? kAsciiSampleCount : kSamples.size();
  for (size_t i = 1; i < count; ++i) {
    compare.Bind(1, Value::Text(kSamples[i - 1]));
    compare.Bind(2, Value::Text(kSamples[i]));
    const int expected = CompareScalars(CompareText(kSamples[i - 1], kSamples[i], collation), 0);
    if (!compare.Step() || compare.Integer(0) != expected) return false;
    compare.Reset();
  }
  return true;
}

}  // namespace

// SQLite's private struct CollSeq. findCollSeqEntry() allocates one for each text encoding, and
// the name directly after them.
struct Collations::Record {
  const char* name;
  uint8_t encoding;
  const void* user_data;
  const void* compare;
  const void* destroy;
};

// A virtual table that is only ever planned. sqlite3_vtab_collation() returns the address of the
// name in the collation's own allocation.
struct Collations::ProbeTable : sqlite3_vtab {
  static int Connect(sqlite3* db, void* data, int /*count*/, const char* const* /*words*/,
                     sqlite3_vtab** table, char** /*message*/) {
    auto* owner = static_cast<Collations*>(data);
    const ApiScope scope(owner->api_);
    const int code = sqlite3_declare_vtab(db, "CREATE TABLE x(c0, c1, c2)");
    if (code != SQLITE_OK) return code;
    *table = new (std::nothrow) ProbeTable{{}, owner};
    return *table != nullptr ? SQLITE_OK : SQLITE_NOMEM;
  }

  static int BestIndex(sqlite3_vtab* table, sqlite3_index_info* info) {
    Collations& owner = *static_cast<ProbeTable*>(table)->owner;
    const ApiScope scope(owner.api_);
    if (!owner.is_probing_) return SQLITE_CONSTRAINT;
    for (int i = 0; i < info->nConstraint; ++i) {
      owner.names_[info->aConstraint[i].iColumn] = sqlite3_vtab_collation(info, i);
    }
    return SQLITE_OK;
  }

  static int Disconnect(sqlite3_vtab* table) {
    delete static_cast<ProbeTable*>(table);
    return SQLITE_OK;
  }

  Collations* owner;
};

// Returns null if the layout is unknown.
const Collations::Record* Collations::FindRecords(Collation collation) {
  if (sqlite3_libversion_number() > kNewestKnownLayout) return nullptr;
  if (!is_module_registered_) {
    static constexpr sqlite3_module kModule = {.xConnect = ProbeTable::Connect,
                                               .xBestIndex = ProbeTable::BestIndex,
                                               .xDisconnect = ProbeTable::Disconnect};
    if (sqlite3_create_module(db_, "hashagg_collations", &kModule, this) != SQLITE_OK) {
      throw SqlError::From(db_);
    }
    is_module_registered_ = true;
  }
  const char* const& name = names_[std::to_underlying(collation)];
  if (name == nullptr) {
    is_probing_ = true;
    const absl::Cleanup finish = [this] { is_probing_ = false; };
    const Statement probe(db_,
                          "SELECT 1 FROM hashagg_collations WHERE c0 > '' COLLATE BINARY "
                          "AND c1 > '' COLLATE NOCASE AND c2 > '' COLLATE RTRIM");
    if (name == nullptr) return nullptr;
  }
  const std::span records(reinterpret_cast<const Record*>(name) - kEncodingCount, kEncodingCount);
  const bool is_valid =
      std::ranges::all_of(records, [&](const Record& record) { return record.name == name; });
  return is_valid ? records.data() : nullptr;
}

bool Collations::IsBuiltin(Collation collation) {
  const void* const builtin = ProbeHost(db_).collation_functions[std::to_underlying(collation)];
  const Record* records = FindRecords(collation);
  if (records == nullptr) return MatchesSamples(db_, collation);
  return builtin != nullptr &&
         std::all_of(records, records + kEncodingCount, [&](const Record& record) {
           // SQLite registers NOCASE and RTRIM for UTF-8, and copies them when it first needs to.
           return record.compare == builtin || (record.compare == nullptr && &record != records);
         });
}

Collation Collations::RequireBuiltin(const std::string& name) {
  const std::optional<Collation> collation = FindBuiltinCollation(name);
  if (!collation)
    ThrowFallback(FallbackCode::kApplicationCollation, "The application defines the collation ",
                  name, ".");
  if (!RunMetadataQuery("how a collation sorts", [&] { return IsBuiltin(*collation); })) {
    ThrowFallback(FallbackCode::kReplacedCollation, "The application has replaced the collation ",
                  GetCollationName(*collation), ".");
  }
  return *collation;
}

std::optional<Collation> Collations::FindBuiltin(const std::string& name) {
  try {
    return RequireBuiltin(name);
  } catch (const FallbackError&) {
    return std::nullopt;
  }
}

CollationFunctions Collations::ProbeBuiltinFunctions() {
  CollationFunctions functions{};
  for (const Collation collation : kCollations) {
    const Record* record = FindRecords(collation);
    if (record != nullptr && record->user_data == nullptr && record->destroy == nullptr &&
        MatchesSamples(db_, collation)) {
      functions[std::to_underlying(collation)] = record->compare;
    }
  }
  return functions;
}

}  // namespace hashagg
