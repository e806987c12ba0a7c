// Filters and expressions over a batch.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/common/host.h"
#include "core/common/lazy_columns.h"
#include "core/common/literal.h"
#include "core/common/memory/arena.h"
#include "core/common/memory/buffer.h"
#include "core/common/memory/reservation.h"
#include "core/common/value.h"
#include "core/expressions/scalar_function.h"

namespace hashagg {

class CallCache;
struct Schedule;

// A graph of expressions in which equal nodes are shared. Built on one thread, then read by any.
class Program {
 public:
  using Node = int;

  // A column of the input batch.
  Node Input(int column);
  // Copies the value's bytes. Throws FallbackError if the program's constants exceed 8 MiB in
  // total.
  Node Constant(const Value& value);
  // A function from the registry. If there is none for these arguments, Call() throws
  // FallbackError and TryCall() returns nullopt.
  Node Call(const std::string& name, std::vector<Node> arguments, Collation collation,
            const HostTraits& host);
  std::optional<Node> TryCall(const std::string& name, std::vector<Node> arguments,
                              Collation collation, const HostTraits& host);
  // A function that is not in the registry. It must never defer a row. Unless it can fail, it is
  // also evaluated for the rows that do not reach the branch of a conditional that contains it.
  Node Call(std::shared_ptr<const ScalarFunction> function, std::vector<Node> arguments);
  // A deterministic expression that the host evaluates for every row. `expression` has one
  // kArgumentMarker for each argument.
  Node CallHost(const std::string& expression, std::vector<Node> arguments, bool can_fail);

  // Makes `connection_host` evaluate each distinct deferred call once, for all evaluators. It and
  // `budget`, which may be null, must outlive the program. Later calls have no effect.
  void EnableCallCache(Host& connection_host, MemoryBudget* budget);

  // Drops the rows where `condition` is not true. Filters run in the order added, then outputs,
  // and each evaluates only the nodes that it needs, on the rows that are left.
  void AddFilter(Node condition);
  void AddOutput(Node node);
  size_t output_count() const { return outputs_.size(); }

  // Whether SQLite could raise an error, or call a function of the application's, in `node` or
  // beneath it.
  bool CanFail(Node node) const { return nodes_[node].can_fail; }

  // What the program reads of each of the input's `column_count` columns.
  std::vector<ColumnAccess> GetInputAccess(size_t column_count) const;

  // The value of `node`, if it is a constant. A call on constants usually is one.
  std::optional<Value> GetConstantValue(Node node) const;
  CallSite DescribeCall(const std::string& name, std::span<const Node> arguments,
                        const HostTraits& host) const;

 private:
  friend class Evaluator;
  friend class ScheduleBuilder;

  struct Definition {
    enum Kind {
      kInput,
      kConstant,
      kConstantCall,  // A call on constants that only the host can evaluate.
      kCall,
    };

    bool varies() const { return kind == kInput || kind == kCall; }

    Kind kind = kInput;
    int column = 0;
    Literal constant;
    std::string name;  // Empty for a function from outside the registry.
    std::shared_ptr<const ScalarFunction> function;
    std::vector<Node> arguments;
    bool can_fail = false;
    // The estimated time for one row of this node and those beneath it, in comparisons.
    int cost = 0;
    // Set if each argument after the first should be evaluated only for the rows that reach it.
    const ConditionalFunction* lazy_function = nullptr;
    // Calls with the same id differ only in their varying arguments, whose indexes follow.
    uint32_t signature_id = 0;
    std::vector<uint32_t> varying_arguments;
  };

  Node Add(Definition definition);
  Node AddCall(Definition call);
  Node AddNamedCall(Definition call);
  std::optional<Node> CreateCall(const std::string& name, std::vector<Node> arguments,
                                 Collation collation, const HostTraits& host);
  bool ShouldEvaluateLazily(std::span<const Node> branches, FunctionProperties properties) const;

  std::vector<Definition> nodes_;  // Each comes after its arguments.
  std::vector<Node> filters_;
  std::vector<Node> outputs_;
  size_t call_count_ = 0;
  size_t constant_bytes_ = 0;
  std::shared_ptr<CallCache> call_cache_;
  std::shared_ptr<TimeZone> time_zone_;

