// The steps that the executor takes itself: loops, and learning sizes from data.

#include <chrono>
#include <cstring>

#include "base/failure.hpp"
#include "runtime/context.hpp"

namespace wootz::runtime {

void Context::run_steps(const Entry& entry, Binding& binding, size_t first, size_t end,
                        const Caller* caller) {
  const bool is_observed = caller != nullptr && observer_;
  for (const Binding::Pause& pause : binding.pauses()) {
    if (pause.step < first || pause.step >= end) continue;
    run_kernels(entry, binding, first, pause.measurement ? pause.step + 1 : pause.step, is_observed);
    first = pause.step + 1;
    if (pause.measurement) {
      binding.measure(*pause.measurement);
      if (caller != nullptr) allocate_measured_outputs(entry, binding, *caller);
      continue;
    }
    const auto start = std::chrono::steady_clock::now();
    binding.steps_begun = pause.step + 1;
    run_loop(entry.steps[pause.step], binding.launch(pause.step));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (is_observed) report_step(entry, binding, pause.step, elapsed.count());
  }
  run_kernels(entry, binding, first, end, is_observed);
}

void Context::allocate_measured_outputs(const Entry& entry, Binding& binding, const Caller& caller) {
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    if (!binding.has_just_sized_output(i)) continue;
    invariant(caller.allocate != nullptr, "a caller allocates the outputs whose sizes depend on data");
    binding.bind_output(i, caller.allocate(i, binding.output_shapes()[i]));
  }
}

void Context::run_loop(const Step& step, const CpuLaunch& launch) {
  const Entry& body = model_->program().bodies[step.body];
  LoopFrame& frame = *loops_[step.body];
  void* const* buffers = launch.buffers();
  const abi::Index* sizes = launch.sizes();
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    frame.inputs[i] = {body.inputs[i].dtype, buffers[1 + i], {sizes, body.inputs[i].axes.size()}};
    frame.addresses[i] = buffers[1 + i];
    sizes += body.inputs[i].axes.size();
  }
  // The rest of the sizes say where in the result each carried value is updated.
  auto* const result = static_cast<std::byte*>(buffers[1 + body.inputs.size()]);
  for (size_t i = 0; sizes != launch.sizes() + step.sizes.size(); ++i) {
    const size_t bytes = dense_bytes(frame.inputs[i]);
    frame.addresses[i] = result + *sizes++;
    if (bytes > 0) std::memcpy(frame.addresses[i], frame.inputs[i].data, bytes);
  }

  uint8_t again = *static_cast<const uint8_t*>(buffers[0]);
  void* const output = &again;
  while (again != 0) {
    frame.binding.bind_shapes(frame.inputs);
    grow(frame.arena, static_cast<size_t>(frame.binding.size(body.arena_bytes)));
    frame.binding.bind_memory(frame.addresses, {&output, 1}, frame.arena.mutable_data());
    run_steps(body, frame.binding, 0, body.steps.size(), nullptr);
  }
}

}  // namespace wootz::runtime
