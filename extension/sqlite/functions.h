// The connection's functions, which the application may have replaced or forbidden.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "extension/sqlite/api.h"

namespace hashagg {

struct FunctionInfo {
  bool exists = false;
  bool aggregate = false;      // Or a window function.
  bool builtin = false;        // The application defines no function of this name at all.
  bool deterministic = false;  // True of SQLite's own aggregates too.
  int application_overloads = 0;
};

// A row of PRAGMA function_list.
struct FunctionOverload {
  // How well it suits a call. Zero if not at all.
  int Rank(int arguments) const;

  std::string name;
  int arity;
  bool builtin;
  bool aggregate;
  bool deterministic;
};

struct BuiltinFunctions {
  std::vector<FunctionOverload> overloads;
};

// The state of one connection during one run.
class Functions {
 public:
  // Throws FallbackError if the functions cannot be listed.
  explicit Functions(sqlite3* db);

  // The function that a call with this many arguments reaches. Before 3.38 the JSON functions are
  // an extension, and so count as the application's.
  FunctionInfo Find(const std::string& lower_name, int arguments) const;

  // Throws FallbackError if the authorizer denies or ignores any of `calls`. Each is a name and a
  // count of arguments, zero for count(*), that makes a valid call without OVER.
  void RequireAuthorized(std::span<const std::pair<std::string, int>> calls);

 private:
  sqlite3* db_;
  const BuiltinFunctions* builtins_;
  std::vector<FunctionOverload> added_;  // By the application and by extensions.
};

}  // namespace hashagg