  std::map<int, Node> inputs_;
  std::map<std::tuple<Type, uint64_t, std::string>, Node> constants_;
  std::map<std::tuple<std::string, std::vector<Node>, Collation>, std::optional<Node>> calls_;
  std::map<std::pair<std::string, std::vector<Node>>, uint32_t> signature_ids_;
};

// Runs a program on one thread, in a fixed amount of memory. It splits an input batch into slices
// if the program has many nodes or the strings are large:
//
//   Consume(evaluator.Run(input));
//   while (evaluator.has_pending_rows()) Consume(evaluator.RunNextSlice());
//
// The strings of one output batch are bounded too, so a consumer may copy them. The program, the
// host and the budget must outlive the evaluator.
class Evaluator {
 public:
  // A single row that exceeds the fixed amount is charged to `budget`, if there is one.
  Evaluator(const Program& program, Host& host, MemoryBudget* budget = nullptr);

  // Evaluates the first slice of `input`, which is usually all of it. The result has one column per
  // output, and is valid while `input` is and until the next call. Throws MemoryLimitExceeded.
  // With `lazy_columns`, it reads the columns from that, and only the row count from `input`.
  const Batch& Run(const Batch& input, LazyColumns* lazy_columns = nullptr);
  // Evaluates the next slice of the same input. Requires has_pending_rows().
  const Batch& RunNextSlice();
  bool has_pending_rows() const { return input_ != nullptr; }

  // The most rows that the next slice may have.
  size_t slice_row_limit() const { return slice_row_limit_; }
  // Input columns count toward the bound on output strings only after this call. It is for a source
  // whose rows share a string, so that the source's own memory does not bound their total size.
  void EnableInputMeasurement() { measures_inputs_ = true; }

 private:
  using Node = Program::Node;

  // The state of one step of the schedule.
  struct Slot {
    Vector vector;
    Buffer<Value> buffer;  // Unused in a branch.
    size_t filled = 0;     // The rows that hold a constant's value.
  };

  bool TryEvaluateSlice(size_t row_count);
  void EvaluateOversizedRow();
  void EvaluateSlice(size_t row_count, Arena& arena);
  size_t CountOutputBytes() const;
  void Compute(Node node, size_t input_row_count, Arena& arena);
  Vector Call(size_t step, size_t row_count, Buffer<Value>& buffer, Arena& arena);
  Vector EvaluateBranch(size_t step, size_t argument, std::span<const uint32_t> rows,
                        size_t outer_row_count, Arena& arena);
  Vector GetVector(size_t step, size_t row_count);
  void Filter(size_t stage, size_t input_row_count);
  void Gather(Slot& slot, const uint32_t* rows) const;

  const Program& program_;
  Host& host_;
  const std::shared_ptr<const Schedule> schedule_;
  std::vector<Slot> slots_;
  std::vector<Buffer<Value>> branch_buffers_;  // A stack, of which the running branches use part.
  size_t used_branch_buffer_count_ = 0;
  std::vector<Vector> arguments_;
  Buffer<uint32_t> passed_;  // The rows that passed the latest filter, among those that it saw.
  Buffer<uint32_t>
      input_indexes_;  // The same rows' indexes in the input, once any row has been dropped.
  MemoryBudget* const budget_;
  MemoryBudget slice_budget_;
  Arena slice_strings_{&slice_budget_};
  Arena oversized_strings_{budget_};
  std::optional<MemoryReservation> oversized_output_;  // For the consumer's copy.
  Arena constant_strings_;
  Batch output_;

  const Batch* input_ = nullptr;  // Null once all of its rows are evaluated.
  LazyColumns* lazy_columns_ = nullptr;
  size_t first_row_ = 0;  // Of the current slice, in the input.
  const size_t max_slice_rows_;
  size_t slice_row_limit_ = max_slice_rows_;
  size_t slices_since_resize_ = 0;
  bool measures_inputs_ = false;
};

}  // namespace hashagg
