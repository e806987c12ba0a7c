// A libFuzzer target for the page decoder. The input is a database file with 512-byte pages, and
// a scan of it must either succeed or fall back.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "core/common/no_op_host.h"
#include "core/operators/tree_scan.h"

namespace hashagg {
namespace {

constexpr uint32_t kPageSize = 512;
// Real files have their roots near the front, and each root costs several scans.
constexpr uint32_t kLastRoot = 6;

class InputPages final : public PageReader {
 public:
  explicit InputPages(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  uint32_t page_size() const override { return kPageSize; }
  uint32_t page_count() const override { return static_cast<uint32_t>(bytes_.size() / kPageSize); }

  void Read(uint32_t first, uint32_t count, uint8_t* out) const override {
    if (first == 0 || uint64_t{first} - 1 + count > page_count()) std::abort();
    std::copy_n(&bytes_[size_t{first - 1} * kPageSize], size_t{count} * kPageSize, out);
  }

 private:
  std::span<const uint8_t> bytes_;
};

// Holds each value to what value.h promises, and reads all that the engine may.
void CheckValue(const Value& value, TypeSet types) {
  if (!value.is(types) || value.type == kDeferred) std::abort();
  if (value.is(kStrings)) {
    const volatile char* bytes = value.data();
    for (size_t i = 0; i < value.size + kStringPadding; ++i) static_cast<void>(+bytes[i]);
  } else if (value.size != 0 || (value.type == kNull && value.bits != 0) ||
             (value.type == kReal && Value::Real(value.real()).type == kNull)) {
    std::abort();
  }
}

class Inspector final : public Sink {
 public:
  size_t Start(int /*thread_count*/) override { return 0; }
  std::unique_ptr<LocalSink> CreateLocalSink(Host& /*host*/) override {
    return std::make_unique<InspectorLane>();
  }

 private:
  struct InspectorLane final : LocalSink {
    void Consume(const Batch& batch, StageSequencer& /*turns*/) override {
      for (const Vector& column : batch.columns) {
        for (size_t row = 0; row < batch.row_count; ++row) CheckValue(column[row], column.types);
      }
    }
  };
};

void ScanTree(const TreeSpec& tree) {
  Program program;
  for (size_t i = 0; i < tree.fields.size(); ++i) {
    program.AddOutput(program.Input(static_cast<int>(i)));
  }
  NoOpHost host;
  Inspector inspector;
  try {
    TreeScan(tree, program).ScanInto(inspector, 1, host);
  } catch (const FallbackError&) {
    // Damage was noticed.
  }
}

Value GetDefaultFromKey(std::span<const Value> key, Arena& arena) {
  return arena.CopyValue(key.back());
}

void ScanVariants(TreeSpec tree, int64_t rowid) {
  ScanTree(tree);
  tree.fields = {{0}, {1}, {2, true}};
  ScanTree(tree);
  tree.fields = {{17}, {3, true, GetDefaultFromKey}, {1}, {40}};
  tree.max_length = 2000;
  ScanTree(tree);
  if (tree.kind == TreeKind::kIndex) return;
  tree.fields = {{FieldSpec::kRowid}, {1}};
  tree.rowids = {rowid, 3 * rowid};
  tree.checks_order = true;
  ScanTree(tree);
}

}  // namespace
}  // namespace hashagg

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hashagg;
  const InputPages pages({data, size});
  for (uint32_t root = 1; root <= std::min(pages.page_count(), kLastRoot); ++root) {
    const auto rowid = static_cast<int64_t>(data[size - 1]);
    ScanVariants({.reader = &pages, .root_page = root}, rowid);
    ScanVariants({.reader = &pages, .root_page = root, .kind = TreeKind::kIndex, .key_fields = 1},
                 rowid);
  }
  return 0;
}
