#include <algorithm>
#include <cassert>

#include "core/expressions/program.h"

#include "core/common/invariants.h"
#include "core/expressions/call_cache.h"
#include "core/expressions/schedule.h"

namespace hashagg {
namespace {

// The bounds on one slice: the nodes' columns, the strings that calls allocate, and the total size
// of the output strings.
constexpr size_t kMaxColumnBytes = size_t{2} << 20;
constexpr size_t kMaxStringBytes = size_t{4} << 20;
constexpr size_t kMaxOutputBytes = size_t{1} << 20;

// A slice that exceeds a bound is evaluated again, so slices shrink quickly and grow slowly.
constexpr size_t kSliceShrinkFactor = 4;
constexpr size_t kSlicesBeforeGrowth = 32;

// Lists the rows where `condition` is true, and returns their number.
size_t Select(const Vector condition, size_t row_count, uint32_t* passed) {
  size_t count = 0;
  const auto select = [&](auto is_true) {
    for (size_t row = 0; row < row_count; ++row) {
      passed[count] = static_cast<uint32_t>(row);
      count += is_true(condition[row]);
    }
  };
  if (condition.only(kInteger | kNull)) {
    select([](const Value& value) { return value.bits != 0; });
  } else {
    select(IsTrue);
  }
  return count;
}

// `rows` ascend, so this also works in place.
Vector GatherRows(const Vector from, std::span<const uint32_t> rows, Buffer<Value>& buffer) {
  Value* const to = buffer.Reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) to[i] = from[rows[i]];
  return {to, from.types};
}

}  // namespace

Evaluator::Evaluator(const Program& program, Host& host, MemoryBudget* budget)
    : program_(program),
      host_(host),
      schedule_(std::make_shared<Schedule>(BuildSchedule(program))),
      slots_(schedule_->steps.size()),
      branch_buffers_(schedule_->branch_buffer_count),
      budget_(budget),
      slice_budget_(kMaxStringBytes),
      max_slice_rows_(
          std::max<size_t>(kMaxColumnBytes / sizeof(Value) / schedule_->column_count, 1)) {
  output_.columns.resize(program.outputs_.size());
}

const Batch& Evaluator::Run(const Batch& input, LazyColumns* lazy_columns) {
  assert(IsValidBatch(input));
  input_ = &input;
  lazy_columns_ = lazy_columns;
  first_row_ = 0;
  return RunNextSlice();
}

const Batch& Evaluator::RunNextSlice() {
  assert(has_pending_rows());
  oversized_output_.reset();
  if (oversized_strings_.capacity() > 0) oversized_strings_ = Arena(budget_);
  size_t row_count = std::min(slice_row_limit_, input_->row_count - first_row_);
  while (!TryEvaluateSlice(row_count)) {
    slices_since_resize_ = 0;
    slice_row_limit_ = std::max<size_t>(row_count / kSliceShrinkFactor, 1);
    if (row_count == 1) {
      EvaluateOversizedRow();
      break;
    }
    row_count = slice_row_limit_;
  }
  if (++slices_since_resize_ == kSlicesBeforeGrowth) {
    slices_since_resize_ = 0;
    slice_row_limit_ = std::min(2 * slice_row_limit_, max_slice_rows_);
  }
  first_row_ += row_count;
  if (first_row_ == input_->row_count) input_ = nullptr;
  assert(IsValidBatch(output_));
  return output_;
}

// Returns false if the slice's strings are too large. The arena checks its budget only when it adds
// a chunk, so the functions' loops need no check for each row.
bool Evaluator::TryEvaluateSlice(size_t row_count) {
  try {
    slice_strings_.Clear();
    EvaluateSlice(row_count, slice_strings_);
  } catch (const MemoryLimitExceeded&) {
    return false;
  }
  return CountOutputBytes() <= kMaxOutputBytes;
}

void Evaluator::EvaluateOversizedRow() {
  EvaluateSlice(1, oversized_strings_);
  if (budget_ != nullptr) oversized_output_.emplace(*budget_, CountOutputBytes());
}

void Evaluator::EvaluateSlice(size_t row_count, Arena& arena) {
  output_.row_count = row_count;
  used_branch_buffer_count_ = 0;
  for (size_t stage = 0; stage < schedule_->stages.size() && output_.row_count > 0; ++stage) {
    for (const Node node : schedule_->stages[stage]) Compute(node, row_count, arena);
    if (stage < program_.filters_.size()) Filter(stage, row_count);
  }
  for (size_t i = 0; i < output_.columns.size(); ++i) {
    output_.columns[i] =
        output_.row_count > 0 ? GetVector(program_.outputs_[i], output_.row_count) : Vector();
  }
}

// A lookup or a constant may give every row the same large string without allocating anything.
size_t Evaluator::CountOutputBytes() const {
  const bool measures_inputs =
      measures_inputs_ || (lazy_columns_ != nullptr && lazy_columns_->has_shared_strings());
  size_t bytes = 0;
  for (size_t i = 0; i < output_.columns.size(); ++i) {
    const Vector column = output_.columns[i];
    const bool is_input = program_.nodes_[program_.outputs_[i]].kind == Program::Definition::kInput;
    if ((column.types & kStrings) == 0 || (is_input && !measures_inputs)) continue;
#pragma GCC unroll 8
    for (const Value& value : std::span(column.values, output_.row_count)) bytes += value.size;
  }
  return bytes;
}

