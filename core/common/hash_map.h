// The hash containers for plans and metadata.
#pragma once

#include <absl/hash/hash.h>

#include <unordered_map>
#include <unordered_set>

namespace hashagg {

// Not abseil's tables: those of Debian 12 free an invalid pointer after an allocation has failed.
template <typename Key, typename Mapped>
using HashMap = std::unordered_map<Key, Mapped, absl::Hash<Key>>;

template <typename Key>
using HashSet = std::unordered_set<Key, absl::Hash<Key>>;

}  // namespace hashagg
