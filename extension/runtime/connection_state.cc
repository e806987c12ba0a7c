#include "extension/runtime/connection_state.h"

#include <algorithm>

#include "core/common/platform/resources.h"

namespace hashagg {

const char* GetPathName(Path path) {
  return path == Path::kDirect ? "direct" : path == Path::kFeed ? "feed" : "native";
}

int ConnectionState::thread_count() const {
  // Past this, the stages that take rows in order leave more threads with nothing to do.
  constexpr int kMaxByDefault = 32;
  return settings.thread_count ? *settings.thread_count
                               : std::min(GetAvailableCores(), kMaxByDefault);
}

size_t ConnectionState::memory_limit() const {
  if (settings.memory_limit) return *settings.memory_limit;
  size_t available = GetAvailableMemory();
  for (const sqlite3_int64 heap : {sqlite3_soft_heap_limit64(-1), sqlite3_hard_heap_limit64(-1)}) {
    if (heap > 0) available = std::min(available, static_cast<size_t>(heap));
  }
  // The other half is the application's.
  return std::max<size_t>(available / 2, 1);
}

}  // namespace hashagg
