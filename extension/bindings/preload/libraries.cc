#include "extension/bindings/preload/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>

#include "extension/bindings/c/hashagg.h"

namespace hashagg {
namespace {

// Every SQLite has it, and it is not interposed.
constexpr char kProbeSymbol[] = "sqlite3_libversion_number";

// A node of a list that only grows. It takes no lock, so fork() and constructors that the dynamic
// linker runs cannot deadlock on it.
struct Library {
  sqlite3_api_routines routines{};
  const link_map* object = nullptr;
  const Library* next = nullptr;
};

constinit std::atomic<const Library*> newest_library = nullptr;

link_map* FindObject(void* address) {
  dl_find_object found{};
  return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : nullptr;
}

// Returns the SQLite that dlsym() finds through `handle`, or null.
const Library* FindLibrary(void* handle) {
  void* const probe = dlsym(handle, kProbeSymbol);
  if (probe == nullptr) return nullptr;
  const link_map* const object = FindObject(probe);
  for (const Library* library = newest_library; library != nullptr; library = library->next) {
    if (library->object == object) return library;
  }

  auto* const library = new (std::nothrow) Library{.object = object, .next = newest_library};
  if (library == nullptr) return nullptr;
#define ROUTINE(name, member) \
  library->routines.member =  \
      reinterpret_cast<decltype(library->routines.member)>(dlsym(handle, #name));
#include "routines.inc"
#undef ROUTINE
  dlerror();  // An older SQLite lacks some routines, which the application should not be told.
  while (!newest_library.compare_exchange_weak(library->next, library)) continue;
  return library;
}

// Follows the dynamic linker: the global scope comes first, then the dependencies of an object that
// dlopen() loaded, such as Python's sqlite3 module. The handle of that object is never closed.
const Library* FindLibraryOf(const link_map* caller) {
  if (const Library* library = FindLibrary(RTLD_NEXT)) return library;
  void* const handle =
      caller != nullptr ? dlopen(caller->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle != nullptr ? FindLibrary(handle) : nullptr;
}

void ReportLoadFailure(const char* message) {
  static constinit std::atomic_flag is_reported;
  if (!is_reported.test_and_set())
    std::fprintf(stderr, "hashagg-run: queries are not accelerated: %s\n", message);
}

decltype(&sqlite3_hashagg_init) FindEntryPoint() {
  const char* const own_path = FindObject(reinterpret_cast<void*>(&FindEntryPoint))->l_name;
  const char* const slash = std::strrchr(own_path, '/');
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*shashagg.so",
                slash != nullptr ? static_cast<int>(slash + 1 - own_path) : 0, own_path);
  void* const handle = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  void* const entry_point = handle != nullptr ? dlsym(handle, "sqlite3_hashagg_init") : nullptr;
  if (entry_point == nullptr) ReportLoadFailure(dlerror());
  return reinterpret_cast<decltype(&sqlite3_hashagg_init)>(entry_point);
}

}  // namespace

CallTarget FindCallTarget(void* return_address) noexcept {
  struct Binding {
    const link_map* caller;
    const Library* library;
  };
  // The application and SQLite itself usually alternate as callers.
  static constinit thread_local Binding latest{};
  const link_map* const caller = FindObject(return_address);
  if (latest.library == nullptr || (caller != latest.caller && caller != latest.library->object)) {
    const Library* library = FindLibraryOf(caller);
    // After a tail call, the return address is in an object that may not use SQLite.
    if (library == nullptr)
      library = latest.library != nullptr ? latest.library : newest_library.load();
    if (library == nullptr) return {};
    latest = {caller, library};
  }
  return {&latest.library->routines, caller == latest.library->object};
}

void LoadExtension(sqlite3* db) noexcept {
  static const auto initialize = FindEntryPoint();
  if (initialize == nullptr) return;
  char* message = nullptr;
  if (const int code = initialize(db, &message, sqlite3_api); code != SQLITE_OK)
    ReportLoadFailure(message != nullptr ? message : sqlite3_errstr(code));
  sqlite3_free(message);
}

}  // namespace hashagg
