#include "core/storage/field_offsets.h"

#include <array>
#include <bit>
#include <random>

#include "core/storage/format.h"
#include "tests/support/catch.h"

namespace hashagg {
namespace {

TEST_CASE("Vector instructions find the same field ends as the portable code", "[btree]") {
  using Block = std::array<uint8_t, kFieldsPerBlock>;
  std::mt19937 random(1);
  // Numbers only, offsets that mostly fit, offsets that overflow, and types of several bytes.
  const unsigned limit = GENERATE(12, 40, 128, 140, 256);
  for (int iteration = 0; iteration < 5000; ++iteration) {
    Block types;
    for (uint8_t& type : types) type = random() % limit;
    const auto start = static_cast<uint8_t>(random() >> (24 + iteration % 8));
    Block expected;
    Block actual;
    const uint32_t partial = ComputeFieldEndsPortably(types.data(), start, expected.data());
    REQUIRE(ComputeFieldEnds(types.data(), start, actual.data()) == partial);
    for (size_t i = std::countr_zero(partial); i < kFieldsPerBlock; ++i) actual[i] = expected[i];
    REQUIRE(actual == expected);
  }
}

TEST_CASE("Skipping fields passes the same bytes as reading each serial type", "[btree]") {
  std::mt19937 random(1);
  const unsigned limit = GENERATE(12, 128, 150, 256);
  int skipped_count = 0;
  for (int iteration = 0; iteration < 5000; ++iteration) {
    std::array<uint8_t, 2 * kFieldsPerBlock> header{};
    for (size_t i = 0; i < kFieldsPerBlock; ++i) header[i] = random() % limit;
    const int max_count = 1 + static_cast<int>(random() % 20);
    const SkippedFields skipped = SkipFields(header.data(), max_count);
    const uint8_t* next = header.data();
    uint64_t stored_bytes = 0;
    for (int i = 0; i < skipped.field_count; ++i) stored_bytes += GetStoredSize(ReadVarint(next));
    REQUIRE((skipped.field_count <= max_count && skipped.header_bytes == next - header.data() &&
             skipped.stored_bytes == stored_bytes));
    skipped_count += skipped.field_count;
  }
#ifdef __SSE2__
  CHECK(skipped_count > 2000);
#else
  CHECK(skipped_count == 0);
#endif
}

}  // namespace
}  // namespace hashagg
