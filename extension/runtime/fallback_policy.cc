#include "extension/runtime/fallback_policy.h"

#include <new>

#include "extension/sqlite/error.h"

namespace hashagg {

FallbackReason ConvertCurrentException(FallbackCode error_code) {
  try {
    throw;
  } catch (const FallbackError& error) {
    return error.GetReason();
  } catch (const SqlError& error) {
    if (error.fatal()) throw;
    return {error_code, absl::StrCat("The hashed query met an error (", error.what(),
                                     "), which only SQLite can confirm.")};
  } catch (const std::bad_alloc&) {
    return {FallbackCode::kOutOfMemory, "The system has no memory for the hashed query."};
  }
}

}  // namespace hashagg
