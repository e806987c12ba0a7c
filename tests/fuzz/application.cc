#include "tests/fuzz/application.h"

#include <cstdlib>
#include <cstring>
#include <ctime>

namespace hashagg::fuzz {
namespace {

void ReturnArgument(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  sqlite3_result_value(context, arguments[0]);
}

void ListStep(sqlite3_context* context, int count, sqlite3_value** arguments) {
  auto** list = static_cast<sqlite3_str**>(sqlite3_aggregate_context(context, sizeof(void*)));
  if (*list == nullptr) *list = sqlite3_str_new(nullptr);
  for (int i = 0; i < count; ++i) {
    const int type = sqlite3_value_type(arguments[i]);
    sqlite3_str_appendf(*list, "%d:%.20s;", type, sqlite3_value_text(arguments[i]));
  }
}

void ListFinal(sqlite3_context* context) {
  auto** list = static_cast<sqlite3_str**>(sqlite3_aggregate_context(context, 0));
  if (list != nullptr) sqlite3_result_text(context, sqlite3_str_finish(*list), -1, sqlite3_free);
}

int CompareLengths(void* /*data*/, int size_a, const void* /*a*/, int size_b, const void* /*b*/) {
  return size_a - size_b;
}

void RegisterIdentityFunction(sqlite3* db, const char* name) {
  sqlite3_create_function(db, name, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr, ReturnArgument,
                          nullptr, nullptr);
}

void RegisterListAggregate(sqlite3* db, const char* name) {
  sqlite3_create_function(db, name, -1, SQLITE_UTF8, nullptr, nullptr, ListStep, ListFinal);
}

}  // namespace

void AddApplicationFunctions(sqlite3* db) {
  RegisterIdentityFunction(db, "app_same");
  RegisterListAggregate(db, "app_list");
  sqlite3_create_collation(db, "app_length", SQLITE_UTF8, nullptr, CompareLengths);
}

void RunSetupLine(sqlite3* db, const std::string& line) {
  if (line == kOverrideTotal) RegisterListAggregate(db, "total");
  if (line == kOverrideUpper) RegisterIdentityFunction(db, "upper");
  if (line.starts_with(kSetTimeZone)) {
    setenv("TZ", line.substr(std::strlen(kSetTimeZone)).c_str(), 1);
    tzset();
  }
  sqlite3_exec(db, line.c_str(), nullptr, nullptr, nullptr);
}

}  // namespace hashagg::fuzz
