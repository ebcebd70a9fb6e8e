#include "compiler/plan/split_points.hpp"

#include <array>
#include <map>
#include <utility>

#include "base/hash.hpp"

namespace wootz::plan {
namespace {

using BufferSpace = runtime::Buffer::Space;

struct BufferUse {
  size_t first_step = SIZE_MAX;
  size_t last_step = 0;
  std::optional<uint32_t> last_value;  // The number of what is last stored in it.
  bool is_read_after = false;          // That value.
};

std::vector<BufferUse> find_uses(const DevicePlan& plan) {
  std::vector<BufferUse> uses(plan.buffers.list.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const ir::NodeId node : plan.steps[step].touched) {
      BufferUse& use = uses[plan.buffers.of_node[node]];
      use = {std::min(use.first_step, step), step, use.last_value, true};
    }
    for (const ir::NodeId node : plan.steps[step].results) {
      const uint32_t buffer = plan.buffers.of_node[node];
      if (buffer == no_buffer) continue;
      uses[buffer].last_value = plan.numbers[node];
      uses[buffer].is_read_after = false;
    }
  }
  return uses;
}

// What identifies a buffer on either device: its place among the inputs, outputs or states, or for a
// temporary the last value that it holds and how many temporaries before it end with that value too.
struct BufferName {
  BufferSpace space = BufferSpace::arena;
  uint32_t index = 0;
  uint32_t repeat = 0;
  auto operator<=>(const BufferName&) const = default;
};

// A temporary that no step writes has no contents to hand over, and so no name.
std::vector<std::optional<BufferName>> name_buffers(const DevicePlan& plan,
                                                    const std::vector<BufferUse>& uses) {
  std::vector<std::optional<BufferName>> names(uses.size());
  std::map<uint32_t, uint32_t> repeats;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [space, index] = plan.buffers.list[i];
    if (space != BufferSpace::arena) {
      names[i] = {space, index};
    } else if (const std::optional<uint32_t> value = uses[i].last_value) {
      names[i] = {space, *value, repeats[*value]++};
    }
  }
  return names;
}

// Stands for a set of values in buffers. It is the sum of their 128-bit hashes, so each step updates it
// quickly.
__extension__ using Fingerprint = unsigned __int128;

Fingerprint fingerprint_of(const BufferName& name, uint32_t value) {
  const std::array<uint32_t, 4> words = {static_cast<uint32_t>(name.space), name.index, name.repeat, value};
  const Hash128 hash = hash128({reinterpret_cast<const char*>(words.data()), sizeof words});
  return Fingerprint{hash.high} << 64 | hash.low;
}

struct Timeline {
  explicit Timeline(const DevicePlan& plan) : uses(find_uses(plan)), names(name_buffers(plan, uses)) {
    std::vector<Fingerprint> held(uses.size());
    Fingerprint live = 0;
    const auto hold = [&](uint32_t buffer, Fingerprint value) {
      live += value - std::exchange(held[buffer], value);
    };
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      live_before.push_back(live);
      for (const ir::NodeId node : plan.steps[step].touched) {
        const uint32_t buffer = plan.buffers.of_node[node];
        if (is_temporary(plan, buffer) && uses[buffer].last_step == step) hold(buffer, 0);
      }
      for (const ir::NodeId node : plan.steps[step].results) {
        const uint32_t buffer = plan.buffers.of_node[node];
        // A step whose result nothing reads is a check. It counts for good, so that no placement skips it.
        if (buffer == no_buffer || (is_temporary(plan, buffer) && !uses[buffer].is_read_after)) {
          live += fingerprint_of({}, plan.numbers[node]);
        } else {
          hold(buffer, fingerprint_of(names[buffer].value(), plan.numbers[node]));
        }
      }
    }
  }

  static bool is_temporary(const DevicePlan& plan, uint32_t buffer) {
    return plan.buffers.list[buffer].space == BufferSpace::arena;
  }

  std::vector<BufferUse> uses;
  std::vector<std::optional<BufferName>> names;
  std::vector<Fingerprint>
      live_before;  // For each step: what earlier steps have stored, and is still needed.
};

std::vector<runtime::cuda::Stretch> find_stretches(const Timeline& on_cpu, const Timeline& on_gpu) {
  const auto cpu_steps = static_cast<uint32_t>(on_cpu.live_before.size());
  const auto gpu_steps = static_cast<uint32_t>(on_gpu.live_before.size());
  std::map<Fingerprint, uint32_t> gpu_step_at;
  for (uint32_t step = 0; step < gpu_steps; ++step) gpu_step_at.emplace(on_gpu.live_before[step], step);

  std::vector<runtime::cuda::Stretch> stretches;
  runtime::cuda::Stretch last;
  const auto end_at = [&](uint32_t cpu_step, uint32_t gpu_step) {
    stretches.push_back(last = {{last.on_cpu.end, cpu_step}, {last.on_gpu.end, gpu_step}});
  };
  for (uint32_t step = 1; step < cpu_steps; ++step) {
    const auto found = gpu_step_at.find(on_cpu.live_before[step]);
    if (found != gpu_step_at.end() && found->second > last.on_gpu.end) end_at(step, found->second);
  }
  if (cpu_steps + gpu_steps > 0) end_at(cpu_steps, gpu_steps);
  return stretches;
}

}  // namespace

SplitPoints find_split_points(const DevicePlan& on_cpu, const DevicePlan& on_gpu) {
  const Timeline cpu(on_cpu);
  const Timeline gpu(on_gpu);
  SplitPoints points{find_stretches(cpu, gpu)};

  std::map<BufferName, uint32_t> cpu_buffer_named;
  for (uint32_t buffer = 0; buffer < cpu.names.size(); ++buffer) {
    if (const std::optional<BufferName>& name = cpu.names[buffer]) cpu_buffer_named.emplace(*name, buffer);
  }
  std::vector<size_t> stretch_of;  // For each of the GPU's steps.
  for (size_t i = 0; i < points.stretches.size(); ++i) stretch_of.resize(points.stretches[i].on_gpu.end, i);
  for (uint32_t buffer = 0; buffer < gpu.names.size(); ++buffer) {
    const std::optional<BufferName>& name = gpu.names[buffer];
    const BufferUse& use = gpu.uses[buffer];
    const bool is_shared =
        name && cpu_buffer_named.contains(*name) &&
        (name->space != BufferSpace::arena || stretch_of[use.first_step] != stretch_of[use.last_step]);
    points.cpu_buffers.push_back(is_shared ? cpu_buffer_named.at(*name) : no_buffer);
  }
  return points;
}

}  // namespace wootz::plan
