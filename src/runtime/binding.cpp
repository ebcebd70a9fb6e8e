#include "runtime/binding.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/signature.hpp"

namespace wootz::runtime {

Binding::Binding(const Model& model, const Entry& entry, std::span<const Bytes> states, Workspace& workspace)
    : program_(model.program()), entry_(entry), sizes_(entry.sizes.size()) {
  for (const Port& port : entry.outputs) output_shapes_.emplace_back(port.axes.size());
  for (const Step& step : entry.steps) {
    step_buffers_.resize(step_buffers_.size() + step.buffers.size());
    step_sizes_.resize(step_sizes_.size() + step.sizes.size());
  }

  size_t slot = 0;
  const abi::Index* sizes = step_sizes_.data();
  for (const Step& step : entry.steps) {
    launches_.emplace_back(model.kernel(step.kernel), step_buffers_.data() + slot, sizes, workspace);
    for (const uint32_t buffer : step.buffers) add_buffer(slot++, entry.buffers[buffer], states);
    sizes += step.sizes.size();
  }
}

void Binding::add_buffer(size_t slot, const Buffer& buffer, std::span<const Bytes> states) {
  switch (buffer.space) {
    case Buffer::Space::input: input_uses_.push_back({slot, buffer.index}); break;
    case Buffer::Space::output: output_uses_.push_back({slot, buffer.index}); break;
    case Buffer::Space::arena: arena_uses_.push_back({slot, buffer.index}); break;
    case Buffer::Space::state: step_buffers_[slot] = states[buffer.index].mutable_data(); break;
    case Buffer::Space::weight:
      step_buffers_[slot] = const_cast<std::byte*>(program_.weights[buffer.index].data());  // Only read.
      break;
  }
}

void Binding::bind_shapes(std::span<const TensorView> inputs) {
  check_inputs(entry_, inputs);
  if (sized_ && has_shapes(inputs)) return;
  sized_ = false;
  arena_ = nullptr;
  evaluate_sizes(entry_, inputs, sizes_);
  check_sizes(program_, entry_, inputs, sizes_);
  spread_sizes();
  sized_ = true;
}

bool Binding::has_shapes(std::span<const TensorView> inputs) const {
  const auto extent_of = [&](const Axis& axis) { return sizes_[axis.size]; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!std::ranges::equal(entry_.inputs[i].axes, inputs[i].shape, {}, extent_of)) return false;
  }
  return true;
}

void Binding::spread_sizes() {
  for (size_t i = 0; i < output_shapes_.size(); ++i) {
    for (size_t axis = 0; axis < output_shapes_[i].size(); ++axis) {
      const int64_t extent = output_shapes_[i][axis] = sizes_[entry_.outputs[i].axes[axis].size];
      if (extent >= 0) continue;
      fail("the inputs are too small for the model: axis {} of output '{}' would have size {}", axis,
           escaped(entry_.outputs[i].name), extent);
    }
  }
  for (const Use& use : arena_uses_) {
    invariant(sizes_[use.index] >= 0 && sizes_[use.index] <= sizes_[entry_.arena_bytes],
              "a buffer starts within the arena");
  }

  int64_t scratch_bytes = 0;
  has_parallel_step_ = false;
  auto next_size = step_sizes_.begin();
  for (const Step& step : entry_.steps) {
    for (const SizeId id : step.sizes) *next_size++ = sizes_[id];
    scratch_bytes = std::max(scratch_bytes, sizes_[step.scratch_bytes]);
    has_parallel_step_ |= sizes_[step.tasks] > 1;
  }
  scratch_bytes_ = static_cast<size_t>(scratch_bytes);
}

void Binding::bind_memory(std::span<void* const> inputs, std::span<void* const> outputs, std::byte* arena) {
  invariant(outputs.size() == entry_.outputs.size(), "a call has an address for each output");
  for (const Use& use : input_uses_) step_buffers_[use.slot] = inputs[use.index];
  for (const Use& use : output_uses_) step_buffers_[use.slot] = outputs[use.index];
  if (arena == arena_) return;
  for (const Use& use : arena_uses_) step_buffers_[use.slot] = arena + sizes_[use.index];
  arena_ = arena;
}

void Binding::bind_buffers(std::span<void* const> addresses) {
  auto slot = step_buffers_.begin();
  for (const Step& step : entry_.steps) {
    for (const uint32_t buffer : step.buffers) *slot++ = addresses[buffer];
  }
}

}  // namespace wootz::runtime
