#pragma once

#include <string>

namespace hashagg {

// The contents of a file, or an empty string if it cannot be read.
std::string ReadTextFile(const std::string& path);

}  // namespace hashagg
