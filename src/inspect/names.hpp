#pragma once

#include "runtime/program.hpp"
#include "wootz/device.hpp"

// What tools call the parts of a program. Nothing is escaped.

namespace wootz::inspect {

constexpr std::string_view device_text(Device device) { return device == Device::cpu ? "cpu" : "cuda"; }

// The symbol of a step's kernel. On a GPU it may have several, as in "cuBLASLt + k3_add".
std::string kernel_name(const runtime::Program& program, size_t entry, size_t step, Device device);

// The operation that a step spends most on, as in "linear_3 in encoder.dense", or else its kernel.
std::string operation_name(const runtime::Program& program, size_t entry, size_t step);

// For each of Entry::buffers that can cross between devices: "input x", "output y" or "result of step 3".
// The program must have CUDA steps.
std::vector<std::string> buffer_names(const runtime::Program& program, size_t entry);

// "12 B" or "1.5 MB".
std::string bytes_text(size_t bytes);

}  // namespace wootz::inspect
