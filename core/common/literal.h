#pragma once

#include <algorithm>
#include <memory>

#include "core/common/value.h"

namespace hashagg {

// A value that owns its bytes, which are padded and stay in place when it moves.
class Literal {
 public:
  Literal() = default;
  explicit Literal(const Value& value) : value_(value) {
    if (!value.is(kStrings)) return;
    bytes_ = std::make_unique<char[]>(value.size + kStringPadding);
    std::copy_n(value.data(), value.size, bytes_.get());
    value_ = Value::String(value.type, {bytes_.get(), value.size});
  }

  const Value& value() const { return value_; }

 private:
  Value value_ = Value::Null();
  std::unique_ptr<char[]> bytes_;
};

}  // namespace hashagg
