#pragma once

#include <cstdint>
#include <span>

namespace hashagg {

// A private file that is deleted when this object is destroyed or the process exits. Thread-safe. A
// failed read or write throws, and the engine propagates the exception.
class TempFile {
 public:
  virtual ~TempFile() = default;

  // Returns the offset at which `bytes` were written.
  virtual uint64_t Append(std::span<const char> bytes) = 0;
  virtual void Read(uint64_t offset, std::span<char> out) = 0;
  virtual uint64_t size() const = 0;
};

}  // namespace hashagg