void Evaluator::Compute(Node node, size_t input_row_count, Arena& arena) {
  const Program::Definition& definition = program_.nodes_[node];
  Slot& slot = slots_[node];
  if (definition.kind == Program::Definition::kInput) {
    const bool is_filtered = output_.row_count < input_row_count;
    if (lazy_columns_ != nullptr) {
      slot.vector =
          lazy_columns_->GetColumn(definition.column, first_row_, input_row_count,
                                   {input_indexes_.data(), is_filtered ? output_.row_count : 0});
    } else {
      slot.vector = input_->columns[definition.column];
      slot.vector.values += first_row_;
    }
    if (is_filtered) Gather(slot, input_indexes_.data());
  } else {
    slot.vector = Call(node, output_.row_count, slot.buffer, arena);
  }
}

Vector Evaluator::Call(size_t step, size_t row_count, Buffer<Value>& buffer, Arena& arena) {
  const Schedule::Step& scheduled = schedule_->steps[step];
  const Program::Definition& definition = program_.nodes_[scheduled.node];
  Invocation call{{}, row_count, buffer.Reserve(row_count), arena, &host_};
  if (!scheduled.branches.empty()) {
    const Vector first = GetVector(scheduled.arguments[0], row_count);
    call.arguments = {&first, 1};
    return definition.lazy_function->EvaluateLazily(
        call, [&](size_t argument, std::span<const uint32_t> rows) {
          return EvaluateBranch(step, argument, rows, row_count, arena);
        });
  }

  // Evaluating a constant may overwrite `arguments_`, so all are evaluated first.
  const bool reads_constants_once = definition.function->ReadsConstantsOnce();
  for (size_t i = 0; i < scheduled.arguments.size(); ++i) {
    const bool is_read_once =
        reads_constants_once && program_.GetConstantValue(definition.arguments[i]);
    GetVector(scheduled.arguments[i], is_read_once ? 1 : row_count);
  }
  arguments_.clear();
  for (const size_t argument : scheduled.arguments) arguments_.push_back(slots_[argument].vector);
  call.arguments = arguments_;
  if (program_.call_cache_ == nullptr)
    return Apply(*definition.function, definition.name, call, host_);
  const Vector results = definition.function->Evaluate(call);
  if ((results.types & kDeferred) == 0) return results;
  program_.call_cache_->EvaluateDeferred(
      {definition.name, definition.signature_id, definition.varying_arguments}, call);
  return CollectResults(call);
}

Vector Evaluator::EvaluateBranch(size_t step, size_t argument, std::span<const uint32_t> rows,
                                 size_t outer_row_count, Arena& arena) {
  const Schedule::Branch& branch = schedule_->steps[step].branches[argument - 1];
  const size_t first_buffer = used_branch_buffer_count_;
  const auto take_buffer = [&] -> Buffer<Value>& {
    return branch_buffers_[used_branch_buffer_count_++];
  };
  for (const size_t import : branch.imports) {
    const Vector source = slots_[schedule_->steps[import].arguments[0]].vector;
    slots_[import].vector =
        rows.size() == outer_row_count ? source : GatherRows(source, rows, take_buffer());
  }
  for (const size_t call : branch.calls)
    slots_[call].vector = Call(call, rows.size(), take_buffer(), arena);
  used_branch_buffer_count_ = first_buffer;
  return GetVector(branch.result, rows.size());
}

// Repeats a constant for at least `row_count` rows. Any other step must have been computed.
Vector Evaluator::GetVector(size_t step, size_t row_count) {
  Slot& slot = slots_[step];
  const Node node = schedule_->steps[step].node;
  if (program_.nodes_[node].varies() || row_count <= slot.filled) return slot.vector;
  std::optional<Value> value = slot.filled > 0 ? slot.vector[0] : program_.GetConstantValue(node);
  if (!value) value = Call(step, 1, slot.buffer, constant_strings_)[0];
  std::fill_n(slot.buffer.Reserve(row_count), row_count, *value);
  slot.filled = row_count;
  return slot.vector = {slot.buffer.data(), value->type};
}

void Evaluator::Filter(size_t stage, size_t input_row_count) {
  const size_t row_count = output_.row_count;
  output_.row_count =
      Select(GetVector(program_.filters_[stage], row_count), row_count, passed_.Reserve(row_count));
  if (output_.row_count == row_count || output_.row_count == 0) return;

  // A result may be a view of an argument's buffer, so it is copied before that is overwritten.
  for (Node node = static_cast<Node>(program_.nodes_.size()) - 1; node >= 0; --node) {
    const Schedule::Step& step = schedule_->steps[node];
    const bool live = step.first_stage <= stage && stage < step.last_stage;
    if (live && program_.nodes_[node].varies()) Gather(slots_[node], passed_.data());
  }
  if (row_count == input_row_count) {
    std::swap(input_indexes_, passed_);
  } else {
    for (size_t i = 0; i < output_.row_count; ++i) input_indexes_[i] = input_indexes_[passed_[i]];
  }
}

void Evaluator::Gather(Slot& slot, const uint32_t* rows) const {
  slot.vector = GatherRows(slot.vector, {rows, output_.row_count}, slot.buffer);
}

}  // namespace hashagg
