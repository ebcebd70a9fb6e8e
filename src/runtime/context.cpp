#include "runtime/context.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/failure.hpp"
#include "runtime/check_text.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/signature.hpp"
#include "runtime/state.hpp"
#include "runtime/thread_count.hpp"

namespace wootz::runtime {
namespace {

[[noreturn]] void fail_check(const Program& program, const Step& step, const abi::Fault& fault) {
  invariant(fault.check < std::ssize(step.checks), "a kernel reports one of its step's checks");
  const Check& check = step.checks[fault.check];
  throw CheckFailure(check_text(check, fault), place_text(program, check.source), check.source);
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model) : model_(std::move(model)) {
  const Program& program = model_->program();
  for (const State& state : program.states) states_.push_back(allocate_state(state));
  for (const Entry& entry : program.entries) {
    bindings_.push_back(std::make_unique<Binding>(*model_, entry, states_, *workspace_));
  }
}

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
  std::vector<Array> outputs;
  std::vector<void*> addresses;
  for (size_t i = 0; i < shapes.size(); ++i) {
    outputs.push_back(Array::allocate(model_->program().entries[entry].outputs[i].dtype, shapes[i]));
    addresses.push_back(outputs.back().bytes.mutable_data());
  }
  execute(entry, inputs, addresses);
  return outputs;
}

std::vector<Array> Context::run(size_t entry, const std::vector<Array>& inputs) {
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (const Array& input : inputs) views.push_back(TensorView::of(input));
  return run(entry, views);
}

void Context::reset_state() {
  for (size_t i = 0; i < states_.size(); ++i) runtime::reset_state(model_->program().states[i], states_[i]);
}

void Context::copy_state_from(const Context& other) {
  if (&other == this) return;
  const std::vector<State>& ours = model_->program().states;
  const std::vector<State>& theirs = other.model_->program().states;
  require(ours.size() == theirs.size(), "cannot copy {} states to a model that has {}", theirs.size(),
          ours.size());
  std::vector<size_t> sources;
  for (size_t i = 0; i < ours.size(); ++i) {
    const State& state = ours[i];
    const auto match = theirs[i].name == state.name ? theirs.begin() + static_cast<ptrdiff_t>(i)
                                                    : std::ranges::find(theirs, state.name, &State::name);
    if (match == theirs.end())
      fail("cannot copy state '{}': the other model has none of that name", escaped(state.name));
    if (match->dtype != state.dtype || match->shape != state.shape) {
      fail("cannot copy state '{}' from {} to {}", escaped(state.name), type_text(match->dtype, match->shape),
           type_text(state.dtype, state.shape));
    }
    sources.push_back(match - theirs.begin());
  }
  for (size_t i = 0; i < ours.size(); ++i) assign_state(ours[i], states_[i], other.states_[sources[i]]);
}

Binding& Context::bind_shapes(size_t entry, std::span<const TensorView> inputs) {
  require(entry < bindings_.size(), "the model has no entry point number {}", entry);
  bindings_[entry]->bind_shapes(inputs);
  return *bindings_[entry];
}

void Context::execute(size_t entry, std::span<const TensorView> inputs, std::span<void* const> outputs) {
  const Entry& plan = model_->program().entries[entry];
  grow(arena_, static_cast<size_t>(bindings_[entry]->size(plan.arena_bytes)));
  run_again(entry, staging_.stage(plan, inputs), outputs);
  staging_.unstage(plan, inputs);
}

void Context::run_again(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs) {
  Binding& binding = *bindings_[entry];
  binding.bind_memory(inputs, outputs, arena_.mutable_data());
  run_steps(model_->program().entries[entry], binding);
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

void Context::run_steps(const Entry& entry, const Binding& binding) {
  using Clock = std::chrono::steady_clock;
  stop_if_cancelled();
  const DefaultFloatMode float_mode;
  const TeamLease team(binding.has_parallel_step());
  if (binding.scratch_bytes() > 0) {
    // Also for workers that are busy elsewhere now, so that the call which gets them allocates nothing.
    reserve_scratch(binding.scratch_bytes(),
                    binding.has_parallel_step() ? std::max(team.threads(), thread_count()) : 1);
  }
  workspace_->fault.reset();

  for (size_t i = 0; i < entry.steps.size(); ++i) {
    const Step& step = entry.steps[i];
    const int64_t tasks = binding.size(step.tasks);
    const Clock::time_point start = observer_ ? Clock::now() : Clock::time_point();
    team.run(binding.launch(i), tasks);
    stop_if_cancelled();
    if (workspace_->fault) fail_check(model_->program(), step, *workspace_->fault);
    if (observer_) {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      const std::span buffers(binding.launch(i).buffers(), step.buffers.size());
      observer_({i, tasks, binding.size(step.flops), binding.size(step.bytes), elapsed.count(), buffers});
    }
  }
}

}  // namespace wootz::runtime
