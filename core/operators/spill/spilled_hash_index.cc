#include "core/operators/spill/spilled_hash_index.h"

#include <algorithm>

#include "core/common/batch_builder.h"

namespace hashagg {
namespace {

constexpr size_t kEntriesPerBlock = 512;

int64_t HashRow(const Batch& row, std::span<const KeyColumn> keys, const Hasher& hasher,
                Arena& scratch) {
  scratch.Clear();
  return static_cast<int64_t>(HashKeys(row, keys, hasher, scratch).hashes[0]);
}

// Sends (hash, row offset) for each row of a store.
class EntrySource final : public RowSource {
 public:
  static constexpr size_t kColumnCount = 2;

  EntrySource(SpilledRowStore& rows, std::span<const KeyColumn> keys, const Hasher& hasher)
      : rows_(rows), keys_(keys), hasher_(hasher) {}

  ScanTotals ScanInto(Sink& sink, int /*thread_count*/, Host& host) override {
    sink.Start(1);
    const std::unique_ptr<Sink::LocalSink> local_sink = sink.CreateLocalSink(host);
    BatchBuilder builder(kColumnCount);
    Batch row{1};
    Arena scratch;
    StageSequencer sequencer;
    ScanTotals totals;
    for (uint64_t offset = 0; offset < rows_.end_offset(); ++totals.row_count) {
      builder.Set(1, Value::Integer(static_cast<int64_t>(offset)));
      offset = rows_.LoadRow(offset);
      row.columns.clear();
      for (const Value& value : rows_.row()) row.columns.push_back({&value, value.type});
      builder.Set(0, Value::Integer(HashRow(row, keys_, hasher_, scratch)));
      builder.EndRow();
      if (!builder.full() && offset < rows_.end_offset()) continue;
      host.CheckInterrupt();
      local_sink->Consume(builder.batch(), sequencer);
      builder.Clear();
    }
    return totals;
  }

 private:
  SpilledRowStore& rows_;
  const std::span<const KeyColumn> keys_;
  const Hasher& hasher_;
};

}  // namespace

SpilledHashIndex::SpilledHashIndex(SpilledRowStore& rows, std::span<const KeyColumn> keys,
                                   TempFile& file, const SpillOptions& options, Host& host)
    : file_(file) {
  for (const KeyColumn& key : keys)
    probe_keys_.push_back({static_cast<int>(probe_keys_.size()), key.collation});

  // Entries are unique, so grouping by both of their columns is an external sort.
  EntrySource source(rows, keys, hasher_);
  SpilledGroups sorted_entries({.keys = {{0}, {1}}}, {{0}, {1}}, file, options);
  sorted_entries.Build(source, EntrySource::kColumnCount, host);
  const std::unique_ptr<BatchReader> reader = sorted_entries.Read();
  for (const Batch* batch = &reader->Next(); batch->row_count > 0; batch = &reader->Next()) {
    for (size_t row = 0; row < batch->row_count; ++row) {
      entries_.push_back({batch->columns[0][row].integer(), batch->columns[1][row].bits});
      if (entries_.size() == kEntriesPerBlock) WriteBlock();
    }
  }
  if (!entries_.empty()) WriteBlock();
}

void SpilledHashIndex::WriteBlock() {
  const uint64_t file_offset = file_.Append(
      {reinterpret_cast<const char*>(entries_.data()), entries_.size() * sizeof(Entry)});
  blocks_.push_back({entries_.front().hash, file_offset, entries_.size()});
  entries_.clear();
}

void SpilledHashIndex::LoadBlock(size_t block_index) {
  const Block& block = blocks_[block_index];
  entries_.resize(block.entry_count);
  file_.Read(block.file_offset,
             {reinterpret_cast<char*>(entries_.data()), entries_.size() * sizeof(Entry)});
  next_block_index_ = block_index + 1;
  next_entry_index_ =
      std::ranges::lower_bound(entries_, probe_hash_, {}, &Entry::hash) - entries_.begin();
}

void SpilledHashIndex::Seek(const Batch& key) {
  probe_hash_ = HashRow(key, probe_keys_, hasher_, scratch_);
  // Matches may begin in the block before the first one whose first_hash is not less.
  const size_t block_index =
      std::ranges::lower_bound(blocks_, probe_hash_, {}, &Block::first_hash) - blocks_.begin();
  next_block_index_ = std::max<size_t>(block_index, 1) - 1;
  next_entry_index_ = entries_.size();
}

std::optional<uint64_t> SpilledHashIndex::FindNextOffset() {
  while (next_entry_index_ == entries_.size()) {
    if (next_block_index_ == blocks_.size() || blocks_[next_block_index_].first_hash > probe_hash_)
      return std::nullopt;
    LoadBlock(next_block_index_);
  }
  if (entries_[next_entry_index_].hash != probe_hash_) return std::nullopt;
  return entries_[next_entry_index_++].row_offset;
}

}  // namespace hashagg
