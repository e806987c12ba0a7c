// The group table, the distinct set and the sort, against std::map and Compare().
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/common/no_op_host.h"
#include "core/hash/distinct_set.h"
#include "core/hash/group_table.h"
#include "core/hash/key_sort.h"
#include "tests/support/catch.h"
#include "tests/support/engine.h"

namespace hashagg::test {
namespace {

using Key = std::vector<Value>;

struct KeyLess {
  bool operator()(const Key& a, const Key& b) const {
    return std::lexicographical_compare(
        a.begin(), a.end(), b.begin(), b.end(),
        [&](const Value& x, const Value& y) { return Compare(x, y, collation) < 0; });
  }

  Collation collation;
};

MemoryTable GenerateRows(const std::vector<Value>& values, size_t width, size_t row_count) {
  std::mt19937 random(1);
  MemoryTable table(width);
  Key key(width);
  while (table.row_count() < row_count) {
    for (Value& value : key) value = values[random() % values.size()];
    table.Add(key);
  }
  return table;
}

// A group table over all columns of its batches.
struct Interner {
  Interner(size_t width, Collation collation, const Hasher& hash)
      : hasher(hash), table(width, hash, arena) {
    for (size_t i = 0; i < width; ++i) columns.push_back({static_cast<int>(i), collation});
  }

  std::vector<GroupId> Intern(const Batch& batch) {
    scratch.Clear();
    keys = EncodeKeys(batch, columns, hasher, scratch);
    std::vector<GroupId> groups(batch.row_count);
    table.Intern(keys, groups.data(), new_rows, host);
    return groups;
  }

  Key GetKey(GroupId group) const {
    Key key(columns.size());
    for (size_t i = 0; i < key.size(); ++i) key[i] = table.GetKey(group)[i].ToValue();
    return key;
  }

