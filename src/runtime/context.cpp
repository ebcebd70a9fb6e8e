#include "runtime/context.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/failure.hpp"
#include "runtime/cpu/float_mode.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/cuda/executor.hpp"

namespace wootz::runtime {

Context::Context(std::shared_ptr<const Model> model)
    : model_(std::move(model)), states_(*model_), torn_(model_->program().states) {
  const Program& program = model_->program();

  for (const Entry& entry : program.entries) {
    bindings_.push_back(std::make_unique<Binding>(*model_, entry, states_.memory(), *workspace_));
  }
  for (const Entry& body : program.bodies)
    loops_.push_back(std::make_unique<LoopFrame>(*model_, body, *workspace_));
  if (model_->gpu() != nullptr)
    executor_ = std::make_unique<cuda::Executor>(program, *model_->gpu(), states_.memory());
}

Context::Context(Context&&) noexcept = default;
Context::~Context() = default;

std::span<const std::vector<int64_t>> Context::output_shapes(size_t entry,
                                                             std::span<const TensorView> inputs) {
  return bind_shapes(entry, inputs).output_shapes();
}

void Context::run(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs) {
  bind_shapes(entry, inputs);
  execute(entry, inputs, outputs);
}

std::vector<Array> Context::run(size_t entry, std::span<const TensorView> inputs) {
  const std::span<const std::vector<int64_t>> shapes = output_shapes(entry, inputs);
  std::vector<Array> outputs(shapes.size());
  const auto allocate = [&](size_t output, std::span<const int64_t> shape) -> void* {
    outputs[output] =
        Array::allocate(model_->program().entries[entry].outputs[output].dtype, {shape.begin(), shape.end()});
    return outputs[output].bytes.mutable_data();
  };
  std::vector<void*> addresses;
  addresses.reserve(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i)
    addresses.push_back(is_known(shapes[i]) ? allocate(i, shapes[i]) : nullptr);
  execute(entry, inputs, addresses, {.allocate = std::ref(allocate)});
  return outputs;
}

std::vector<Array> Context::run(size_t entry, const std::vector<Array>& inputs) {
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Array& input : inputs) views.push_back(TensorView::of(input));
  return run(entry, views);
}

void Context::finish_on_gpu() const {
  if (executor_) executor_->finish();
}

void Context::read_state(size_t state, size_t offset, std::span<std::byte> bytes) const {
  finish_on_gpu();
  states_.read(state, offset, bytes);
}

void Context::write_state(size_t state, size_t offset, std::span<const std::byte> bytes) {
  finish_on_gpu();
  states_.write(state, offset, bytes);
  torn_.note_write(state, offset, bytes.size());
}

void Context::copy_state_slices(std::span<const size_t> states, size_t from, size_t to) {
  finish_on_gpu();
  states_.copy_slices(states, from, to);
}

void Context::reset_state() {
  finish_on_gpu();
  states_.reset();
  torn_.clear();
}

void Context::copy_state_from(const Context& other) {
  if (&other == this) return;
  other.require_whole_state();
  finish_on_gpu();
  other.finish_on_gpu();
  states_.assign(other.states_);
  torn_.clear();
}

Binding& Context::bind_shapes(size_t entry, std::span<const TensorView> inputs) {
  require(entry < bindings_.size(), "the model has no entry point number {}", entry);
  bindings_[entry]->bind_shapes(inputs);
  return *bindings_[entry];
}

void Context::execute(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs,
                      const Caller& caller) {
  require_whole_state();
  const Entry& plan = model_->program().entries[entry];
  Binding& binding = *bindings_[entry];
  binding.steps_begun = 0;
  try {
    if (executor_ && plan.measurements.empty()) return execute_split(entry, inputs, outputs, caller);
    execute_on_cpu(entry, inputs, outputs, caller);
  } catch (...) {
    torn_.mark_torn(plan, binding.steps_begun);
    throw;
  }
}

