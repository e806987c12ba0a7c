#include "core/common/platform/text_file.h"

#include <array>
#include <cstdio>
#include <memory>

namespace hashagg {

// Uses stdio, since a stream would initialize locales, which takes far longer than the read.
std::string ReadTextFile(const std::string& path) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  if (file == nullptr) return text;
  std::array<char, 4096> buffer{};
  for (size_t size = buffer.size(); size == buffer.size();) {
    size = std::fread(buffer.data(), 1, buffer.size(), file.get());
    text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace hashagg
