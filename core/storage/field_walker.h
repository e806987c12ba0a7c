// Reads the fields of any record, however long, one at a time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/common/memory/arena.h"
#include "core/storage/field_offsets.h"
#include "core/storage/format.h"
#include "core/storage/payload.h"
#include "core/storage/serial_type.h"

namespace hashagg {

// Bytes from overflow pages are copied to `arena`. Throws FallbackError if the record is corrupt.
class FieldWalker {
 public:
  FieldWalker(PayloadReader& payload, const uint8_t* record, uint64_t size, const uint8_t* page_end,
              Arena& arena)
      : payload_(payload), arena_(arena), size_(size) {
    payload.Open(record, size, page_end);
    const uint8_t* after_size = record;
    end_offset_ = ReadVarint(after_size);
    const auto size_bytes = static_cast<uint64_t>(after_size - record);
    if (end_offset_ <= size_bytes || end_offset_ > std::min(size, kMaxHeaderBytes))
      ThrowDamagedPage();
    header_ = payload.Read(0, end_offset_, arena);
    next_type_ = header_ + size_bytes;
    header_end_ = header_ + end_offset_;
  }

  // Moves forward to `field`, and reads only the header. Returns false if the record is too short.
  bool Seek(int field) {
    while (field - next_field_ >= kMinFieldsToSkip) {
      const SkippedFields skipped = SkipFields(next_type_, field - next_field_);
      if (skipped.field_count == 0 || skipped.header_bytes >= header_end_ - next_type_) break;
      next_type_ += skipped.header_bytes;
      next_field_ += skipped.field_count;
      end_offset_ += skipped.stored_bytes;
      if (end_offset_ > size_) ThrowDamagedPage();
    }
    for (; next_field_ <= field; ++next_field_) {
      if (next_type_ == header_end_) return false;
      serial_type_ = ReadSerialType(next_type_);
      stored_size_ = GetStoredSize(serial_type_);
      if (next_type_ > header_end_ || stored_size_ > size_ - end_offset_) ThrowDamagedPage();
      end_offset_ += stored_size_;
      if (next_type_ == header_end_ && end_offset_ != size_) ThrowDamagedPage();
    }
    return true;
  }

  // These describe the field of the latest successful Seek().
  uint64_t serial_type() const { return serial_type_; }
  uint64_t stored_size() const { return stored_size_; }
  uint64_t end_offset() const { return end_offset_; }  // In the payload.

  Value ReadValue() {
    return DecodeAnyField(serial_type_,
                          payload_.Read(end_offset_ - stored_size_, stored_size_, arena_));
  }
  // For a string. Its type and size are right, and its bytes must not be read.
  Value ReadTypeAndSize() const { return DecodeAnyField(serial_type_, header_); }

 private:
  static constexpr uint64_t kMaxHeaderBytes = 98307;  // SQLite treats a larger one as corrupt.
  static constexpr int kMinFieldsToSkip = 3;

  // Whether a serial type has one byte or two is unpredictable, so only a third takes a branch.
  static uint64_t ReadSerialType(const uint8_t*& in) {
    const uint64_t first = in[0];
    const uint64_t second = in[1];
    if ((first & second) >= 0x80) [[unlikely]]
      return ReadVarint(in);
    const uint64_t continues = first >> 7;
    in += 1 + continues;
    return (first & 0x7f) << (7 * continues) | (second & -continues);
  }

  PayloadReader& payload_;
  Arena& arena_;
  const uint64_t size_;
  const uint8_t* header_;
  const uint8_t* next_type_;
  const uint8_t* header_end_;
  int next_field_ = 0;
  uint64_t serial_type_ = 0;
  uint64_t stored_size_ = 0;
  uint64_t end_offset_;
};

}  // namespace hashagg
