// What a library must do differently on Windows.
#pragma once

#include <absl/functional/function_ref.h>

namespace hashagg {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// Keeps this code mapped until the process ends. Outside Windows, a linker option does that.
void KeepLibraryLoaded();

// Whether `read_past_end` gave Windows the offset with its read, instead of seeking first. Only
// such a read reports the end of the file as an error. Always false outside Windows.
bool UsesPositionedReads(absl::FunctionRef<void()> read_past_end);

}  // namespace hashagg
