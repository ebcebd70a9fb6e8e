#include "runtime/context.hpp"

#include <chrono>
#include <utility>

#include "base/error.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/signature.hpp"

namespace wootz::runtime {
namespace {

[[noreturn]] void fail_check(const Program& program, const Step& step, const abi::Fault& fault) {
  invariant(fault.check < std::ssize(step.checks), "a kernel reports one of its step's checks");
  const Check& check = step.checks[fault.check];
  const std::string place = place_text(program, check.source);
  switch (check.kind) {
    case Check::Kind::index_out_of_range:
      throw CheckFailure(
          fmt::format("index {} is out of range for an axis of size {}", fault.value, fault.limit), place,
          check.source);
    case Check::Kind::division_by_zero: throw CheckFailure("integer division by zero", place, check.source);
  }
  unreachable();
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model) : model_(std::move(model)) {
  const Program& program = model_->program();
  for (const State& state : program.states) states_.push_back(Bytes::copy_of(state.initial.text()));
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

void Context::reserve_scratch(size_t bytes_per_thread, int threads) {
  // Whole pages, because a core's prefetchers run to the end of the page that it is using.
  constexpr int64_t page = 4096;
  const int64_t stride = apply(SizeOp::add, static_cast<int64_t>(bytes_per_thread), page - 1) / page * page;
  grow(workspace_->scratch, static_cast<size_t>(apply(SizeOp::multiply, stride, threads)));
  workspace_->scratch_stride = static_cast<size_t>(stride);
}

void Context::run_steps(const Entry& entry, const Binding& binding) {
  using Clock = std::chrono::steady_clock;
  const DefaultFloatMode float_mode;
  const TeamLease team(binding.has_parallel_step());
  if (binding.scratch_bytes() > 0) reserve_scratch(binding.scratch_bytes(), team.threads());
  workspace_->fault.reset();

  for (size_t i = 0; i < entry.steps.size(); ++i) {
    const Step& step = entry.steps[i];
    const int64_t tasks = binding.size(step.tasks);
    const Clock::time_point start = observer_ ? Clock::now() : Clock::time_point();
    team.run(binding.launch(i), tasks);
    if (workspace_->fault) fail_check(model_->program(), step, *workspace_->fault);
    if (observer_) {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      const std::span buffers(binding.launch(i).buffers(), step.buffers.size());
      observer_({i, tasks, binding.size(step.flops), binding.size(step.bytes), elapsed.count(), buffers});
    }
  }
}

}  // namespace wootz::runtime
