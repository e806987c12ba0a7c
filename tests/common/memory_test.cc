#include <cstdint>
#include <string>
#include <vector>

#include "core/common/memory/arena.h"
#include "core/common/memory/byte_list.h"
#include "core/common/memory/segmented_array.h"
#include "core/common/memory/string_slot.h"
#include "core/common/memory/word_chain.h"
#include "tests/support/catch.h"

namespace hashagg {
namespace {

TEST_CASE("Growth moves no state", "[memory]") {
  struct Counter {
    size_t value = 7;
  };
  Arena arena;
  SegmentedArray<Counter> counters(arena);
  std::vector<const Counter*> addresses;
  std::vector<GroupId> groups;
  for (const size_t size : {1, 1023, 1024, 1025, 5000, 300'000}) {
    counters.Grow(size);
    for (size_t group = addresses.size(); group < size; ++group) {
      counters[group].value += group;
      addresses.push_back(&counters[group]);
      groups.push_back(static_cast<GroupId>(group));
    }
    size_t intact = 0;
    counters.ForEach(groups, [&](const Counter& counter, size_t group) {
      if (&counter == addresses[group] && counter.value == 7 + group) ++intact;
    });
    CHECK(intact == size);
  }
}

TEST_CASE("A budget rejects an allocation over its limit and returns to zero", "[memory]") {
  MemoryBudget parent(100'000);
  MemoryBudget budget(1'000'000, &parent);
  {
    Arena arena(&budget);
    arena.Allocate(1000);
    CHECK_THROWS_AS(arena.Allocate(200'000), MemoryLimitExceeded);
    CHECK(budget.used() == arena.capacity());
    CHECK(parent.used() == arena.capacity());
  }
  CHECK(budget.used() == 0);
  CHECK(parent.used() == 0);
  CHECK(budget.peak() >= 1000);
}

TEST_CASE("A byte list keeps its contents as it grows", "[memory]") {
  Arena arena;
  ByteList list;
  std::string expected;
  for (int i = 0; i < 5000; ++i) {
    list.AppendText(Value::Integer(i), arena);
    expected += std::to_string(i);
  }
  CHECK(std::string(list.bytes()) == expected);
}

TEST_CASE("A word chain copies out its words at every length", "[memory]") {
  Arena arena;
  WordChain chain;
  std::vector<int64_t> expected;
  for (int64_t word = 0; word < 600; ++word) {
    std::vector<int64_t> actual(chain.size());
    chain.CopyTo(actual.data());
    REQUIRE(actual == expected);
    chain.Append(-word, arena);
    expected.push_back(-word);
  }
}

TEST_CASE("A string that is overwritten on every row costs memory once", "[memory]") {
  Arena arena;
  const std::string text(100 + kStringPadding, 'x');
  StringSlot slot;
  Value kept = Value::Null();
  for (size_t row = 0; row < 100'000; ++row) {
    kept = slot.Overwrite(Value::Text({text.data(), row % 101}), arena);
  }
  CHECK(std::string(kept.bytes()) == text.substr(0, 99'999 % 101));
  CHECK(arena.capacity() <= 4096);
}

}  // namespace
}  // namespace hashagg
