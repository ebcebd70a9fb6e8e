#include "inspect/names.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "runtime/cuda/program.hpp"

namespace wootz::inspect {

std::string kernel_name(const runtime::Program& program, size_t entry, size_t step, Device device) {
  if (device == Device::cpu) return program.kernels[program.entries[entry].steps[step].kernel];
  std::string name;
  for (const runtime::cuda::Command& command : program.cuda->entries[entry].steps[step].commands) {
    const auto* launch = std::get_if<runtime::cuda::KernelLaunch>(&command);
    if (!name.empty()) name += " + ";
    name += launch != nullptr ? program.cuda->kernels[launch->kernel].symbol : "cuBLASLt";
  }
  return name.empty() ? "(no launch)" : name;
}

std::string operation_name(const runtime::Program& program, size_t entry, size_t step) {
  const std::vector<runtime::Share>& shares = program.entries[entry].steps[step].shares;
  if (shares.empty()) return kernel_name(program, entry, step, Device::cpu);
  const runtime::Source& source =
      program.sources[std::ranges::max(shares, {}, &runtime::Share::fraction).source];
  return source.module.empty() || source.module == source.name
             ? source.name
             : fmt::format("{} in {}", source.name, source.module);
}

std::vector<std::string> buffer_names(const runtime::Program& program, size_t entry) {
  using Space = runtime::Buffer::Space;
  const runtime::Entry& ports = program.entries[entry];
  std::vector<std::string> names(ports.buffers.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [space, index] = ports.buffers[i];
    if (space == Space::input) names[i] = "input " + ports.inputs[index].name;
    if (space == Space::output) names[i] = "output " + ports.outputs[index].name;
  }
  const std::vector<runtime::cuda::Step>& steps = program.cuda->entries[entry].steps;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const uint32_t buffer : steps[step].results) {
      if (names[buffer].empty()) names[buffer] = fmt::format("result of step {}", step);
    }
  }
  return names;
}

std::string bytes_text(size_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const auto size = static_cast<double>(bytes);
  if (size < 1e6) return fmt::format("{:.1f} kB", size / 1e3);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.2f} GB", size / 1e9);
}

}  // namespace wootz::inspect
