#include "extension/runtime/feed.h"

#include <absl/cleanup/cleanup.h>

#include "extension/sqlite/encoding.h"
#include "extension/sqlite/error.h"

namespace hashagg {

// Gathers the rows of one running feed into batches.
class Feed {
 public:
  Feed(const ScanPlan& scan, int encoding, Sink& sink, Host& host)
      : inputs_(scan.inputs),
        encoding_(encoding),
        sink_(sink),
        local_sink_(sink.CreateLocalSink(host)),
        builder_(scan.inputs.size()) {}

  // Returns false if the statement should stop.
  bool Add(std::span<sqlite3_value*> row) noexcept {
    try {
      if (row.size() != inputs_.size())
        ThrowFallback(FallbackCode::kInternalFunction, "The query calls an internal function.");
      for (size_t column = 0; column < row.size(); ++column) {
        const Value value = encoding_ == SQLITE_UTF8 ? ViewValue(row[column])
                                                     : ViewUtf16Value(row[column], inputs_[column]);
        string_bytes_ += value.size;
        builder_.Set(column, strings_.CopyValue(value));
      }
      builder_.EndRow();
      if (!builder_.full() && string_bytes_ < kMaxStringBytes) return true;
      Flush();
      stopped_ = sink_.is_limit_reached();
    } catch (...) {
      failure_ = std::current_exception();
      stopped_ = true;
    }
    return !stopped_;
  }

  // Returns the number of rows.
  size_t Finish() {
    if (failure_ != nullptr) std::rethrow_exception(failure_);
    Flush();
    return row_count_;
  }

  bool stopped() const { return stopped_; }

 private:
  static constexpr size_t kMaxStringBytes = size_t{256} << 10;

  Value ViewUtf16Value(sqlite3_value* value, const Input& input) const {
    if (input.reading == Input::kStored) return ViewValue(value, encoding_);
    if (input.reading == Input::kAsSummand && sqlite3_value_type(value) != SQLITE_NULL) {
      // How SQLite reads text or a blob as a number depends on its encoding.
      if (sqlite3_value_type(value) == SQLITE_BLOB ||
          sqlite3_value_numeric_type(value) != SQLITE_INTEGER) {
        return Value::Real(sqlite3_value_double(value));
      }
    }
    return ViewValue(value);
  }

  void Flush() {
    StageSequencer sequencer;
    local_sink_->Consume(builder_.batch(), sequencer);
    row_count_ += builder_.batch().row_count;
    builder_.Clear();
    strings_.Clear();
    string_bytes_ = 0;
  }

  const std::vector<Input>& inputs_;
  const int encoding_;
  const Sink& sink_;
  const std::unique_ptr<Sink::LocalSink> local_sink_;
  BatchBuilder builder_;
  Arena strings_;
  size_t string_bytes_ = 0;
  size_t row_count_ = 0;
  bool stopped_ = false;
  std::exception_ptr failure_;
};

namespace {

void FeedStep(sqlite3_context* context, int count, sqlite3_value** values) {
  Feed* feed = GetState(sqlite3_user_data(context)).feed;
  if (feed == nullptr || !feed->Add({values, static_cast<size_t>(count)})) {
    sqlite3_result_error(context, "hashagg_feed() is for hashagg's own use", -1);
  }
}

void FeedFinal(sqlite3_context* /*context*/) {}

void Subtype(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  sqlite3_result_int64(context, sqlite3_value_subtype(values[0]));
}

}  // namespace

ScanTotals FeedSource::ScanInto(Sink& sink, int /*thread_count*/, Host& host) {
  Statement statement = prepare_(scan_.PrintFeedSql());
  sink.Start(1);
  Feed feed(scan_, context_.encoding(), sink, host);
  const absl::Cleanup restore = [this, outer = std::exchange(context_.state.feed, &feed)] {
    context_.state.feed = outer;
  };
  try {
    while (statement.Step()) {
    }
  } catch (const SqlError& error) {
    if (!feed.stopped() || error.fatal()) throw;
  }
  return {feed.Finish(), 1};
}

void RegisterFeed(const StateHandle& state) {
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
  if (sqlite3_create_function_v2(state->db, kFeedFunction, -1, kFlags, CreateHandle(state), nullptr,
                                 state->library->Bind<FeedStep>(), FeedFinal,
                                 DeleteHandle) != SQLITE_OK ||
      sqlite3_create_function(state->db, kSubtypeFunction, 1, kFlags | SQLITE_SUBTYPE, nullptr,
                              state->library->Bind<Subtype>(), nullptr, nullptr) != SQLITE_OK) {
    throw SqlError::From(state->db);
  }
}

}  // namespace hashagg