  NoOpHost host;
  MemoryBudget budget{SIZE_MAX};
  Arena arena{&budget};
  Arena scratch;
  Hasher hasher;
  GroupTable table;
  std::vector<KeyColumn> columns;
  KeyBatch keys;
  RowList new_rows;
};

// Returns how many batches had codes in place of hashes.
size_t CheckGroups(const MemoryTable& rows, size_t batch_rows, Collation collation,
                   const Hasher& hasher) {
  Interner interner(rows.width(), collation, hasher);
  std::map<Key, GroupId, KeyLess> known(KeyLess{collation});
  size_t coded_batches = 0;
  for (size_t first = 0; first < rows.row_count(); first += batch_rows) {
    std::vector<GroupId> groups = interner.Intern(rows.Slice(first, batch_rows));
    std::vector<GroupId> expected;
    RowList new_rows;
    for (uint32_t row = 0; row < groups.size(); ++row) {
      const auto [entry, added] = known.emplace(rows.Row(first + row), known.size());
      expected.push_back(entry->second);
      if (added) new_rows.push_back(row);
    }
    REQUIRE(groups == expected);
    REQUIRE(interner.new_rows == new_rows);
    std::fill(groups.begin(), groups.end(), GroupTable::kNoGroup);
    interner.table.Find(interner.keys, groups.data());
    REQUIRE(groups == expected);
    if (interner.keys.codes != nullptr) ++coded_batches;
  }
  if (collation == Collation::kBinary) {
    for (const auto& [key, group] : known)
      REQUIRE(Describe(interner.GetKey(group)) == Describe(key));
  }
  return coded_batches;
}

Hasher MakeHasher(bool collides) { return collides ? Hasher::Colliding() : Hasher(); }

TEST_CASE("Keys share a group exactly when SQLite compares them as equal", "[grouping]") {
  const bool collides = GENERATE(false, true);
  const Collation collation = GENERATE(Collation::kBinary, Collation::kNoCase, Collation::kRTrim);
  const size_t width = GENERATE(1, 2, 3);
  // Each set of types has a loop of its own.
  const TypeSet types = GENERATE(as<TypeSet>(), kNull | kInteger, kText, kNull | kText, ~0U);
  CAPTURE(collides, collation, width, types);
  std::vector<Value> values = MakeEdgeCaseValues();
  std::erase_if(values, [=](const Value& value) { return !value.is(types); });
  CheckGroups(GenerateRows(values, width, 700), width == 1 ? 7 : 300, collation,
              MakeHasher(collides));
}

TEST_CASE("Empty keys differ, as do keys that only split their text differently", "[grouping]") {
  const Value null = Value::Null();
  MemoryTable rows(2);
  for (const Value& first : {null, Value::Integer(0), Value::Text(""), Value::Blob(""),
                             Value::Real(-0.0), Value::Integer(1), Value::Real(1)}) {
    rows.Add({first, null});
  }
  rows.Add({null, Value::Integer(0)});
  rows.Add({Value::Text("a"), Value::Text("bc")});
  rows.Add({Value::Text("ab"), Value::Text("c")});
  Interner interner(2, Collation::kBinary, MakeHasher(GENERATE(false, true)));
  CHECK(interner.Intern(rows.Slice(0, rows.row_count())) ==
        std::vector<GroupId>{0, 1, 2, 3, 1, 4, 4, 5, 6, 7});
}

TEST_CASE("Small integers keep their groups when coded and hashed batches alternate",
          "[grouping]") {
  constexpr size_t kBatches = 60;
  constexpr size_t kRows = 300;
  const std::vector<Value> special_keys = {Value::Null(), Value::Real(3), Value::Integer(-1),
                                           Value::Text("3"), Value::Integer((1 << 20) - 1)};
  std::mt19937 random(1);
  MemoryTable rows(1);
  for (size_t batch = 0; batch < kBatches; ++batch) {
    const int64_t range = int64_t{4} << random() % 16;
    for (size_t row = 1; row < kRows; ++row) rows.Add({Value::Integer(random() % range)});
    rows.Add({special_keys[batch % special_keys.size()]});
  }
  CHECK(CheckGroups(rows, kRows, Collation::kBinary, Hasher()) ==
        kBatches / special_keys.size() * 2);
}

TEST_CASE("A distinct set admits each pair of group and value once", "[grouping]") {
  constexpr size_t kRows = 150;
  const Hasher hasher = MakeHasher(GENERATE(false, true));
  const KeyColumn column{0, GENERATE(Collation::kBinary, Collation::kNoCase, Collation::kRTrim)};
  const MemoryTable rows = GenerateRows(MakeEdgeCaseValues(), 1, 20 * kRows);
  NoOpHost host;
  Arena arena;
  DistinctSet set(hasher, arena);
  std::set<Key, KeyLess> seen(KeyLess{column.collation});
  // Short batches often have no long string, and then skip a step.
  for (size_t first = 0, count = 0; first < rows.row_count(); first += count) {
    const Batch batch = rows.Slice(first, first < 10 * kRows ? 3 : kRows);
    count = batch.row_count;
    std::vector<GroupId> groups(count);
    RowList expected;
    for (uint32_t row = 0; row < count; ++row) {
      groups[row] = (first + row) % 11;
      if (seen.insert({Value::Integer(groups[row]), batch.columns[0][row]}).second) {
        expected.push_back(row);
      }
    }
    RowList actual;
    set.Insert(HashKeys(batch, {&column, 1}, hasher, arena), groups.data(), actual, host);
    REQUIRE(actual == expected);
  }
}

void CheckSort(const MemoryTable& rows, const SortOrder& order, int thread_count) {
  Interner interner(rows.width(), Collation::kBinary, Hasher());
  interner.Intern(rows.Slice(0, rows.row_count()));
  std::vector<GroupRef> actual;
  actual.reserve(interner.table.size());
  for (GroupId group = 0; group < interner.table.size(); ++group) actual.push_back({0, group, 0});
  const GroupTable* table = &interner.table;

  std::vector<GroupRef> expected = actual;
  std::sort(expected.begin(), expected.end(), [&](const GroupRef& a, const GroupRef& b) {
    for (const SortKey& term : order) {
      const int sign = Compare(table->GetKey(a.group)[term.key].ToValue(),
                               table->GetKey(b.group)[term.key].ToValue(), Collation::kBinary);
      if (sign != 0) return term.descending ? sign > 0 : sign < 0;
    }
    return false;
  });
  SortGroups(actual, {&table, 1}, order, thread_count, nullptr, interner.host);
  CHECK(std::equal(actual.begin(), actual.end(), expected.begin(),
                   [](const GroupRef& a, const GroupRef& b) { return a.group == b.group; }));
}

TEST_CASE("Groups sort as their values compare", "[grouping]") {
  const ScopedSmallThresholds thresholds;
  const bool descending = GENERATE(false, true);
  CheckSort(GenerateRows(MakeEdgeCaseValues(), 1, 2000), {{0, descending}}, 1);
  CheckSort(GenerateRows(MakeEdgeCaseValues(), 2, 3000), {{0, descending}, {1, descending}}, 1);
  CheckSort(GenerateRows(MakeEdgeCaseValues(), 3, 20'000), {{2, descending}, {0, !descending}, {1}},
            3);

  // Each text begins with all the shorter ones, so the sort reaches its recursion limit.
  const std::string text(600, 'x');
  std::vector<Value> prefixes(text.size());
  for (size_t size = 0; size < text.size(); ++size) prefixes[size] = Value::Text({&text[0], size});
  CheckSort(GenerateRows(prefixes, 2, 2000), {{0, descending}, {1, !descending}}, GENERATE(1, 4));
}

}  // namespace
}  // namespace hashagg::test
