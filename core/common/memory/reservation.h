#pragma once

#include <cstddef>

#include "core/common/memory/budget.h"

namespace hashagg {

// Charges `bytes` to a budget for its lifetime, on behalf of memory that is allocated elsewhere.
class MemoryReservation {
 public:
  // Throws MemoryLimitExceeded. `budget` must outlive the reservation.
  MemoryReservation(MemoryBudget& budget, size_t bytes) : budget_(budget), bytes_(bytes) {
    budget.ReserveBytes(bytes);
  }
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { budget_.ReleaseBytes(bytes_); }

 private:
  MemoryBudget& budget_;
  const size_t bytes_;
};

}  // namespace hashagg
