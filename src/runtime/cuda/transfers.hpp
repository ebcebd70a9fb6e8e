#pragma once

#include "runtime/cuda/schedule.hpp"

namespace wootz::runtime::cuda {

// Where the caller's tensors are.
struct Ports {
  std::vector<Device> inputs;
  Device outputs = Device::cpu;

  // Of an input or an output.
  std::optional<Device> home_of(const Buffer& buffer) const;
};

struct Copy {
  uint32_t buffer = 0;  // Into runtime::Entry::buffers.
  Device to = Device::cpu;
};

// The copies before each split, and last those that bring results to the caller. A value crosses once,
// however many steps and splits read it on the other side.
using Transfers = std::vector<std::vector<Copy>>;
Transfers plan_transfers(const runtime::Entry& entry, const Entry& on_gpu, const std::vector<Split>& splits,
                         const Ports& ports);

}  // namespace wootz::runtime::cuda
