#include "core/hash/key_batch.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/common/bytes.h"
#include "core/common/platform/cpu.h"

namespace hashagg {
namespace {

// An array of this many group ids is 4 MiB, which is still faster than hashing.
constexpr uint64_t kCodeLimit = uint64_t{1} << 20;

// For each size of an inline string, the bits of a cell that hold it.
constexpr auto kInlineMasks = [] {
  std::array<KeyCell, KeyCell::kMaxInlineBytes + 1> masks{};
  for (size_t size = 0; size < masks.size(); ++size) {
    masks[size] = {MaskFirstBytes(size), size > 8 ? MaskFirstBytes(size - 8) : 0};
  }
  return masks;
}();

KeyCell MakeInlineCell(const char* data, uint32_t size, uint64_t tag) {
  const KeyCell& mask = kInlineMasks[size];
  return {Load<uint64_t>(data) & mask.low,
          (Load<uint64_t>(data + 8) & mask.high) | tag << KeyCell::kTagShift};
}

KeyCell MakeRealCell(const Value& value) {
  const double real = value.real();
  if (real >= -0x1p63 && real < 0x1p63) {
    const auto whole = static_cast<int64_t>(real);
    if (static_cast<double>(whole) == real) {
      KeyCell cell = KeyCell::Tagged(KeyCell::kIntegerTag, whole);
      const bool negative_zero = whole == 0 && value.bits != 0;
      cell.high |=
          negative_zero ? KeyCell::kNegativeZeroRepresentation : KeyCell::kRealRepresentation;
      return cell;
    }
  }
  return KeyCell::Tagged(KeyCell::kRealTag, value.bits);
}

uint64_t LowerCaseWord(uint64_t word) {
  const uint64_t ascii = word & ~kHighBitOfEachByte;
  const uint64_t from_a = ascii + BroadcastByte(0x80 - 'A');
  const uint64_t past_z = ascii + BroadcastByte(0x7f - 'Z');
  return word | (from_a & ~past_z & ~word & kHighBitOfEachByte) >> 2;
}

// NOCASE compares nothing after a NUL but the length, so those bytes become NUL too.
Value FoldCase(const Value& text, Arena& arena) {
  char* folded = arena.Allocate(text.size + sizeof(uint64_t));
  uint64_t nul_bytes = 0;
  for (size_t i = 0; i < text.size; i += sizeof(uint64_t)) {
    const auto word = Load<uint64_t>(text.data() + i);
    nul_bytes |= MarkBytesBelow(word, 1) & MaskFirstBytes(text.size - i);
    Store(folded + i, LowerCaseWord(word));
  }
  char* end = folded + text.size;
  if (nul_bytes != 0) std::fill(std::find(folded, end, '\0'), end, '\0');
  return Value::Text({folded, text.size});
}

// `column`, changed so that BINARY compares it as `collation` would.
Vector Normalize(const Vector& column, size_t row_count, Collation collation, Arena& arena) {
  if (collation == Collation::kBinary || (column.types & kText) == 0) return column;
  auto* values = arena.AllocateArray<Value>(row_count);
  for (size_t row = 0; row < row_count; ++row) {
    const Value& value = column[row];
    values[row] = value.type != kText ? value
                  : collation == Collation::kNoCase
                      ? FoldCase(value, arena)
                      : Value::Text(TrimTrailingSpaces(value.bytes()));
  }
  return {values, column.types};
}

// Writes one column's cells and mixes them into the rows' hashes.
class ColumnEncoder {
 public:
  ColumnEncoder(KeyBatch& keys, KeyCell* cells, uint64_t* hashes, const Hasher& hasher)
      : keys_(keys), cells_(cells), hashes_(hashes), hasher_(hasher) {}

  template <bool kFirstColumn>
  void Encode(const Vector& column) {
    keys_.has_real |= (column.types & kReal) != 0;
    if (column.only(kInteger | kNull)) {
      Encode<kFirstColumn, kInteger | kNull>(column);
    } else if (column.only(kText)) {
      Encode<kFirstColumn, kText>(column);
    } else if (column.only(kText | kNull)) {
      Encode<kFirstColumn, kText | kNull>(column);
    } else {
      Encode<kFirstColumn, kNull | kNumbers | kStrings>(column);
    }
  }