void Context::execute_on_cpu(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs,
                             const Caller& caller) {
  const Entry& plan = model_->program().entries[entry];
  if (executor_) {
    require(
        caller.outputs == Device::cpu && std::ranges::count(inputs, Device::cuda, &TensorView::device) == 0,
        "'{}' has sizes that depend on data, so it runs on the CPU; give it tensors there",
        escaped(plan.name));
  }
  require(caller.outputs == Device::cpu,
          "the outputs are on a GPU, but the model is on the CPU; choose the device 'cuda'");
  Binding& binding = *bindings_[entry];
  grow(arena_, static_cast<size_t>(binding.size(plan.arena_bytes)));
  binding.bind_memory(staging_.stage(plan, inputs), outputs, arena_.mutable_data());
  run_steps(plan, binding, 0, plan.steps.size(), &caller);
  staging_.unstage(plan, inputs);
}

void Context::run_again(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs) {
  Binding& binding = *bindings_[entry];
  binding.bind_memory(inputs, outputs, arena_.mutable_data());
  const Entry& plan = model_->program().entries[entry];
  const Caller plain;
  run_steps(plan, binding, 0, plan.steps.size(), &plain);
}

void Context::stop_if_cancelled() {
  std::atomic<bool>& cancelled = workspace_->cancelled;
  static_assert(std::atomic<bool>::is_always_lock_free, "signal handlers set it");
  if (cancelled.load(std::memory_order_relaxed) && cancelled.exchange(false, std::memory_order_acquire)) {
    fail(Failure::Kind::cancelled, "the call was cancelled");
  }
}

void Context::reserve_scratch(size_t bytes_per_thread, int threads) {
  // Whole pages, because a core's prefetchers run to the end of the page that it is using.
  constexpr int64_t page = 4096;
  const int64_t stride = apply(SizeOp::add, static_cast<int64_t>(bytes_per_thread), page - 1) / page * page;
  grow(workspace_->scratch, static_cast<size_t>(apply(SizeOp::multiply, stride, threads)));
  workspace_->scratch_stride = static_cast<size_t>(stride);
}

void Context::report_step(const Entry& entry, const Binding& binding, size_t index, double seconds) const {
  const Step& step = entry.steps[index];
  observer_({index,
             binding.size(step.tasks),
             binding.size(step.flops),
             binding.size(step.bytes),
             seconds,
             {binding.launch(index).buffers(), step.buffers.size()}});
}

void Context::run_kernels(const Entry& entry, Binding& binding, size_t first, size_t end, bool is_observed) {
  using Clock = std::chrono::steady_clock;
  stop_if_cancelled();
  const DefaultFloatMode float_mode;
  const TeamLease team(binding.has_parallel_step());
  if (binding.scratch_bytes() > 0) {
    // Also for workers that are busy elsewhere now, so that the call which gets them allocates nothing.
    reserve_scratch(binding.scratch_bytes(),
                    binding.has_parallel_step() ? std::max(team.threads(), thread_count()) : 1);
  }
  binding.bind_threads(team.threads());
  workspace_->fault.reset();

  for (size_t i = first; i < end; ++i) {
    const Step& step = entry.steps[i];
    const CpuLaunch& launch = binding.launch(i);
    const Clock::time_point start = is_observed ? Clock::now() : Clock::time_point();
    binding.steps_begun = i + 1;
    team.run(launch, launch.calls());
    stop_if_cancelled();
    if (const std::optional<abi::Fault>& fault = workspace_->fault) {
      invariant(fault->check < std::ssize(step.checks), "a kernel reports one of its step's checks");
      fail_check(model_->program(), step.checks[fault->check], *fault);
    }
    if (poll_) poll_();
    if (is_observed)
      report_step(entry, binding, i, std::chrono::duration<double>(Clock::now() - start).count());
  }
}

}  // namespace wootz::runtime
