#pragma once

#include <string>

#include "core/common/value.h"

namespace hashagg {

// Reals round-trip and stay reals, infinity is 9e999, and a blob is a string of hex digits.
void AppendJson(const Value& value, std::string& out);

}  // namespace hashagg
