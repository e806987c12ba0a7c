#pragma once

#include <stdexcept>

#include "core/common/host.h"

namespace hashagg {

// For work that evaluates no expression and cannot be interrupted.
class NoOpHost : public Host {
 public:
  void EvaluateDeferred(std::string_view /*function*/, std::span<const Vector> /*arguments*/,
                        std::span<Value> /*results*/, Arena& /*arena*/) override {
    throw std::logic_error("hashagg: NoOpHost cannot evaluate a deferred value");
  }
  void CheckInterrupt() override {}
};

}  // namespace hashagg
