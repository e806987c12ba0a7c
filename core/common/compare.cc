#include "core/common/compare.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace hashagg {
namespace {

// NOCASE stops reading at a NUL, but still compares the full lengths.
int CompareNoCase(std::string_view a, std::string_view b) {
  const size_t shared = std::min(a.size(), b.size());
  for (size_t i = 0; i < shared; ++i) {
    const auto x = static_cast<unsigned char>(absl::ascii_tolower(a[i]));
    const auto y = static_cast<unsigned char>(absl::ascii_tolower(b[i]));
    if (x != y) return x - y;
    if (x == 0) break;
  }
  return CompareScalars(a.size(), b.size());
}

}  // namespace

int CompareText(std::string_view a, std::string_view b, Collation collation) {
  if (collation == Collation::kBinary) return a.compare(b);
  if (collation == Collation::kNoCase) return CompareNoCase(a, b);
  return TrimTrailingSpaces(a).compare(TrimTrailingSpaces(b));
}

int CompareIntegerWithReal(int64_t a, double b) {
  if (b < -0x1p63) return 1;
  if (b >= 0x1p63) return -1;
  const auto whole = static_cast<int64_t>(b);
  return a != whole ? CompareScalars(a, whole) : CompareScalars(static_cast<double>(a), b);
}

}  // namespace hashagg
