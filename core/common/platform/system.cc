#include "core/common/platform/system.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace hashagg {

#ifdef _WIN32
void KeepLibraryLoaded() {
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<LPCWSTR>(&KeepLibraryLoaded), &library);
}

bool UsesPositionedReads(absl::FunctionRef<void()> read_past_end) {
  SetLastError(ERROR_SUCCESS);
  read_past_end();
  return GetLastError() == ERROR_HANDLE_EOF;
}
#else
void KeepLibraryLoaded() {}

bool UsesPositionedReads(absl::FunctionRef<void()> /*read_past_end*/) { return false; }
#endif

}  // namespace hashagg
