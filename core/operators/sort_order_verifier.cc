#include "core/operators/sort_order_verifier.h"

namespace hashagg {

class SortOrderVerifier::LocalVerifier final : public LocalSink {
 public:
  LocalVerifier(SortOrderVerifier& verifier, Host& host)
      : verifier_(verifier), local_sink_(verifier.sink_.CreateLocalSink(host)) {}

  void Consume(const Batch& batch, StageSequencer& sequencer) override {
    const auto columns = std::span(batch.columns).last(verifier_.keys_.size());
    const size_t row_count = batch.row_count;
    for (size_t row = 1; row < row_count; ++row)
      RequireAfter(columns, row, [&](size_t key) { return columns[key][row - 1]; });

    visible_.row_count = batch.row_count;
    visible_.columns.assign(batch.columns.data(), columns.data());
    local_sink_->Consume(visible_, sequencer);

    sequencer.Enter(verifier_.stage_);
    if (row_count > 0) {
      std::vector<Literal>& last = verifier_.last_;
      if (!last.empty()) RequireAfter(columns, 0, [&](size_t key) { return last[key].value(); });
      last.clear();
      for (const Vector& column : columns) last.emplace_back(column[row_count - 1]);
    }
    sequencer.Leave(verifier_.stage_);
  }

 private:
  template <typename KeyBefore>
  void RequireAfter(std::span<const Vector> columns, size_t row, KeyBefore key_before) const {
    for (size_t i = 0; i < columns.size(); ++i) {
      const VerifiedSortKey& key = verifier_.keys_[i];
      const int order = Compare(key_before(i), columns[i][row], key.collation);
      if (order == 0) continue;
      if ((order > 0) != key.descending)
        ThrowFallback(FallbackCode::kIndexOrder,
                      "SQLite's index gives the rows in another order than the table.");
      return;
    }
  }

  SortOrderVerifier& verifier_;
  const std::unique_ptr<LocalSink> local_sink_;
  Batch visible_;
};

size_t SortOrderVerifier::Start(int thread_count) {
  stage_ = sink_.Start(thread_count);
  return stage_ + 1;
}

std::unique_ptr<Sink::LocalSink> SortOrderVerifier::CreateLocalSink(Host& host) {
  return std::make_unique<LocalVerifier>(*this, host);
}

}  // namespace hashagg
