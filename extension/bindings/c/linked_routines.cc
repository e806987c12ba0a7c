#include "extension/bindings/c/linked_routines.h"

// Weak, so that a function which this SQLite lacks is null, as it is in SQLite's own table.
#define ROUTINE(name, member) extern "C" [[gnu::weak]] void linked_##name() asm(#name);
#include "routines.inc"
#undef ROUTINE

namespace hashagg {

const sqlite3_api_routines& LinkedRoutines() {
  static const sqlite3_api_routines linked = [] {
    sqlite3_api_routines routines{};
#define ROUTINE(name, member) \
  routines.member = reinterpret_cast<decltype(routines.member)>(linked_##name);
#include "routines.inc"
#undef ROUTINE
    return routines;
  }();
  return linked;
}

}  // namespace hashagg
