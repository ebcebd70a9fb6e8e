#pragma once

#include <functional>
#include <memory>

#include "runtime/binding.hpp"
#include "runtime/model.hpp"
#include "runtime/staging.hpp"
#include "wootz/error.hpp"

namespace wootz::runtime {

// A kernel met data that it cannot work on, such as an index out of range.
class CheckFailure : public Error {
 public:
  CheckFailure(const std::string& cause, const std::string& place, int32_t source)
      : Error(cause + place), cause_length_(cause.size()), source_(source) {}

  // The message, without the operation's place.
  std::string_view cause() const { return {what(), cause_length_}; }
  // Into Program::sources, or -1.
  int32_t source() const { return source_; }

 private:
  size_t cause_length_;
  int32_t source_;
};

struct StepReport {
  size_t step = 0;  // Into Entry::steps.
  int64_t tasks = 0;
  int64_t flops = 0;
  int64_t bytes = 0;
  double seconds = 0;
  // One for each of Step::buffers. Later steps may overwrite what they hold.
  std::span<void* const> buffers;
};

// Runs a model, and owns all that a call changes: the arena, each thread's scratch memory and the state.
// Memory only grows, so a call with sizes seen before allocates nothing.
// One caller at a time; different contexts may run at once.
class Context {
 public:
  explicit Context(std::shared_ptr<const Model> model);

  const Model& model() const { return *model_; }

  // Checks the inputs, without reading their elements. The result is valid until the next call.
  std::span<const std::vector<int64_t>> output_shapes(size_t entry, std::span<const TensorView> inputs);

  // Outputs are dense, of those shapes, aligned to their element size, and overlap nothing.
  // After an Error the context is usable, but outputs, state and mutated inputs may be partly written.
  void run(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs);
  // Allocates the outputs.
  std::vector<Array> run(size_t entry, std::span<const TensorView> inputs);
  std::vector<Array> run(size_t entry, const std::vector<Array>& inputs);

  // The second half of run(), for a caller that has just had output_shapes() for these inputs.
  void execute(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs);

  // For a caller that knows all that run() would check: this context's last call of the entry point had the
  // same shapes, and the inputs are dense, aligned to their element size, and changed through no other input.
  void run_again(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs);

  // Makes the run in progress, or else the next one, throw a Failure of the kind `cancelled` before its next
  // task. Unlike the rest, it may be called at any time, from any thread or signal handler.
  void cancel() noexcept { workspace_->cancelled.store(true, std::memory_order_release); }
  void withdraw_cancel() { workspace_->cancelled.store(false, std::memory_order_relaxed); }

  // One for each of Program::states, dense and writable. Their addresses never change.
  std::span<const Bytes> states() const { return states_; }
  void reset_state();
  // `other` may run another model, whose states have the same names and types.
  void copy_state_from(const Context& other);

  // The observer is told of each step as it ends. An empty one turns timing off.
  void observe_steps(std::function<void(const StepReport&)> observer) { observer_ = std::move(observer); }

 private:
  Binding& bind_shapes(size_t entry, std::span<const TensorView> inputs);
  void stop_if_cancelled();
  void reserve_scratch(size_t bytes_per_thread, int threads);
  void run_steps(const Entry& entry, const Binding& binding);

  std::shared_ptr<const Model> model_;
  std::vector<Bytes> states_;
  Bytes arena_;
  Staging staging_;
  std::unique_ptr<Workspace> workspace_ = std::make_unique<Workspace>();
  std::vector<std::unique_ptr<Binding>> bindings_;  // One for each entry point.
  std::function<void(const StepReport&)> observer_;
};

}  // namespace wootz::runtime