 private:
  // The loops for common columns have no branch that depends on where the NULLs are.
  template <TypeSet kTypes>
  static KeyCell MakeShortCell(const Value& value) {
    if constexpr (kTypes == kText) {
      return MakeInlineCell(value.data(), value.size, value.size);
    } else if constexpr (kTypes == (kInteger | kNull)) {
      static_assert(KeyCell::kIntegerTag - KeyCell::kNullTag == kInteger - kNull);
      return KeyCell::Tagged(uint64_t{KeyCell::kNullTag} - kNull + value.type, value.bits);
    } else if constexpr (kTypes == (kText | kNull)) {
      const uint64_t is_null = value.type & kNull;
      const uintptr_t readable = reinterpret_cast<uintptr_t>(&kInlineMasks) & -is_null;
      return MakeInlineCell(reinterpret_cast<const char*>(value.bits | readable), value.size,
                            value.size + is_null * KeyCell::kNullTag);
    } else {
      if (value.type == kReal) return MakeRealCell(value);
      if (!value.is(kStrings)) return MakeShortCell<kInteger | kNull>(value);
      const uint64_t tag = value.type == kText ? KeyCell::kTextTag : KeyCell::kBlobTag;
      return MakeInlineCell(value.data(), value.size, tag + value.size);
    }
  }

  template <bool kFirstColumn, TypeSet kTypes>
  void Encode(const Vector column) {
    DispatchByCpuFeatures([=, this] { EncodeRows<kFirstColumn, kTypes>(column); });
  }

  template <bool kFirstColumn, TypeSet kTypes>
  void EncodeRows(const Vector column) {
    const Hasher hasher = hasher_;
    const size_t row_count = keys_.row_count;
    const size_t width = keys_.width;
    uint64_t* const hashes = hashes_;
    KeyCell* cell = cells_;
    for (size_t row = 0; row < row_count; ++row, cell += width) {
      const Value value = column[row];
      const uint64_t hash = kFirstColumn ? 0 : hashes[row];
      if ((kTypes & kStrings) != 0 && value.size > KeyCell::kMaxInlineBytes) {
        const uint64_t of_bytes = hasher.HashLong(value.bytes());
        *cell = KeyCell::Tagged(value.type == kText ? KeyCell::kLongTextTag : KeyCell::kLongBlobTag,
                                value.bits);
        cell->high |= of_bytes >> 40 << 32 | value.size;
        hashes[row] = hasher.Mix(hash, of_bytes, cell->high);
        keys_.has_long = true;
      } else {
        const KeyCell encoded = MakeShortCell<kTypes>(value);
        *cell = encoded;
        hashes[row] = hasher.Mix(hash, encoded.low,
                                 (kTypes & kReal) != 0 ? encoded.identity() : encoded.high);
      }
    }
  }

  KeyBatch& keys_;
  KeyCell* cells_;
  uint64_t* hashes_;
  const Hasher& hasher_;
};

}  // namespace

KeyBatch HashKeys(const Batch& batch, std::span<const KeyColumn> columns, const Hasher& hasher,
                  Arena& arena) {
  auto* cells = arena.AllocateArray<KeyCell>(batch.row_count * columns.size());
  auto* hashes = arena.AllocateArray<uint64_t>(batch.row_count);
  KeyBatch keys{
      .row_count = batch.row_count, .width = columns.size(), .cells = cells, .hashes = hashes};
  for (size_t i = 0; i < columns.size(); ++i) {
    const Vector column =
        Normalize(batch.columns[columns[i].column], batch.row_count, columns[i].collation, arena);
    ColumnEncoder encoder(keys, cells + i, hashes, hasher);
    i == 0 ? encoder.Encode<true>(column) : encoder.Encode<false>(column);
  }
  return keys;
}

KeyBatch EncodeKeys(const Batch& batch, std::span<const KeyColumn> columns, const Hasher& hasher,
                    Arena& arena) {
  if (columns.size() == 1 && batch.row_count > 0) {
    const Vector column = batch.columns[columns[0].column];
    if (column.only(kInteger | kNull) && column[0].bits < kCodeLimit) {
      auto* codes = arena.AllocateArray<uint32_t>(batch.row_count);
      uint64_t all_bits = 0;
      for (size_t row = 0, rows = batch.row_count; row < rows; ++row) {
        all_bits |= column[row].bits;
        codes[row] = static_cast<uint32_t>(column[row].bits) + (column[row].type - kNull);
      }
      if (all_bits < kCodeLimit) {
        const auto limit = static_cast<uint32_t>(std::bit_ceil(all_bits + 1) + 1);
        return {.row_count = batch.row_count, .width = 1, .codes = codes, .code_limit = limit};
      }
    }
  }
  return HashKeys(batch, columns, hasher, arena);
}

}  // namespace hashagg
