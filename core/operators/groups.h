#pragma once

#include <memory>

#include "core/common/value.h"

namespace hashagg {

class BatchReader {
 public:
  virtual ~BatchReader() = default;

  // A batch of no rows is the end.
  virtual const Batch& Next() = 0;
};

// A grouping's finished groups, in order, laid out as GroupingSpec says.
class Groups {
 public:
  virtual ~Groups() = default;

  // There may be several readers at once. None may outlive this object.
  virtual std::unique_ptr<BatchReader> Read() const = 0;
  // How many groups there were before any filter.
  virtual size_t count() const = 0;
};

}  // namespace hashagg
