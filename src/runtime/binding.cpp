#include "runtime/binding.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/check_failure.hpp"
#include "runtime/signature.hpp"
#include "runtime/stages.hpp"
#include "runtime/staging.hpp"

namespace wootz::runtime {
namespace {

std::optional<SizeId> most_parts_of(const Step& step) {
  return step.division ? step.division->most_parts : step.most_parts;
}

}  // namespace

Binding::Binding(const Model& model, const Entry& entry, std::span<const Bytes> states, Workspace& workspace)
    : program_(model.program()), entry_(entry), sizes_(entry.sizes.size()) {
  for (const Port& port : entry.outputs) output_shapes_.emplace_back(port.axes.size(), -1);
  if (!entry.measurements.empty()) {
    for (const SizeRow& row : entry.sizes) size_stages_.push_back(stage_of(row, size_stages_));
    later_arenas_.resize(entry.measurements.size());
    for (const Port& port : entry.outputs) {
      uint32_t& stage = output_stages_.emplace_back();
      for (const Axis& axis : port.axes) stage = std::max(stage, size_stages_[axis.size]);
    }
  }
  for (size_t step = 0, next = 0; step < entry.steps.size(); ++step) {
    if (entry.steps[step].body >= 0) pauses_.push_back({step});
    if (next < entry.measurements.size() && entry.measurements[next].step == step)
      pauses_.push_back({step, next++});
  }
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
  set_prefetch_targets();
}

void Binding::set_prefetch_targets() {
  std::span<const std::byte> upcoming;
  for (size_t i = launches_.size(); i-- > 0;) {
    launches_[i].set_upcoming(upcoming);
    if (!most_parts_of(entry_.steps[i])) continue;  // Only steps that multiply have parts.
    std::span<const std::byte> largest;
    for (const uint32_t index : entry_.steps[i].buffers) {
      const Buffer& buffer = entry_.buffers[index];
      if (buffer.space != Buffer::Space::weight) continue;
      const Bytes& weight = program_.weights[buffer.index];
      if (weight.size() > largest.size()) largest = {weight.data(), weight.size()};
    }
    if (!largest.empty()) upcoming = largest;
  }
}

void Binding::add_buffer(size_t slot, const Buffer& buffer, std::span<const Bytes> states) {
  switch (buffer.space) {
    case Buffer::Space::input: input_uses_.push_back({slot, buffer.index}); break;
    case Buffer::Space::output: output_uses_.push_back({slot, buffer.index}); break;
    case Buffer::Space::arena:
      (size_stages_.empty() || size_stages_[buffer.index] == 0 ? arena_uses_ : later_arena_uses_)
          .push_back({slot, buffer.index});
      break;
    case Buffer::Space::state: step_buffers_[slot] = states[buffer.index].mutable_data(); break;
    case Buffer::Space::weight:
      step_buffers_[slot] = const_cast<std::byte*>(program_.weights[buffer.index].data());  // Only read.
      break;
  }
}

void Binding::bind_shapes(std::span<const TensorView> inputs) {
  check_inputs(entry_, inputs);
  if (!sized_ || !has_shapes(inputs)) bind_sizes(inputs);
  check_strides(entry_, inputs, sizes_);
}

void Binding::bind_sizes(std::span<const TensorView> inputs) {
  sized_ = false;
  arena_ = nullptr;
  if (entry_.measurements.empty()) {
    evaluate_sizes(entry_, inputs, sizes_);
  } else {
    stage_ = 0;
    std::ranges::fill(sizes_, 1);  // So guards hold until their sizes are known.
    evaluate_stage(inputs, 0);
  }
  check_sizes(program_, entry_, inputs, sizes_);
  spread_sizes();
  sized_ = entry_.measurements.empty();
}

void Binding::evaluate_stage(std::span<const TensorView> inputs, int64_t measured) {
  for (size_t i = 0; i < sizes_.size(); ++i) {
    const SizeRow& row = entry_.sizes[i];
    if (size_stages_[i] == stage_)
      sizes_[i] = row.kind == SizeRow::Kind::measured ? measured : evaluate(row, inputs, sizes_);
  }
}

void Binding::measure(size_t index) {
  const Measurement& measurement = entry_.measurements[index];
  const int64_t value =
      *static_cast<const int64_t*>(launches_[measurement.step].buffers()[measurement.buffer]);
  const auto fail_at = [&](int32_t source, const std::string& cause) {
    throw CheckFailure(cause, place_text(program_, source), source);
  };
  if (value < measurement.min || value > measurement.max) {
    fail_at(measurement.source, fmt::format("the data gives the size {}, which must be {}", value,
                                            range_text({0, measurement.min, measurement.max})));
  }
  stage_ = static_cast<uint32_t>(index + 1);
  evaluate_stage({}, value);
  for (const Guard& guard : entry_.guards) {
    if (sizes_[guard.condition] != 0) continue;
    const std::string condition = guard.text.empty() ? "a condition" : escaped(guard.text);
    // With several, the last may not be the one that is at fault.
    fail_at(guard.source, index == 0
                              ? fmt::format("the data gives the size {}, which breaks {}", value, condition)
                              : fmt::format("the data gives sizes that break this: {}", condition));
  }
  spread_sizes();
  grow(later_arenas_[index], static_cast<size_t>(sizes_[measurement.arena_bytes]));
  for (const Use& use : later_arena_uses_) {
    if (size_stages_[use.index] == stage_)
      step_buffers_[use.slot] = later_arenas_[index].mutable_data() + sizes_[use.index];
  }
}

void Binding::bind_output(size_t output, void* address) {
  for (const Use& use : output_uses_) {
    if (use.index == output) step_buffers_[use.slot] = address;
  }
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
      const SizeId id = entry_.outputs[i].axes[axis].size;
      const bool is_known = size_stages_.empty() || size_stages_[id] <= stage_;
      const int64_t extent = output_shapes_[i][axis] = is_known ? sizes_[id] : -1;
      if (extent >= 0 || !is_known) continue;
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
    const std::optional<SizeId> most_parts = most_parts_of(step);
    has_parallel_step_ |= sizes_[step.tasks] > 1 || (most_parts && sizes_[*most_parts] > 1);
  }
  scratch_bytes_ = static_cast<size_t>(scratch_bytes);
  threads_ = 0;
}

void Binding::bind_threads(int threads) {
  if (threads == threads_) return;
  for (size_t i = 0; i < launches_.size(); ++i) launches_[i].share(Sharing(entry_.steps[i], sizes_, threads));
  threads_ = threads;
}

void Binding::bind_memory(std::span<void* const> inputs, std::span<void* const> outputs, std::byte* arena) {
  invariant(outputs.size() == entry_.outputs.size(), "a call has an address for each output");
#pragma GCC unroll 1
  for (const Use& use : input_uses_) step_buffers_[use.slot] = inputs[use.index];
#pragma GCC unroll 1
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
