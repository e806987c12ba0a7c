#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/common/host.h"
#include "extension/sqlite/api.h"
#include "extension/sqlite/statement.h"

namespace hashagg {

// The Host of the thread that holds the connection. Failures throw SqlError. It keeps prepared
// statements, none of them running, so it must be destroyed before the connection can close.
class ConnectionHost : public Host {
 public:
  explicit ConnectionHost(sqlite3* db);

  void EvaluateDeferred(std::string_view function, std::span<const Vector> arguments,
                        std::span<Value> results, Arena& arena) override;

  // Notices sqlite3_interrupt, and a progress handler with a period of up to 10,000 steps.
  void CheckInterrupt() override;

 private:
  using Clock = std::chrono::steady_clock;

  // Returns a statement that evaluates `function` `call_count` times. Its parameters are the
  // arguments that are not varying, and then each call's others.
  Statement& GetStatement(std::string_view function, const std::vector<bool>& is_varying,
                          size_t call_count);

  sqlite3* db_;
  std::map<std::tuple<std::string, std::vector<bool>, size_t>, Statement> functions_;
  std::optional<Statement> busy_work_;
  Clock::time_point next_poll_;
};

}  // namespace hashagg
