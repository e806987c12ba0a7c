// Which b-tree to scan, and which of its fields.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/common/compare.h"
#include "core/common/memory/arena.h"
#include "core/common/value.h"
#include "core/storage/format.h"
#include "core/storage/page_reader.h"

namespace hashagg {

struct FieldSpec {
  static constexpr int kRowid = -1;

  int field;          // Its position in the record.
  bool real = false;  // A REAL column stores whole numbers as integers.
  // Gives the value in a row that is older than the column, from that row's key: its rowid, or its
  // first `key_fields` fields. Runs on the calling thread. Without it, the value is NULL.
  std::function<Value(std::span<const Value> key, Arena& arena)> read_default = nullptr;
};

struct RowidRange {
  int64_t first = std::numeric_limits<int64_t>::min();
  int64_t last = std::numeric_limits<int64_t>::max();
};

// One of the leading fields of an index, with the values that it has in the first and the last
// entry of a range. An end is open from the first field that has no value for it.
struct KeyBound {
  Collation collation;
  bool descending;
  std::optional<Value> first;
  std::optional<Value> last;
};

struct TreeSpec {
  const PageReader* reader = nullptr;
  uint32_t root_page = 0;
  TreeKind kind = TreeKind::kTable;
  std::vector<FieldSpec> fields;  // The columns of each batch. No field may appear twice.
  size_t key_fields = 0;
  size_t max_length = std::numeric_limits<int32_t>::max();  // Of a field.
  // Pages outside the range are not read, but a batch may still have rows outside it.
  RowidRange rowids;
  std::vector<KeyBound> key_range;  // The same for an index.
  // SQLite would seek in this tree, which finds the same rows only if the rowids do ascend.
  bool checks_order = false;
};

}  // namespace hashagg
