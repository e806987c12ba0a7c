#pragma once

#include <cstdint>

namespace hashagg {

// One snapshot of a database file. Thread-safe.
class PageReader {
 public:
  virtual ~PageReader() = default;

  // A power of two from 512 to 65536, with no bytes reserved.
  virtual uint32_t page_size() const = 0;
  virtual uint32_t page_count() const = 0;

  // Copies `count` adjacent pages to `out`. Pages are numbered from 1, and the caller has checked
  // them against page_count(). Throws FallbackError if they cannot be read.
  virtual void Read(uint32_t first, uint32_t count, uint8_t* out) const = 0;

  // Returns page `number` if it can be read in place until the scan ends, and so can the
  // kPagePadding bytes after it. Otherwise returns null. `number` need not be valid.
  virtual const uint8_t* FindMappedPage(uint32_t /*number*/) const { return nullptr; }
};

}  // namespace hashagg
