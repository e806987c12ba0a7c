#include "extension/sqlite/library.h"

#include <algorithm>
#include <format>

#include "extension/sqlite/error.h"

namespace hashagg {

std::shared_ptr<Library> Library::GetCurrent() {
  // Never destroyed, since the host's threads may run while the process exits.
  static auto& libraries = *new std::array<std::shared_ptr<Library>, kMaxCount>();
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);

  auto found = std::ranges::find_if(libraries, [](const std::shared_ptr<Library>& library) {
    return library != nullptr && api_by_slot_[library->slot_] == sqlite3_api;
  });
  // After dlclose(), another version may be mapped at the same address.
  if (found != libraries.end() && (*found)->source_id_ == sqlite3_sourceid()) return *found;

  if (found == libraries.end()) {
    found = std::ranges::min_element(libraries, {}, &std::shared_ptr<Library>::use_count);
  }
  if (found->use_count() > 1) {
    throw SqlError(std::format("hashagg: more than {} SQLite libraries use it", kMaxCount));
  }
  const auto slot = static_cast<size_t>(found - libraries.begin());
  api_by_slot_[slot] = sqlite3_api;
  return *found = std::make_shared<Library>(slot);
}

}  // namespace hashagg
