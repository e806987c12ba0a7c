// Functions such as an application adds to its connection.
#pragma once

#include <sqlite3.h>

#include <string>

namespace hashagg::fuzz {

// Adds `app_same(x)`, which returns x; the aggregate `app_list(...)`, which shows the type and
// order of all that it is given; and the collation `app_length`.
void AddApplicationFunctions(sqlite3* db);

// Set-up lines that stand for overriding a built-in function, which SQL cannot do.
inline constexpr const char* kOverrideTotal = "-- The application makes total() an app_list().";
inline constexpr const char* kOverrideUpper = "-- The application makes upper() an app_same().";
// A set-up line that starts with this sets TZ for the process to the rest of the line.
inline constexpr const char* kSetTimeZone = "-- The time zone is ";

// Runs a set-up line. One that fails, such as a row that breaks a constraint, has no effect.
void RunSetupLine(sqlite3* db, const std::string& line);

}  // namespace hashagg::fuzz
