#include "extension/sql/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "core/common/hash_map.h"

namespace hashagg {
namespace {

// Returns `name` without a suffix such as `:12`.
std::string StripNumericSuffix(const std::string& name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string::npos && name[last] == ':' ? name.substr(0, last) : name;
}

}  // namespace

std::string FoldName(std::string_view name) {
  return absl::AsciiStrToLower({name.data(), name.size()});
}

bool IsRowidName(std::string_view name) {
  return IsSameName(name, "rowid") || IsSameName(name, "oid") || IsSameName(name, "_rowid_");
}

bool IsBooleanName(std::string_view name) {
  return IsSameName(name, "true") || IsSameName(name, "false");
}

std::string MakeNumberedName(size_t index) { return absl::StrCat("column", index + 1); }

std::string MakeUnusedName(std::string_view sql) {
  const std::string folded = FoldName(sql);
  std::string name = "hashagg_";
  // Each appended letter eliminates at least half of the remaining occurrences of `name`.
  for (;;) {
    size_t match_count = 0;
    size_t followed_by_x_count = 0;
    for (size_t offset = folded.find(name); offset != std::string::npos;
         offset = folded.find(name, offset + 1)) {
      ++match_count;
      followed_by_x_count += folded[offset + name.size()] == 'x';
    }
    if (match_count == 0) return name;
    name += 2 * followed_by_x_count > match_count ? 'y' : 'x';
  }
}

std::vector<std::string> DeduplicateNames(std::vector<std::string> names) {
  HashSet<std::string> used_names;
  HashMap<std::string, int> last_suffix;
  for (std::string& name : names) {
    while (!used_names.insert(FoldName(name)).second) {
      const std::string stem = StripNumericSuffix(name);
      name = absl::StrCat(stem, ":", ++last_suffix[FoldName(stem)]);
    }
  }
  return names;
}

}  // namespace hashagg
