#pragma once

#include "runtime/program.hpp"
#include "wootz/device.hpp"

// What tools call the parts of a program. Nothing is escaped.

namespace wootz::inspect {

constexpr std::string_view device_text(Device device) { return device == Device::cpu ? "cpu" : "cuda"; }

// The operations that a step of either device stands for. See runtime::Step.
struct StepSources {
  const std::vector<uint32_t>& sources;
  const std::vector<runtime::Share>& shares;
};
StepSources sources_of(const runtime::Program& program, size_t entry, size_t step, Device device);

// The symbol of a step's kernel. On a GPU it may have several, as in "cuBLASLt + k3_add".
std::string kernel_name(const runtime::Program& program, size_t entry, size_t step, Device device);

// The operation that one of the CPU's steps spends most on, as in "linear_3 in encoder.dense", or else its
// kernel.
std::string operation_name(const runtime::Program& program, size_t entry, size_t step);

// Names the values that cross between devices: "input x", "output y" or "result of step 3".
class CopyNames {
 public:
  // The program must have CUDA steps, and outlive this.
  CopyNames(const runtime::Program& program, size_t entry);

  // The step is one of the device that the value leaves.
  std::string of(uint32_t buffer, Device to) const;

 private:
  const runtime::Entry& entry_;
  std::vector<size_t> first_on_cpu_, first_on_gpu_;  // For each buffer, the first step that has it.
};

// "12 B" or "1.5 MB".
std::string bytes_text(size_t bytes);

}  // namespace wootz::inspect
