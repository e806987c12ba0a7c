// The keys of a batch, in the form that the group table takes. Encoding needs no table, so
// workers do it in parallel.
#pragma once

#include <cstdint>
#include <span>

#include "core/common/compare.h"
#include "core/common/memory/arena.h"
#include "core/common/value.h"
#include "core/hash/hasher.h"
#include "core/hash/key_cell.h"

namespace hashagg {

struct KeyColumn {
  int column;  // Of the batch.
  Collation collation = Collation::kBinary;
};

// Has either cells and hashes, or codes. It points into the batch and into an arena.
struct KeyBatch {
  size_t row_count = 0;
  size_t width = 0;
  const KeyCell* cells = nullptr;  // Row after row.
  const uint64_t* hashes = nullptr;
  bool has_long = false;
  bool has_real = false;

  // One column of small integers needs no hashing: its code is 0 for NULL, else the value plus 1.
  const uint32_t* codes = nullptr;
  uint32_t code_limit = 0;  // Above every code.
};

KeyBatch HashKeys(const Batch& batch, std::span<const KeyColumn> columns, const Hasher& hasher,
                  Arena& arena);

// Codes where the keys allow it, otherwise as HashKeys().
KeyBatch EncodeKeys(const Batch& batch, std::span<const KeyColumn> columns, const Hasher& hasher,
                    Arena& arena);

inline KeyCell MakeCellFromCode(uint32_t code) {
  return code == 0 ? KeyCell::Tagged(KeyCell::kNullTag, 0)
                   : KeyCell::Tagged(KeyCell::kIntegerTag, code - 1);
}

}  // namespace hashagg
