#include "tests/fuzz/names.h"

#include <absl/strings/str_cat.h>

namespace hashagg::fuzz {
namespace {

// clang-format off
constexpr const char* kSuffixes[] = {
    " LEFT-JOIN", " USING INDEX i0", " USING COVERING INDEX i1", " USING INTEGER PRIMARY KEY (rowid=?)",
    " USING AUTOMATIC COVERING INDEX (a=?)", " (a=?)", " (a>? AND a<?)", " (", ")", " ", " x", " AS s",
    " VIRTUAL TABLE INDEX 0:", " USE TEMP B-TREE FOR GROUP BY", ".a", "'", "\"\"", "é"};
// clang-format on

}  // namespace

std::string GenerateName(RandomSource& random, const std::string& prefix, size_t percent) {
  return random.DrawBranch([&] {
    return random.DrawBool(percent) ? absl::StrCat("\"", prefix, random.DrawFrom(kSuffixes), "\"")
                                    : prefix;
  });
}

}  // namespace hashagg::fuzz
